"""The docs' links, and their commands and examples as written but for smaller presets and fewer metrics."""

import logging
import re
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import cimnli
from cimnli.cli import main
from cimnli.generation.request import build_request

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *ROOT.glob("leaderboards/**/README.md"),
]
PROGRAMS = {"cimnli": main.run_cimnli, "generate-dataset": main.run_generate_dataset, "evaluate": main.run_evaluate}
# These train, serve, or need files from elsewhere. Each has tests of its own.
NOT_QUICK = r"cimnli train|--weights models|--splits train,|reproduce(?!.*--dry-run)|reproduction/|ip2p|clevr"
NOT_QUICK += r"|diffusers:|openai:|gemini:|llm=|close-judge"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words for words in lines if words and words[0] in PROGRAMS]


def status(words):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        for name, value in [("handlers", []), ("propagate", True)]:  # the commands set these, and other tests read logs
            patch.setattr(logging.getLogger("cimnli"), name, value)
        patch.setattr("sys.argv", words)
        PROGRAMS[words[0]]()
    return ended.value.code


def follow(page):
    for line in map(shlex.join, commands(page)):
        if not re.search(NOT_QUICK, line):
            if "--benchmark" in line:
                line = re.sub(r" --limit \d+", "", line) + " --limit 9"
            elif line.startswith("evaluate") and "--metrics" not in line:
                line += " --metrics success,r1"
            size = "192x192" if "reasoning" in line else "64x48"
            line = re.sub(r" --size \S+", "", line) if line.startswith("generate-dataset") else line
            line = re.sub(r"runs/\S+-cim-bench-1\S*", r"\g<0>-first9", line)
            assert not status(shlex.split(re.sub(r"--scenes \d+", f"--scenes 1 --size {size}", line))), line


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """A folder in which the page on generating has been followed."""
    presets, folder = tmp_path_factory.mktemp("presets"), tmp_path_factory.mktemp("manual")
    (presets / "demo.toml").write_text("splits.test.scenes = 1\nsplits.large.scenes = 1")
    one_each = (f"splits.{split}.scenes = 1\n" for split in ("train", "test", "large", "hard"))
    (presets / "small.toml").write_text(f'size = "96x72"\n{"".join(one_each)}')
    (presets / "reasoning.toml").write_text("reasoning = true\nsplits.train.scenes = 1\nsplits.test.scenes = 1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cimnli.generation.request._PRESETS", presets)
        patch.chdir(folder)
        follow("docs/generating.md")
        yield folder


@pytest.fixture
def here(generated, tmp_path, monkeypatch):
    """Its datasets, and a user's model."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(generated / "data", "data")
    Path("mine.py").write_text("def edit(image, text):\n    return image\n")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_command_has_the_options_that_a_page_gives_it(page):
    for words in commands(page):
        assert not status([*words, "--help"]), words
    assert status(["evaluate", "--modle", "copy", "--help"])


def test_generating(generated, tmp_path, monkeypatch):
    monkeypatch.chdir(generated)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    exec(blocks("docs/generating.md", "python")[0], made := {})
    assert made["triplets"]["train"]["edit_prompt"][0] == made["train"][0]["text"]
    assert Path("data/small/check/statistics.csv").is_file() and cimnli.Split("data/held-out", "large").instructions

    (tmp_path / "mine.toml").write_text(blocks("docs/reference/datasets.md", "toml")[0])
    assert build_request(tmp_path / "mine.toml").splits["sparse"].objects == (3, 4)


def test_editing(here, capsys):
    follow("docs/reference/editing.md")
    assert "remove()" in capsys.readouterr().out
    assert Path("test_000000-edited.png").is_file() and Path("why.png").is_file()


def test_evaluating_then_tables(here, capsys):
    Path("my-edits").mkdir()
    for target in Path("data/small/test/images").glob("test_*_?.png"):
        Image.open(target).save(Path("my-edits", target.name).with_suffix(".bmp"))
    follow("docs/reference/evaluating.md")
    follow("docs/reference/reports.md")
    assert "mh" in capsys.readouterr().out.rpartition("report.html")[2]  # what `compare` prints
    assert Path("figure.pdf").is_file() and Path("compare-neurosim-test-timgan-test.html").is_file()
    follow("docs/reference/tables.md")
    recall = pd.read_csv("tables/table2.csv").query("origin == 'measured'").set_index("model")["r1"]
    assert (recall["my-model"], recall["mine.edit"]) == (100, 0) and "neurosim" in recall
    assert "measured" in Path("tables/table9.csv").read_text()
    assert "| my-model |" in Path("my-board/README.md").read_text()


def test_extending(here):
    for name, code in zip(("eraser.py", "my_metrics.py"), blocks("docs/extending.md", "python"), strict=True):
        Path(name).write_text(code)
    follow("docs/extending.md")
    run = cimnli.open_run("runs/eraser.Eraser-test")
    assert list(run.record.failure_kinds) == ["refused"] and run.record.failures < len(run.examples)
    assert 0 < cimnli.open_run("runs/neurosim-test").value("pixels_changed") < 100


def test_scoring(here, capsys, monkeypatch):
    model, in_python = blocks("docs/scoring.md", "python")
    Path("mine.py").write_text(model)
    Path("bench-edits").symlink_to("inputs")  # a tool that changes nothing
    follow("docs/scoring.md")
    printed = capsys.readouterr().out
    assert "reasoning gap: 0.0" in printed and "my-model,editor,0,measured" in Path("tables/reasoning.csv").read_text()
    [shown] = blocks("docs/scoring.md", "text")
    assert printed.split()[:11] == shown.split()[:11]  # the columns, and the first row's name

    monkeypatch.syspath_prepend(here)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    exec(in_python, {})
    del sys.modules["mine"]
    assert capsys.readouterr().out == "0.0 100.0\n"


def test_a_private_test(here):
    follow("docs/reference/benchmark.md")
    assert cimnli.open_run("runs/mine.edit-test").value("success", "impossible") == 100


def test_rewards(here, capsys):
    follow("docs/rewards.md")
    capsys.readouterr()
    exec("\n".join(blocks("docs/rewards.md", "python")), made := {})
    assert made["scores"] == [verdict.score for verdict in made["verdicts"]]
    assert capsys.readouterr().out.split("\n")[:6:2] == blocks("docs/rewards.md", "text")[1].split("\n")[:6:2]


def test_reproducing_prints_the_plan_that_the_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cimnli.generation.request._PRESETS", ROOT / "cimnli/generation/presets")
    assert not status(commands("docs/reproducing.md")[0])
    assert [capsys.readouterr().out] == blocks("docs/reproducing.md", "text")


@pytest.mark.parametrize(
    ("page", "runs"),
    [
        ("README.md", ["neurosim-grammar-cim-bench-1-first9", "neurosim-test"]),
        ("docs/reference/minecraft.md", ["neurosim-test"]),
        ("docs/reference/hard.md", ["neurosim-plus-hard"]),
        ("docs/reference/baselines.md", ["rewritten-test", "timgan-ns-test"]),
        ("leaderboards/README.md", ["my-model-test"]),
    ],
)
def test_the_other_pages(here, page, runs):
    follow(page)
    assert sorted(path.parent.name for path in Path().glob("runs/*/report.html")) == runs
