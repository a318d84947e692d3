"""The services' real SDKs, against the servers of `services.py`."""

import logging
import signal
import subprocess
import threading
import traceback
from io import BytesIO

import pytest
from conftest import command, contents
from PIL import Image
from services import KEY, Gemini, OpenAI, serving

from cimnli import CimnliError


@pytest.fixture(params=[OpenAI, Gemini], ids=lambda service: service.__name__)
def server(request, monkeypatch):
    for name in ("GOOGLE_API_KEY", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(request.param.variable, KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with serving(request.param) as started:
        yield started


@pytest.fixture
def ask(server, evaluate):
    return lambda limit=1, options=(), **settings: evaluate(
        server.service.model, options={"base_url": server.address, **dict(options)}, limit=limit, **settings
    )


def test_the_source_is_padded_to_an_offered_shape_and_each_call_is_recorded(server, ask, data, split, caplog):
    caplog.set_level(logging.DEBUG)
    run = ask(2, data=data, metrics="edit_made,rest_kept")
    first = server.requests[0]
    assert (first["text"], first["key"]) == (split.instructions[0].text, KEY)
    width, height = Image.open(BytesIO(first["image"])).size
    if server.service is OpenAI:
        assert (width, height, first["size"], first["input_fidelity"]) == (1536, 1024, "1536x1024", "high")
    else:
        assert (width, height, first["imageConfig"]["aspectRatio"]) == (1152, 864, "4:3")
    assert (run.value("edit_made"), run.value("rest_kept")) == (0, 100)  # so no object was cropped away
    assert (run.folder / "predictions/test_000000_0.png").read_bytes() == first["image"]
    assert (run.examples["seconds"] > 0).all() and run.examples["usage"].str.contains(": 7").all()
    assert "2 calls will be made" in caplog.text and KEY not in caplog.text
    assert not any(KEY.encode() in content for content in contents(run.folder).values())


def test_what_is_transient_is_retried_after_the_wait_that_was_asked_for(server, ask, monkeypatch):
    monkeypatch.setattr("cimnli.baselines.editors.hosted._FIRST_WAIT", 0.001)
    server.script = ["rate limit", "overloaded", "stall", "drop", "half"]
    assert ask(options={"timeout": 2}).record.failures == 0 and len(server.requests) == 6
    assert server.requests[1]["time"] - server.requests[0]["time"] >= 1


def test_retries_are_not_multiplied_by_the_sdks_own_and_an_error_is_tried_again_next_time(server, ask):
    server.script = ["image", *["overloaded"] * 2]
    run = ask(2, {"retries": 1})
    assert len(server.requests) == 3 and "503: Try later" in run.examples["failure"][1]
    assert ask(2, {"retries": 3}).record.failures == 0 and len(server.requests) == 4


def test_a_refusal_is_a_recorded_miss_that_is_not_bought_again(server, ask):
    server.script = ["blocked", "no image"]
    for _ in range(2):
        run = ask(3)
        kinds = {"blocked": 1, "refused": 1} if "find that cube" in run.examples["failure"][1] else {"blocked": 2}
        assert run.record.failure_kinds == kinds and len(server.requests) == 3
    assert "safety" in run.examples["failure"][0].lower()


@pytest.mark.parametrize("trouble", ["bad key", "unknown model", "no credit"])
def test_what_no_retry_mends_stops_the_run_in_the_services_words(server, ask, tmp_path, trouble):
    server.script = ["image", trouble]
    with pytest.raises(CimnliError, match="Their words") as stopped:
        ask(5)
    assert len(server.requests) == 2 and KEY not in "".join(traceback.format_exception(stopped.value))
    assert [path.name for path in (tmp_path / "run/predictions").iterdir()] == ["test_000000_0.png"]


def test_a_key_is_needed_and_is_never_taken_where_it_would_be_recorded(server, ask, evaluate, monkeypatch):
    for options in ({"api_key": KEY}, {"base_url": server.address.replace("//", f"//me:{KEY}@")}):
        with pytest.raises(CimnliError) as refused:
            ask(options=options)
        assert KEY not in str(refused.value)
    with pytest.raises(CimnliError, match="did you mean timeout"):
        ask(options={"timeuot": 3})
    monkeypatch.delenv(server.service.variable)
    with pytest.raises(CimnliError, match=f"{server.service.variable} is not set"):
        evaluate(server.service.model)
    assert not server.requests


def test_workers_wait_side_by_side(server, ask):
    server.before_reply = threading.Barrier(4, timeout=60).wait  # no reply until four calls are under way
    assert ask(8, workers=4).record.failures == 0 and len(server.requests) == 8


def test_a_larger_limit_or_a_new_metric_pays_for_no_call_twice(server, ask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for limit, metrics in ((2, "l1"), (3, "l1"), (3, "r1"), (1, "l1")):
        ask(limit, out=None, metrics=metrics)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("server", "ending", "lost"), [(OpenAI, signal.SIGINT, 0), (Gemini, signal.SIGKILL, 2)], indirect=["server"]
)
def test_an_interrupted_run_keeps_every_finished_call(server, ask, tiny, tmp_path, ending, lost):
    """Ctrl+C also waits for the two that are under way."""
    both_waiting, stopped, replies = threading.Barrier(3, timeout=120), threading.Event(), iter(range(100))

    def hold_the_third_and_fourth():
        if next(replies) in (2, 3):
            both_waiting.wait()
            stopped.wait(120)

    server.before_reply = hold_the_third_and_fourth
    arguments = ["--model", server.service.model, "--option", f"base_url={server.address}", "--workers", 2]
    arguments += ["--data", tiny, "--out", tmp_path / "run", "--metrics", "l1", "--limit", 6]
    with subprocess.Popen(command("evaluate", *arguments), stderr=subprocess.PIPE, text=True) as process:
        both_waiting.wait()
        process.send_signal(ending)
        assert any("Waiting for 2 calls" in line for line in process.stderr) == (ending == signal.SIGINT)
        stopped.set()
        assert "Traceback" not in process.stderr.read() and process.wait() != 0
    assert ask(6).record.failures == 0 and len(server.requests) == 6 + lost
