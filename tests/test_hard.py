import hashlib
import json
import math
import re
import shutil
from collections import Counter

import pandas as pd
import pytest
import torch
from conftest import DOMAIN, contents
from hypothesis import given
from hypothesis import strategies as st

import cimnli
from cimnli.datasets.executor import Facts, ProgramError, answer, execute
from cimnli.datasets.operations import Remove, edit_of
from cimnli.datasets.programs import Chain
from cimnli.datasets.records import InstructionText
from cimnli.datasets.storage.manifest import (
    CHECKSUMS,
    HARD_FILES,
    SplitEntry,
    format_checksums,
    read_checksums,
    read_manifest,
)
from cimnli.generation import layout, planning
from cimnli.generation.audit import rules
from cimnli.generation.audit.statistics import Tally
from cimnli.generation.hard.questions import hard_training_texts
from cimnli.generation.planning import annotated_scene, sample_family
from cimnli.generation.rig import sample_setup
from cimnli.generation.streams import Streams
from cimnli.generation.studios import STUDIOS
from cimnli.jobs.files import sha256
from cimnli.neurosim.plus.hard_relations import HardRelations
from cimnli.neurosim.plus.model import NeuroSIMPlus
from cimnli.neurosim.reasoning import Questions, answer_likelihood

SIZE = (320, 240)
streams = st.builds(Streams, st.integers(0, 10**6), st.just("hard"), st.integers(0, 10**5))
hard_families = st.builds(lambda s: sample_family(DOMAIN, s, (5, 8), SIZE, hard=True), streams)


@pytest.fixture(scope="module")
def plus():
    return NeuroSIMPlus(device="cpu")


def walk(scene, start, chain):
    """The objects met, by each hop's definition, or None. It shares no code with the executor."""
    met = [start]
    for relation, description in zip(chain.relations, chain.descriptions[1:], strict=True):
        fits = [o for o in scene.objects if o is not met[-1] and set(description) <= set(o.attributes.values())]
        if relation == "nearest":
            found = sorted(fits, key=lambda o: math.dist(o.position[:2], met[-1].position[:2]))[:1]
        else:
            found = [o for o in fits if o.attributes[relation[5:]] == met[-1].attributes[relation[5:]]]
        if len(found) != 1:
            return None
        met += found
    return met


def row_of_things(*things):
    """From each one's colour, shape and place along one line."""
    names = ("size", "color", "material", "shape")
    solids = [
        layout.standing(DOMAIN, k, dict(zip(names, f"small {colour} metal {shape}".split(), strict=True)), x, x, 0)
        for k, (colour, shape, x) in enumerate(things)
    ]
    return annotated_scene(
        DOMAIN, "row", sample_setup(STUDIOS["clevr"].lights, Streams(0, "row", 0).random("stage")), solids, SIZE
    )


@given(hard_families)
def test_no_part_of_a_hard_instruction_can_be_skipped(family):
    source, *targets = family.scenes
    assert [i.operation for i in family.instructions] == ["add", "remove", "change"]
    for instruction, target in zip(family.instructions, targets, strict=True):
        chain = edit_of(instruction.program, DOMAIN).chain
        assert list(rules.instruction_faults(DOMAIN, instruction, source, target, hard=True)) == []
        assert 1 <= len(chain.relations) == instruction.hops - (instruction.operation == "add") <= 3
        assert instruction.hops == 1 or not re.search(r"(closest to|nearest to| as) it\b", instruction.text)
        [first] = [o for o in source.objects if set(chain.descriptions[0]) <= set(o.attributes.values())]
        met = walk(source, first, chain)
        assert met[-1] is source.objects[execute(instruction.program, Facts.of(source))[-1]]
        assert len({way[-1].id for start in source.objects if (way := walk(source, start, chain))}) >= 2
        for k in (k for k, relation in enumerate(chain.relations) if relation == "nearest"):
            anchor, found, wanted = met[k], met[k + 1], set(chain.descriptions[k + 1])
            rivals = [o for o in source.objects if o not in (anchor, found) and wanted <= set(o.attributes.values())]
            for name, margin in (("position", 1.3), ("pixel_coords", 1)):
                near, *far = (math.dist(getattr(anchor, name)[:2], getattr(o, name)[:2]) for o in (found, *rivals))
                assert min(far) >= margin * near


def test_one_seed_gives_these_hard_records():
    """If this fails on purpose, raise planning.GENERATOR."""
    made = [sample_family(DOMAIN, Streams(0, "hard", index), (5, 8), SIZE, hard=True) for index in range(4)]
    records = [record for family in made for record in (*family.scenes, *family.instructions)]
    text = "".join(record.model_dump_json(exclude={"difference", "turn"}) for record in records)
    assert (planning.GENERATOR, hashlib.sha256(text.encode()).hexdigest()[:16]) == (1, "eab6ae7b94c14216")


def test_lengths_are_even_and_no_solver_gets_more_than_half_without_the_first_description():
    tally, lengths = Tally(DOMAIN, "hard", SplitEntry(objects=(5, 8), question_scenes=0, hard=True)), Counter()
    for index in range(48):
        family = sample_family(DOMAIN, Streams(0, "hard", index), (5, 8), SIZE, hard=True)
        for instruction in family.instructions:
            tally.add_instruction(instruction, family.scenes[0])
            lengths[len(edit_of(instruction.program, DOMAIN).chain.relations)] += 1
    assert lengths == {1: 48, 2: 48, 3: 48}
    overall = tally.shortcuts()[0]
    assert overall["last_description"] < overall["any_end"] < overall["allowed_end"] <= 50
    assert overall["best_with_free_adds"] == pytest.approx(100 / 3 + overall["best"] * 2 / 3, abs=2)


@pytest.mark.parametrize("objects", [3, 4, 16])
def test_other_numbers_of_objects_keep_the_rules(objects):
    family = sample_family(DOMAIN, Streams(0, "hard", objects), (objects, objects), SIZE, hard=True)
    for instruction, target in zip(family.instructions, family.scenes[1:], strict=True):
        assert list(rules.instruction_faults(DOMAIN, instruction, family.scenes[0], target, hard=True)) == []


def test_nearest_takes_candidates_and_an_anchor_and_never_the_anchor_itself():
    scene = row_of_things(("red", "cube", 0), ("blue", "cube", 1), ("green", "cube", -2), ("blue", "sphere", 2))
    program = Chain((("red",), ("cube",)), ("nearest",)).program(DOMAIN, "query_color")
    assert [(node.function, node.inputs) for node in program[2:7]] == [
        ("unique", (1,)), ("scene", ()), ("filter_shape", (3,)), ("nearest", (4, 2)), ("unique", (5,))
    ]  # fmt: skip
    assert answer(program, Facts.of(scene)) == answer(program, Facts.of(scene.model_dump())) == "blue"
    with pytest.raises(ProgramError, match="matches 2"):  # a tie
        answer(Chain((("blue", "cube"), ()), ("nearest",)).program(DOMAIN, "query_color"), Facts.of(scene))


@pytest.mark.parametrize(
    ("descriptions", "relations", "fault"),
    [
        ((("red",), ("cube",)), ("nearest",), None),
        ((("gray",), ("cube",)), ("nearest",), "no clear nearest"),
        ((("blue", "sphere"), ("cube",)), ("same_color",), "states the attribute"),
        ((("green",), ("blue",)), ("same_shape",), None),
        ((("cylinder",), ("sphere",), ("cube",)), ("nearest", "same_color"), "can be skipped"),
        ((("gray",), ("cube",)), ("left",), "not hard"),
    ],
)
def test_check_names_the_rule_that_a_chain_breaks(descriptions, relations, fault):
    things = [("red", "sphere", -3), ("green", "cube", -2), ("gray", "sphere", -0.45), ("blue", "cube", 1)]
    scene = row_of_things(*things, ("blue", "sphere", 2), ("cyan", "cylinder", 3))
    program = Remove(Chain(descriptions, relations)).program(DOMAIN)
    text = InstructionText(id="", text="", source="", program=program)
    found = "; ".join(rules.hard_text_faults(DOMAIN, text, scene))
    assert fault in found if fault else not found


def test_a_dataset_gains_its_hard_training_texts_without_rendering_or_a_new_fingerprint(training_data, tmp_path):
    data = shutil.copytree(training_data, tmp_path / "data")
    manifest, folder = read_manifest(data), data / "train"
    (folder / CHECKSUMS).write_text(
        format_checksums({f: h for f, h in read_checksums(folder).items() if f not in HARD_FILES})
    )
    for file in HARD_FILES:
        (folder / file).unlink()
    manifest.splits["train"].contents.checksums = sha256(folder / CHECKSUMS)
    (data / "manifest.json").write_text(manifest.model_dump_json())
    before, stamps = cimnli.Split(data, "train"), {p: p.stat().st_mtime_ns for p in folder.rglob("*.png")}
    assert not before.teaches_hard and not cimnli.check(data, tmp_path / "check").faults
    with pytest.raises(cimnli.CimnliError, match="renders nothing"):
        cimnli.train("neurosim-plus", data, tmp_path / "out", weights=cimnli.neurosim.plus.__path__[0])

    cimnli.generate_dataset(training_data.with_name("preset.toml"), data, workers=1)
    after = cimnli.Split(data, "train")
    assert after.teaches_hard and after.fingerprint == before.fingerprint
    assert stamps == {p: p.stat().st_mtime_ns for p in folder.rglob("*.png")}
    assert contents(folder) == contents(training_data / "train") and not cimnli.check(data, tmp_path / "check").faults
    exported = json.loads((cimnli.export(data, tmp_path / "export") / "clevr/train_hard_questions.json").read_text())
    assert [q["question"] for q in exported["questions"]] == [q.text for q in after.hard_questions()] != []

    (folder / HARD_FILES[0]).write_text("")
    assert any(HARD_FILES[0] in fault for fault in cimnli.check(data).faults)


@given(streams)
def test_soft_hard_relations_with_the_true_meanings_give_the_true_answers(streams):
    scene = sample_family(DOMAIN, streams, (5, 8), SIZE).scenes[0]
    questions, hard = hard_training_texts(DOMAIN, scene, streams)[0], HardRelations(DOMAIN).requires_grad_(False)
    hard.meanings.copy_(50 * torch.eye(len(DOMAIN.hard_relations)))
    hard.metric.weight.copy_(50 * torch.eye(2))
    programs = Questions.of(DOMAIN, [(Chain.of(q.program), q.answer) for q in questions])
    concepts = torch.tensor([[float(c in o.attributes.values()) for c in DOMAIN.concepts] for o in scene.objects])
    places = torch.tensor([o.position[:2] for o in scene.objects])
    concepts, places = (each.expand(len(questions), -1, -1) for each in (concepts, places))
    related = hard.related(programs, concepts, places, concepts.any(2))
    by_hop = programs._replace(relations=torch.arange(3).expand_as(programs.relations))
    assert answer_likelihood(by_hop, concepts.clamp(1e-9).log(), related, concepts.any(2)).min() > 0.99


@given(hard_families)
def test_the_shipped_parser_finds_the_program_of_every_hard_text(plus, family):
    for instruction in family.instructions:
        assert plus.networks.parser.parse(instruction.text).program(DOMAIN) == instruction.program


def test_the_shipped_model_has_learned_each_words_meaning_and_the_grounds_metric(plus, hard_data):
    assert plus.networks.hard.meant(tuple(DOMAIN.hard_relations)) == tuple(DOMAIN.hard_relations)
    split = cimnli.Split(hard_data, "hard")
    scene = split.scenes[split.instructions[0].source]
    sight = plus.look_at(split.image(scene.id))
    true = torch.cdist(sight.boxes, torch.tensor([o.box for o in scene.objects]).float()).argmin(1)
    learned = torch.pdist(torch.tensor(sight.facts.places))
    ratios = learned / torch.pdist(torch.tensor([scene.objects[k].position[:2] for k in true]))
    assert ratios.max() / ratios.min() < 1.3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("remove the cube closest the red ball", "nearest"),
        ("Remove the other cube which is the same colour as the ball!", "same_color"),
        ("Remove another cube made of the same material as the ball", "same_material"),
        ("Remove the other cube.", '"other" only'),
        ("Remove the other cube left of the ball nearest to the red thing.", '"other" only'),
        ("Add a small red metal cube nearest to the ball.", "A new object goes"),
        ("Make the cube the same color as the ball.", "no single change"),
    ],
)
def test_hard_relations_as_people_type_them(plus, text, expected):
    if expected in DOMAIN.hard_relations:
        assert plus.networks.parser.parse(text).chain.relations == (expected,)
    else:
        with pytest.raises(cimnli.Refusal, match=expected):
            plus.networks.parser.parse(text)


def test_the_split_is_scored_reported_tabulated_and_exported_like_any_other(hard_data, tmp_path):
    def evaluated(model, **options):
        out = tmp_path / "runs" / "-".join([model, *options.values()])
        return cimnli.evaluate(model, data=hard_data, split="hard", out=out, metrics="success,edit_made", **options)

    plus, paper, direct = evaluated("neurosim-plus"), evaluated("neurosim"), evaluated("neurosim", wording="direct")
    assert plus.value("success") > 75 and {"chain/1", "chain/3", "add/4"} <= set(plus.summary["slice"])
    assert paper.examples["failure"].str.contains("not trained for").all() and direct.value("edit_made") > 50
    marked = ["not trained for the hard" in (run.folder / "report.html").read_text() for run in (plus, paper)]
    assert marked == [False, True]
    table = cimnli.tables(tmp_path / "runs", tmp_path / "tables")["hard"].set_index("model")
    assert table["trained_for_hard"].to_dict() == {"neurosim": "no", "neurosim-plus": "yes"}
    assert table.loc["neurosim-plus", "chain_3"] == pytest.approx(plus.value("success", "chain/3"), abs=0.01)

    report = cimnli.check(hard_data, tmp_path / "check")
    assert not report.faults and report.tables["shortcuts"].loc[0, "allowed_end"] <= 50
    rows = pd.read_parquet(cimnli.export(hard_data, tmp_path / "export") / "data")
    assert rows["edit_prompt"].str.contains("nearest|closest|the same").all()
    instruction = next(i for i in cimnli.Split(hard_data, "hard").instructions if "nearest" in str(i.program))
    image = cimnli.Split(hard_data, "hard").image(instruction.source)
    assert cimnli.draw_trace(image, cimnli.edit(image, instruction.text)).height > 2 * 360
