"""Which predictions and scores are kept from one evaluation to the next."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import contents
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ImageOps

import cimnli
from cimnli import CimnliError, Judge
from cimnli.judge.sources import Sources

ASKED_AGAIN = 4  # at most: one example of each operation, and the last


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path


def test_a_killed_run_continues_and_a_new_metric_needs_no_predictions(evaluate, editor, tiny, tmp_path, monkeypatch):
    file, calls = editor
    script = f"import cimnli; cimnli.evaluate('{file}:edit', data='{tiny}', out='{tmp_path}/run', metrics='l1')"
    with monkeypatch.context() as patch:
        patch.setenv("DIE_AT", "10")
        assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 9
    with pytest.raises(CimnliError, match="unfinished"):
        cimnli.open_run(tmp_path / "run")
    l1 = evaluate(f"{file}:edit").value("l1")
    assert 37 < calls() <= 37 + ASKED_AGAIN
    again = evaluate(f"{file}:edit", metrics="r1")
    assert calls() <= 37 + 2 * ASKED_AGAIN and again.value("l1") == l1 and again.value("r1") is not None


@pytest.mark.parametrize("change", ["option", "code", "helper", "weights", "data", "wording"])
def test_nothing_is_reused_once_something_has_changed(evaluate, editor, training_data, tmp_path, change):
    file, _ = editor
    (weights := tmp_path / "bits.txt").write_text("4")
    model, options = (f"{file}:FromWeights", {"weights": weights}) if change == "weights" else (f"{file}:edit", {})
    evaluate(model, limit=2, **options)
    first = contents(tmp_path / "run")

    if change in ("code", "helper"):
        with Path(file).with_stem("mine" if change == "code" else change).open("a") as source:
            source.write("\nBITS = 2")
    weights.write_text("2")
    others = {
        "option": {"options": {"shift": 1}},
        "data": {"data": training_data, "split": "val"},
        "wording": {"wording": "direct"},
    }
    evaluate(model, limit=2, **options | others.get(change, {}))
    redrawn = contents(tmp_path / "run/predictions") != contents(tmp_path / "run/superseded/1/predictions")
    assert redrawn == (change != "wording")
    assert contents(tmp_path / "run/superseded/1") == first


@pytest.mark.parametrize(
    "level",
    [
        "int(torch.load(os.environ['CKPT']))",
        "json.loads(open('config.json').read())['level']",
        "importlib.import_module('part').level()",
    ],
    ids=["a checkpoint loaded on first call", "a config file", "an imported module"],
)
def test_a_change_that_nothing_declares_is_noticed_and_going_back_finds_the_predictions(
    evaluate, here, monkeypatch, level
):
    monkeypatch.setenv("CKPT", "last.pt")
    Path("part.py").write_text("level = lambda: int(open('level.txt').read())")
    Path("held.py").write_text(
        "import importlib, json, os, torch\n"
        "def edit(image, text):\n"
        "    print(file=open('calls.log', 'a'))\n"
        f"    return image.point([{level}] * 768)"
    )
    scores, calls = [], []
    for value in (120, 250, 120):
        torch.save(torch.tensor(value), "last.pt")
        Path("config.json").write_text(f'{{"level": {value}}}')
        Path("level.txt").write_text(str(value))
        Path("calls.log").write_text("")
        scores.append(evaluate("held.py:edit", limit=9).value("l1"))
        calls.append(len(Path("calls.log").read_text()))
    assert scores[0] == scores[2] < 0.3 < scores[1]
    assert calls[2] <= ASKED_AGAIN < 9 <= calls[1]


def test_a_harmless_edit_costs_no_predictions_and_a_version_survives_any(evaluate, editor, tmp_path):
    file, calls = editor
    evaluate(f"{file}:edit", limit=9)
    Path(file).write_text(f"# A comment.\n{Path(file).read_text()}\n\n")
    evaluate(f"{file}:edit", limit=9)
    assert calls() <= 9 + ASKED_AGAIN

    vouched = {"limit": 9, "version": "1", "out": tmp_path / "vouched"}
    evaluate(f"{file}:edit", **vouched)
    before = calls()
    Path(file).write_text(f"{Path(file).read_text()}\ndef unused(): ...\nBITS = 1")
    evaluate(f"{file}:edit", **vouched)
    assert calls() == before


def test_a_gpus_noise_and_quantised_tensors_are_no_change(evaluate, here):
    Path("noisy.py").write_text(
        "import numpy as np, torch\n"
        "weights = torch.quantize_per_tensor(torch.ones(4), 0.1, 0, torch.qint8)\n"
        "def edit(image, text):\n"
        "    noise = np.random.default_rng().integers(-1, 2, (image.height, image.width, 3))\n"
        "    return (np.asarray(image) + noise).clip(0, 255)"
    )
    first = contents(evaluate("noisy.py:edit", limit=3).folder / "predictions")
    assert contents(evaluate("noisy.py:edit", limit=3).folder / "predictions") == first


def test_a_model_in_memory_is_never_taken_for_the_last_one(evaluate):
    def made(bits):
        return lambda image, text: ImageOps.posterize(image, bits)

    assert evaluate(made(1), limit=2).value("l1") > 5 * evaluate(made(8), limit=2).value("l1")


def test_different_models_never_share_a_default_folder(evaluate, here):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "mine.py").write_text("def edit(image, text):\n    return image")
    models = [("copy", "Edit"), ("oracle", "Edit++"), ("a/mine.py:edit", None), ("b/mine.py:edit", None)]
    first, second = ([evaluate(model, name=name, out=None, limit=1).folder for model, name in models] for _ in "12")
    assert first == second and len(set(first)) == 4 and not list(here.rglob("superseded"))


def test_a_limit_never_replaces_fuller_scores_and_a_larger_one_predicts_only_the_rest(evaluate, editor, here):
    file, calls = editor
    for out in (here / "run", None):
        before = calls() if out is None else 0
        evaluate(f"{file}:edit", limit=6, out=out, version="1")
        evaluate(f"{file}:edit", limit=9, out=out, version="1")
        assert calls() - before == 9
    full = contents(here / "run")
    with pytest.raises(CimnliError, match="scores on 9 examples"):
        evaluate(f"{file}:edit", limit=2, version="1")
    assert contents(here / "run") == full


def test_a_new_metric_keeps_the_labels_and_joins_sorted_rows_by_id(evaluate):
    first = evaluate("copy", limit=9, name="Mine", train_size=7, supervision="weak")
    by_id = first.examples.set_index("id")["l1"]
    first.examples.sort_values("l1").assign(remark=lambda rows: rows["id"]).to_csv(
        first.folder / "examples.csv", index=False, encoding="utf-8-sig"
    )
    again = evaluate("copy", limit=9, metrics="r1")
    pd.testing.assert_series_equal(again.examples.set_index("id")["l1"], by_id)
    assert again.examples["remark"].tolist() == again.examples["id"].tolist()
    assert (again.record.model.name, again.record.model.train_size, again.record.model.supervision) == (
        "Mine",
        7,
        "weak",
    )


@pytest.mark.parametrize("edit", [lambda rows: rows.iloc[1:], lambda rows: rows.assign(l1=0.5)])
def test_scores_that_were_tampered_with_are_computed_again(evaluate, edit):
    first = evaluate("copy", limit=4)
    expected = first.value("l1")
    edit(first.examples).to_csv(first.folder / "examples.csv", index=False)
    assert evaluate("copy", limit=4, metrics="r1").value("l1") == expected


def test_a_prediction_that_was_damaged_on_the_disk_is_made_again(evaluate):
    first = evaluate("copy", limit=4, version="1")
    expected = first.value("l1")
    next((first.folder / "predictions").iterdir()).write_bytes(b"")
    again = evaluate("copy", limit=4, version="1")
    assert (again.record.failures, again.value("l1")) == (0, expected)


def brightness(attempt):
    return np.mean(attempt.output)


CHANGEABLE = """
from pathlib import Path
from PIL import ImageOps

def edit(image, text):
    bits, lives = map(int, Path("state.txt").read_text().split())
    Path("state.txt").write_text(f"{bits} {lives - 1}")
    if lives == 0:
        raise KeyboardInterrupt
    return ImageOps.posterize(image, bits)
"""
commands = st.fixed_dictionaries(
    {
        "bits": st.sampled_from([2, 4]),
        "lives": st.sampled_from([-1, -1, 0, 2, 5]),  # calls before it is killed
        "limit": st.sampled_from([2, 4, 6]),
        "metrics": st.sampled_from([["l1"], [brightness], ["l1", brightness]]),
        "name": st.sampled_from([None, "Mine"]),
        "seed": st.sampled_from([0, 0, 1]),
    }
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(commands, min_size=2, max_size=5))
def test_any_sequence_of_commands_gives_a_fresh_runs_result_and_spares_the_users_files(evaluate, here, sequence):
    def run(out, bits, lives, **options):
        Path("state.txt").write_text(f"{bits} {lives}")
        return evaluate("changeable.py:edit", out=out, **options)

    Path("changeable.py").write_text(CHANGEABLE)
    shutil.rmtree("run", ignore_errors=True)
    notes = Path("run/notes.txt")
    for command in sequence:
        before = contents("run")
        try:
            found = run("run", **command)
        except KeyboardInterrupt:
            continue
        except CimnliError as error:
            assert "would replace" in str(error) and contents("run") == before
            continue
        finally:
            if Path("run/run.json").exists() and "notes.txt" not in before:
                notes.write_text("mine")
        shutil.rmtree("fresh", ignore_errors=True)
        fresh = run("fresh", **command | {"lives": -1, "metrics": ["l1", brightness]})
        shared = [column for column in fresh.examples if column in found.examples]
        assert {getattr(metric, "__name__", metric) for metric in command["metrics"]} <= set(shared)
        pd.testing.assert_frame_equal(found.examples[shared], fresh.examples[shared])
        assert all(found.value(name) == fresh.value(name) for name in found.record.metrics)
        assert notes.read_text() == "mine"


@pytest.mark.parametrize("width", [64, 520])  # from 513 on, the stored frames are only to look at
def test_a_repeated_run_aligns_and_judges_only_if_an_output_has_changed(tmp_path, monkeypatch, width):
    data = cimnli.generate_dataset(out=tmp_path / "data", splits="test", scenes=1, size=(width, width * 3 // 4))
    split = cimnli.Split(data, "test")
    (tmp_path / "edits").mkdir()
    for instruction in split.instructions:
        split.image(instruction.target).save(tmp_path / f"edits/{instruction.id}.bmp")
    calls = []

    def watch(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append(name) or function(*given))

    watch(Sources, "align")
    watch(Judge, "of_aligned")

    def scored(metrics="success"):
        calls.clear()
        return cimnli.evaluate(predictions=tmp_path / "edits", data=data, out=tmp_path / "run", metrics=metrics)

    first = contents(scored().folder)
    assert contents(scored().folder) == first and not calls
    assert scored("l1").value("l1") == 0 and not calls
    next((tmp_path / "run/aligned").glob("test_*")).write_bytes(b"damaged")
    assert scored("l1").value("l1") == 0 and calls == ["align"]

    split.image(instruction.source).save(tmp_path / f"edits/{instruction.id}.bmp")
    assert scored().examples["failed_as"].iloc[-1] == "did nothing" and "of_aligned" in calls
