"""A preset's choices for a split, and a user's own wordings."""

import pytest
from conftest import DOMAIN
from hypothesis import given, settings
from hypothesis import strategies as st

import cimnli
from cimnli import CimnliError
from cimnli.datasets.choices import Choices
from cimnli.datasets.storage.manifest import read_manifest
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams


def generated(folder, choices, scenes=6):
    (folder / "preset.toml").write_text(f"[splits.mine]\nscenes = {scenes}\n{choices}")
    data = cimnli.generate_dataset(folder / "preset.toml", folder / "data", images=False, workers=1)
    return cimnli.Split(data, "mine")


def words_of(records):
    return {word for record in records for node in record.program for word in (node.function, *node.value_inputs)}


@settings(max_examples=20)
@given(
    st.integers(0, 10**6),
    st.sets(st.sampled_from(list(DOMAIN.verbs)), min_size=1),
    st.sets(st.integers(1, 3), min_size=1),
    st.sets(st.sampled_from(list(DOMAIN.relations)), min_size=2),
    st.sampled_from([("red",), ("large", "sphere"), ("metal", "cube")]),
)
def test_a_scene_keeps_to_the_choices(seed, operations, hops, relations, held_out):
    choices = Choices(operations=operations, hops=sorted(hops), relations=relations, held_out=[held_out])
    family = sample_family(DOMAIN, Streams(seed, "mine", seed), (6, 8), (320, 240), questions=True, choices=choices)
    assert {i.operation for i in family.instructions} <= operations and {i.hops for i in family.instructions} <= hops
    assert words_of([*family.instructions, *family.questions]) & DOMAIN.relations.keys() <= relations
    assert not any({*held_out} <= {*thing.attributes.values()} for scene in family.scenes for thing in scene.objects)


def test_a_preset_as_people_type_it_and_check_holds_the_split_to_it(tmp_path):
    typed = 'Operations = "Remove, change"\nhops = "2-3"\nrelations = ["left", "RIGHT"]\nquestion_scenes = 2\n'
    split = generated(tmp_path, typed + 'held_out = ["Red blocks", "grey thing"]')
    assert split.entry.objects == (4, 8) and split.entry.choices.held_out == (("gray",), ("red", "cube"))
    assert {(i.operation, i.hops) for i in split.instructions} == {(o, h) for o in ("remove", "change") for h in (2, 3)}
    assert cimnli.check(split.root).faults == []

    manifest = read_manifest(split.root)
    stricter = {"operations": ["remove"], "hops": [2], "relations": ["left"], "held_out": [["sphere"]]}
    faults = {"operations": "is a change", "hops": "has 3 hops", "relations": "relation right", "held_out": "held out"}
    for name, value in stricter.items():
        manifest.splits["mine"].choices = Choices(**{name: value})
        (split.root / "manifest.json").write_text(manifest.model_dump_json())
        found = cimnli.check(split.root).faults
        assert found and all(faults[name] in fault for fault in found)
    with pytest.raises(CimnliError, match="mine choices"):
        generated(tmp_path, typed)


def test_a_hard_split_takes_choices_and_no_hops_leaves_out_add(tmp_path):
    split = generated(tmp_path, 'hard = true\nrelations = ["nearest"]\nhops = 1\nobjects = "6-8"', scenes=2)
    assert words_of(split.instructions) & DOMAIN.all_relations.keys() == {"nearest"}
    assert {(i.operation, i.hops) for i in split.instructions} == {("remove", 1), ("change", 1)}
    assert cimnli.check(split.root).faults == []


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ('operations = ["add"]\nhops = 0', "every add there has 1 or more hops"),
        ('operations = ["remvoe"]', "did you mean remove"),
        ("operations = []", "allows none"),
        ("hops = 3\nobjects = 3", "at least 4 objects"),
        ('hops = "0-999999999999"', "hops"),
        ("hops = 0\nhard = true", "1 or more hops"),
        ('relations = ["nearest"]', "hard = true"),
        ('relations = ["same_color"]\nhard = true\nhops = 3', "second hard relation"),
        ('held_out = ["metal", "rubber"]', "leaves 0 kinds"),
        ('held_out = ["small"]\nobjects = 13', "12 or more"),
        ('held_out = ["red blue cube"]', "no single kind"),
        ('held_out = ["pink cube"]', "pink"),
        ('hops = 3\nobjects = 4\noperations = "remove"\nrelations = "left"', "Found no scene"),
    ],
)
def test_an_impossible_choice_is_refused_before_anything_is_written(tmp_path, choices, message):
    with pytest.raises(CimnliError, match=message):
        generated(tmp_path, choices)
    assert not (tmp_path / "data").exists()


CLEAN = 'id,text\ntest_000000_0,"Bitte, entferne den Würfel."\ntest_000001_2,Away with it\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeffMy wordings\r\n\r\nNote;Text ;ID\r\nx;Away  with it ;TEST_000001_2\r\n;;\r\n"
        ';"Bitte,\r\nentferne den Würfel.";test_000000_0',
        "id\tinstruction\ntest_000000_0\tBitte, entferne den Würfel.\ntest_000001_2\tAway with it",
    ],
)
def test_a_model_gets_the_users_own_wordings(evaluate, tmp_path, saved, caplog):
    (tmp_path / "mine.csv").write_bytes(saved.encode())
    heard = []
    run = evaluate(lambda image, text: heard.append(text) or image, wording=tmp_path / "mine.csv")
    assert heard == ["Bitte, entferne den Würfel.", "Away with it"] and "Only the 2 instructions" in caplog.text
    assert list(run.examples["id"]) == cimnli.open_run(run.folder).record.ids == ["test_000000_0", "test_000001_2"]


def test_other_wordings_never_reuse_predictions(evaluate, tmp_path):
    heard = []
    for text in (CLEAN, CLEAN, CLEAN.replace("Away", "Off")):
        (tmp_path / "mine.csv").write_text(text, "utf-8")
        evaluate(lambda image, text: heard.append(text) or image, wording=str(tmp_path / "mine.csv"), version="1")
    assert heard[1::2] == ["Away with it", "Off with it"]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace('"', "").encode(), "line 2: it has more cells"),
        (CLEAN.replace('."', ".").encode(), "unexpected end"),
        (CLEAN.encode("cp1252"), "not in UTF-8"),
        (CLEAN.replace("000001", "000099").encode(), "line 3: test has no instruction"),
        (CLEAN.replace("000001_2", "000000_0").encode(), "a second text"),
        (CLEAN.replace("Away with it", "").encode(), "has no text"),
        (CLEAN.replace("Away with it", "Away\0").encode(), "control character"),
        (CLEAN.replace("id,text", "id,text,wording").encode(), "Keep one"),
        (CLEAN.partition("\n")[2].encode(), "no header"),
    ],
)
def test_a_faulty_wording_file_names_its_line(evaluate, tmp_path, saved, message):
    (tmp_path / "mine.csv").write_bytes(saved)
    with pytest.raises(CimnliError, match=message):
        evaluate("copy", wording=tmp_path / "mine.csv")
