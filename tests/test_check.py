import json

import pandas as pd
import pytest
from conftest import DOMAIN, run

import cimnli
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.operations import Remove, edit_of
from cimnli.datasets.programs import Chain


def rewrite(path, change):
    records = [json.loads(line) for line in path.read_text().splitlines()]
    change({record["id"]: record for record in records})
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def faults(folder):
    return "\n".join(cimnli.check(folder).faults)


def test_a_sound_dataset_gets_its_statistics_and_card(tiny_copy):
    assert run("cimnli", "check", tiny_copy).returncode == 0
    split = cimnli.Split(tiny_copy, "test")
    statistics = pd.read_csv(tiny_copy / "check/statistics.csv").set_index("operation")
    assert statistics.loc[
        "all", ["sources", "instructions", "objects_min", "objects_mean", "objects_max"]
    ].tolist() == [12, 36, 3, 5.5, 8]
    assert statistics.loc["remove", "instructions"] == 12

    chains = [(edit_of(i.program, DOMAIN).chain, Facts.of(split.scenes[i.source])) for i in split.instructions]
    guesses = [100 / len(facts.matching(chain.descriptions[-1])) for chain, facts in chains if chain.relations]
    shortcuts = pd.read_csv(tiny_copy / "check/shortcuts.csv").iloc[0]
    assert shortcuts["last_description"] == pytest.approx(sum(guesses) / len(guesses), abs=0.01)
    assert shortcuts["last_description"] <= 50 and shortcuts["extreme_match"] == 100
    assert split.fingerprint[:16] in (tiny_copy / "check/README.md").read_text()
    assert (tiny_copy / "check/contact-sheet.png").is_file()


def test_damaged_and_missing_files_are_named(tiny_copy):
    (tiny_copy / "test/images/test_000002.png").write_bytes((tiny_copy / "test/images/test_000001.png").read_bytes())
    (tiny_copy / "test/masks/test_000004_2.png").unlink()
    result = run("cimnli", "check", tiny_copy)
    assert result.returncode == 1
    assert "test_000002.png: changed" in result.stdout and "test_000004_2.png: missing" in result.stdout
    assert not (tiny_copy / "check").exists()
    with pytest.raises(cimnli.CimnliError, match=r"test_000002\.png is missing or was changed"):
        cimnli.Split(tiny_copy, "test").image("test_000002")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda s: s["test_000001_1"]["objects"][0].update(rotation=1.0), "test_000001_1: its target does not differ"),
        (
            lambda s: s["test_000001_2"].update(objects=s["test_000001"]["objects"]),
            "test_000001_2: it is the same scene",
        ),
        (lambda s: s["test_000002_0"].update(seed=1), "test_000002_0: its source and target differ in camera"),
        (lambda s: s["test_000003"]["objects"][0].update(visible_pixels=12), "test_000003: object 0 shows only 12"),
        (
            lambda s: s["test_000003"]["objects"][0].update({"3d_coords": s["test_000003"]["objects"][1]["3d_coords"]}),
            "intersects",
        ),
        (lambda s: s["test_000003"]["objects"][0].update(color="orange"), "line 13: objects.0: color is 'orange'"),
    ],
)
def test_a_wrong_scene_is_named(tiny_copy, change, fault):
    rewrite(tiny_copy / "test/scenes.jsonl", change)
    assert fault in faults(tiny_copy)


def test_a_description_that_suffices_alone_is_named(tiny_copy):
    split = cimnli.Split(tiny_copy, "test")
    instruction = next(i for i in split.instructions if i.operation == "remove" and i.hops == 1 and i.direct_text)
    facts, chain = Facts.of(split.scenes[instruction.source]), edit_of(instruction.program, DOMAIN).chain
    name = tuple(facts.attributes[execute(instruction.program, facts)[-1]].values())
    program = [
        node.model_dump() for node in Remove(Chain((chain.descriptions[0], name), chain.relations)).program(DOMAIN)
    ]
    rewrite(tiny_copy / "test/instructions.jsonl", lambda records: records[instruction.id].update(program=program))
    assert f"instruction {instruction.id}: the description {' '.join(name)!r} suffices alone" in faults(tiny_copy)


def test_a_wrong_answer_and_a_scene_in_two_splits_are_named(tmp_path):
    cimnli.generate_dataset(out=tmp_path, splits="train,val", scenes=2, images=False, workers=1)
    assert faults(tmp_path) == ""
    rewrite(tmp_path / "train/questions.jsonl", lambda records: records["train_000001_q19"].update(answer="11"))
    for name in ("scenes", "instructions"):
        text = (tmp_path / f"train/{name}.jsonl").read_text()
        (tmp_path / f"val/{name}.jsonl").write_text(text.replace("train_", "val_"))
    found = faults(tmp_path)
    assert "question train_000001_q19: its answer is '11'" in found
    assert "scene val/val_000000: it is the same scene as train/train_000000" in found
