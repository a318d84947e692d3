import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import run
from PIL import Image

import cimnli
from cimnli import api
from cimnli.cli.models import edit, parse_options
from cimnli.generation import pipeline


def printed_and_imported(*arguments):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    script += "from cimnli.cli import main; main.run_cimnli()"
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(result.stdout.split())


def test_help_imports_neither_torch_nor_bpy():
    words = printed_and_imported("--help")
    assert "tables" in words and not {"torch", "bpy"} & words


def test_a_benchmarks_table_imports_neither_torch_nor_matplotlib(tmp_path):
    runs = Path(__file__).parents[1] / "leaderboards/cim-bench-1/runs"
    words = printed_and_imported("tables", runs, "--out", tmp_path)
    assert "neurosim-grammar" in words and not {"torch", "matplotlib"} & words


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate-dataset", "--objects", "40"], "at most 16 objects"),
        (["generate-dataset", "--scenes", "many"], "--scenes"),
        (["generate-dataset", "--from-clevr", "absent.json"], "absent.json"),
        (["evaluate", "--modle", "copy"], "--model"),
        (["cimnli", "check", "absent"], "is not a dataset"),
        (["cimnli", "edit", "absent.png", "Remove the cube."], "no image absent.png"),
    ],
)
def test_a_mistake_ends_with_one_line(tmp_path, arguments, message):
    result = run(*arguments, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert result.returncode != 0 and line.startswith("error: ") and message in line
    assert list(tmp_path.iterdir()) == []


def test_evaluate_then_tables(tiny, tmp_path):
    evaluated = run("evaluate", "--model", "oracle", "--data", tiny, "--metrics", "r1", "--limit", 3, cwd=tmp_path)
    assert evaluated.returncode == 0 and "100.0" in evaluated.stdout
    assert run("cimnli", "tables", "runs/oracle-test-first3", "--out", "out", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out/table2.csv").read_text().splitlines()[1].startswith("oracle,,measured,,100.0,")


def test_edit_prints_its_reasoning_and_replaces_nothing(split, tmp_path):
    instruction = next(i for i in split.instructions if i.operation == "remove" and i.hops == 0)
    (tmp_path / f"{instruction.source}-edited.png").write_text("mine")
    result = run(
        "cimnli",
        "edit",
        split.image_path(instruction.source),
        instruction.text,
        "--json",
        "--explain",
        "why.png",
        cwd=tmp_path,
    )
    printed = json.loads(result.stdout)
    assert printed["program"] == json.loads(instruction.model_dump_json())["program"]
    [removed] = {o.id for o in split.scenes[instruction.source].objects} - {
        o.id for o in split.scenes[instruction.target].objects
    }
    true, selected = split.scenes[instruction.source].objects[removed], printed["objects"][printed["selected"]]
    assert selected["attributes"] == true.attributes and selected["box"] == pytest.approx(true.box, abs=4)
    assert Image.open(tmp_path / printed["image"]).size == (320, 240)
    assert (tmp_path / f"{instruction.source}-edited.png").read_text() == "mine"
    assert Image.open(tmp_path / "why.png").width > 3 * 480  # what it sees, its one description, and the result


def test_a_refused_edit_names_the_cause_and_writes_only_its_explanation(split, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = split.image_path("test_000000")
    with pytest.raises(cimnli.Refusal, match="objects that fit"):
        edit(image, "Remove the thing.", explain=Path("why.png"))
    assert [path.name for path in tmp_path.iterdir()] == ["why.png"]
    for explain, message in [
        (image, "replace the source"),
        (Path("a.png"), "replace the result"),
        (Path("a"), "must end"),
    ]:
        with pytest.raises(cimnli.CimnliError, match=message):
            edit(image, "Remove the thing.", out=Path("a.png"), explain=explain)
    with pytest.raises(cimnli.CimnliError, match="does not explain"):
        edit(image, "Remove the thing.", model="copy", explain=Path("why.png"))


def test_evaluate_generates_the_default_dataset_once(tmp_path, monkeypatch):
    calls, generate = [], pipeline.generate_dataset
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pipeline, "generate_dataset", lambda: calls.append(generate(scenes=1, size="64x48")))
    for model in ("copy", "oracle"):
        cimnli.evaluate(model, metrics="l1")
    assert calls == [api.DEFAULT_FOLDER] and cimnli.open_run("runs/oracle-test").value("l1") == 0


def test_options_are_typed():
    given = ["steps=20", "scale=7.5", "fast=True", "prompt=a = b", "size=[1, 2]", "seed=None"]
    assert parse_options(given) == {
        "steps": 20,
        "scale": 7.5,
        "fast": True,
        "prompt": "a = b",
        "size": [1, 2],
        "seed": None,
    }
    with pytest.raises(cimnli.CimnliError, match="KEY=VALUE"):
        parse_options(["steps"])
