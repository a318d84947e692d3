"""cim-bench-1 as it ships, and everything that a user does with it."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from conftest import contents, run
from PIL import Image
from services import KEY, Gemini, serving

import cimnli
from cimnli import CimnliError, Refusal
from cimnli.datasets.executor import Facts, right_outcome
from cimnli.datasets.kinds import IMPOSSIBLE, KINDS
from cimnli.datasets.storage import benchmarks
from cimnli.eval.summary import estimates
from cimnli.judge.error_rates import close_error_rates
from cimnli.judge.verdict import VERSION
from cimnli.models import Blocked

NAME = "cim-bench-1"
BOARD = Path(__file__).parents[1] / "leaderboards" / NAME


@pytest.fixture(scope="module")
def judge():
    return cimnli.Judge(benchmark=NAME)


@pytest.fixture(scope="module")
def bench(judge):
    return judge.split


@pytest.fixture
def score(bench, tmp_path, monkeypatch):
    """On the `first` of each kind."""
    monkeypatch.chdir(tmp_path)
    Path("nine.txt").write_text(" ".join(first(bench, kind).id for kind in (*KINDS, IMPOSSIBLE)))
    return lambda model=None, **settings: cimnli.evaluate(model, benchmark=NAME, **{"ids": "nine.txt"} | settings)


def first(bench, kind):
    """Of those whose true target the judge accepts."""
    rejected = close_error_rates().rejected[NAME]
    return next(each for each in bench.instructions if each.kind == kind and each.id not in rejected)


def test_it_has_the_stated_contents_and_passes_check(bench, tmp_path):
    assert Counter(each.kind for each in bench.instructions) == dict.fromkeys(KINDS, 125) | {IMPOSSIBLE: 100}
    assert all((each.direct_text is None) == (each.kind == IMPOSSIBLE) for each in bench.instructions)
    assert {each.canary for each in bench.instructions} == {bench.manifest.benchmark.canary}
    assert bench.image(bench.instructions[0].source).size == (1024, 1024)
    assert sum(map(len, contents(bench.root).values())) <= 20e6

    report = cimnli.check(out=tmp_path, benchmark=NAME)
    solvers = report.tables["solvers"]
    assert not report.faults and set(solvers["kind"]) == set(KINDS) and solvers["passes"].max() <= 55
    assert 49 < solvers.set_index("solver").loc["first_branch", "passes"] < 51


def test_changed_bytes_are_refused(bench, tmp_path, monkeypatch):
    copy = shutil.copytree(bench.root, tmp_path / NAME)
    monkeypatch.setattr(benchmarks, "FOLDER", tmp_path)
    source = bench.instructions[0].source
    Image.new("RGB", (1024, 1024)).save(copy / NAME / bench.image_file(source))
    with pytest.raises(CimnliError, match="Install cimnli again"):
        benchmarks.open_benchmark(NAME).image(source)
    monkeypatch.setitem(benchmarks.CHECKSUMS, NAME, "another")
    with pytest.raises(CimnliError, match="not the published ones"):
        benchmarks.open_benchmark(NAME)


def test_nothing_is_generated_into_it(bench):
    before = contents(bench.root).keys()
    with pytest.raises(CimnliError):
        cimnli.generate_dataset("reasoning", bench.root, splits="test", scenes=1, images=False)
    assert contents(bench.root).keys() == before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"data": "mine"}, "brings its own data"), ({"split": "large"}, "no split large"), ({"benchmark": "x"}, NAME)],
)
def test_a_contradiction_is_named(settings, cause):
    with pytest.raises(CimnliError, match=cause):
        cimnli.evaluate("copy", **{"benchmark": NAME} | settings)


def test_it_runs_without_blender_or_a_download_and_a_limit_takes_the_kinds_evenly(tmp_path):
    (tmp_path / "bpy.py").write_text("raise ImportError")
    offline = {"PYTHONPATH": str(tmp_path), "HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    done = run("evaluate", "--benchmark", NAME, "--model", "copy", "--limit", 18, cwd=tmp_path, **offline)
    assert done.returncode == 0, done.stderr
    [folder] = (tmp_path / "runs").iterdir()
    copied = cimnli.open_run(folder)
    assert set(copied.examples["kind"].value_counts()) == {2}
    assert (copied.value("success"), copied.value("success", IMPOSSIBLE)) == (0, 100)


def test_all_is_the_mean_of_the_kinds_without_impossible():
    kinds = ["set"] * 3 + ["rank", IMPOSSIBLE]
    examples = pd.DataFrame({"kind": kinds, "success": [100, 100, 100, 0, 100], "source": range(5)})
    values = estimates(examples.assign(hops=1, objects=5), ["success"]).set_index("slice")["value"]
    assert (values["all"], values[IMPOSSIBLE]) == (50, 100)


@pytest.mark.parametrize(("error", "passes"), [(Refusal, 100), (Blocked, 0), (RuntimeError, 0)])
def test_only_a_models_own_refusal_passes_an_impossible_instruction(score, bench, error, passes):
    declined = {first(bench, kind).text for kind in (IMPOSSIBLE, "rank")}

    def model(image, text):
        if text in declined:
            raise error("No.")
        return image

    result = score(model)
    assert (result.value("success", IMPOSSIBLE), result.value("success")) == (passes, 0)
    assert result.record.failures == (1 if passes else 2)


@pytest.mark.parametrize(("reply", "passes"), [("no image", 100), ("blocked", 0)])
def test_a_services_block_is_no_refusal(score, bench, tmp_path, monkeypatch, reply, passes):
    monkeypatch.setenv(Gemini.variable, KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    (tmp_path / "ids.txt").write_text(first(bench, IMPOSSIBLE).id)
    with serving(Gemini) as server:
        server.script = [reply]
        result = score(Gemini.model, ids="ids.txt", options={"base_url": server.address})
    assert result.value("success", IMPOSSIBLE) == passes


def test_the_gap_parts_a_model_that_cannot_reason_from_one_that_cannot_draw(score, bench, page):
    known = {first(bench, kind).direct_text: first(bench, kind).target for kind in KINDS}
    known |= {first(bench, kind).text: first(bench, kind).target for kind in ("set", "swap")}

    def literal(image, text):
        return bench.image(known[text]) if text in known else image

    original = score(literal, name="literal")
    assert original.reasoning_gap is None
    direct = score(literal, name="literal", wording="direct")
    for folder in (original.folder, direct.folder):
        gap = cimnli.open_run(folder).reasoning_gap.set_index("slice")
        assert gap.loc["all", ["direct", "original", "gap", "n"]].tolist() == [100, 25, 75, 8]
        assert (gap.loc["set", "gap"], gap.loc["rank", "gap"]) == (0, 100)
    page.goto((original.folder / "report.html").resolve().as_uri())
    assert "75" in page.inner_text("#gap")
    page.locator("img").first.scroll_into_view_if_needed()
    page.wait_for_function("document.querySelector('img').naturalWidth == 1024")
    assert cimnli.tables("runs", "tables")["reasoning"][["all", "gap"]].to_numpy().tolist() == [[25, 75]]
    assert "reasoning gap: 75.0" in run("cimnli", "compare", original.folder, direct.folder).stdout
    assert score("copy", wording="direct").reasoning_gap is None  # another model's run is no partner


def test_any_tool_can_take_the_inputs_and_decline_in_a_file(score, bench, tmp_path):
    inputs = cimnli.export(out=tmp_path / "inputs", benchmark=NAME)
    listed = pd.read_csv(inputs / "instructions.csv")
    assert list(listed) == ["id", "image", "text", "canary"] and len(listed) == 1100
    (tmp_path / "mine").mkdir()
    for kind in KINDS:
        bench.image(first(bench, kind).target).save(tmp_path / "mine" / f"{first(bench, kind).id}.png")
    (tmp_path / "mine" / f"{first(bench, IMPOSSIBLE).id}.refused").write_text("There is no such thing.")
    result = score(predictions="mine")
    assert (result.value("success"), result.value("success", IMPOSSIBLE), result.record.failures) == (100, 100, 0)
    shutil.rmtree(inputs)  # it is a gigabyte


@pytest.mark.parametrize(("exported", "other"), [("original", "direct"), ("direct", "original")])
def test_a_limited_export_has_what_that_limit_scores_and_only_in_its_own_wording(score, exported, other):
    inputs = cimnli.export(benchmark=NAME, out="inputs", wording=exported, limit=21)
    with pytest.raises(CimnliError, match=f"outputs for the {exported} wording"):
        score(predictions=inputs, ids=None, limit=21, wording=other)
    run = score(predictions=inputs, ids=None, limit=21, wording=exported, metrics="shift")
    assert not run.record.failures and set(run.examples["id"]) == {path.stem for path in inputs.glob("*.png")}


def test_the_recorded_error_rates_are_this_judges(judge, bench):
    recorded = close_error_rates()
    assert (recorded.version, recorded.weights_sha256) == (VERSION, judge.weights_sha256)
    chosen = bench.instructions[:27]
    verdicts = judge([each.id for each in chosen], [bench.image(each.target) for each in chosen])
    assert [verdict.success for verdict in verdicts] == [each.id not in recorded.rejected[NAME] for each in chosen]


def test_no_target_passes_for_another_instruction(judge, bench):
    siblings = bench.instructions[:9]
    for shift in (1, 4):
        others = siblings[shift:] + siblings[:shift]
        verdicts = judge([each.id for each in siblings], [bench.image(each.target) for each in others])
        assert not any(verdict.success for verdict in verdicts)


def test_a_fault_says_which_part_went_wrong(judge, bench):
    move, impossible = first(bench, "move"), first(bench, IMPOSSIBLE)
    scene = bench.scenes[move.source]
    [placed] = right_outcome(move, Facts.of(scene), bench.domain).placed
    source = bench.image(move.source)
    copied = bench.image(move.target).resize(source.size)
    copied.paste(source, mask=bench.mask(move.source).point(lambda label: 255 * (label == placed.origin + 1)))
    verdicts = judge([move.id, move.id, impossible.id], [source, copied, bench.image(move.target)])
    assert [(str(verdict.faults[0].kind), verdict.success) for verdict in verdicts] == [
        ("did not move", False),
        ("copied instead of moving", False),
        ("edited, though nothing fits the description", False),
    ]
    assert verdicts[1].faults[0].objects == (placed.origin,)


def test_the_committed_leaderboard_is_what_its_runs_give(tmp_path):
    cimnli.leaderboard(tmp_path, add=[BOARD / "runs"])
    assert contents(tmp_path / NAME) == contents(BOARD)


def edited_run(folder, change):
    copy = shutil.copytree(BOARD / "runs" / f"neurosim-plus-{NAME}", folder / "run")
    record = json.loads((copy / "run.json").read_text())
    change(record)
    (copy / "run.json").write_text(json.dumps(record))
    return copy


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda record: record["dataset"].update(checksums="0" * 64), "published bytes"),
        (lambda record: record["metrics"]["success"].update(version=1), "of the judge"),
        (lambda record: record.update(limit=90), "whole test"),
        (lambda record: record["failure_kinds"].update(missing=1), "incomplete"),
        (lambda record: record.update(samples=2), "incomplete"),
    ],
)
def test_a_submission_is_checked(tmp_path, change, cause):
    with pytest.raises(CimnliError, match=cause):
        cimnli.leaderboard(tmp_path / "board", add=[edited_run(tmp_path, change)])
    assert not (tmp_path / "board").exists()


def test_a_system_that_rewrites_ranks_apart(score, tmp_path):
    assert score("copy", limit=1, rewrites=True).record.model.card.rewrites
    rewriter = edited_run(tmp_path, lambda record: record["model"]["card"].update(rewrites=True))
    page = cimnli.leaderboard(tmp_path / "board", add=[rewriter]).read_text()
    editors, rewriters = page.partition("## For reference")[0].split("## Systems that rewrite")
    assert "neurosim-plus" in rewriters and "neurosim-plus" not in editors
