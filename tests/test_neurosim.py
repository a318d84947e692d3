from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cimnli
from cimnli import Refusal
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.programs import Chain, Edit
from cimnli.datasets.vocabulary import CONCEPTS, RELATIONS
from cimnli.datasets.weak import WeakQuestion
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams
from cimnli.learning.detector import overlap
from cimnli.neurosim import model as neurosim_model
from cimnli.neurosim.model import NeuroSIM
from cimnli.neurosim.reasoning import Questions, answer_likelihood, answer_probabilities

families = st.builds(
    lambda seed: sample_family(Streams(seed, "unseen", seed), (3, 8), (320, 240), questions=True), st.integers(0, 10**6)
)


@pytest.fixture(scope="module")
def model():
    return NeuroSIM()


@given(families)
def test_the_soft_executor_agrees_with_the_symbolic_one_on_certain_concepts(family):
    scene, count = family.scenes[0], len(family.questions)
    held = torch.tensor([[c in thing.attributes.values() for c in CONCEPTS] for thing in scene.objects])
    indices = range(len(scene.objects))
    related = torch.tensor([[[j in scene.relationships[r][i] for r in RELATIONS] for j in indices] for i in indices])
    questions = Questions.of([WeakQuestion(q.text, q.answer, q.program) for q in family.questions])
    beliefs = (torch.where(held, 0.0, -30.0), related.float(), torch.ones(len(held), dtype=torch.bool))
    assert answer_likelihood(questions, *(t.expand(count, *t.shape) for t in beliefs)).min() > 0.999


def test_a_soft_count_is_the_exact_distribution():
    chances = [0.9, 0.5, 0.2]
    beliefs = torch.zeros(1, 4, len(CONCEPTS))
    beliefs[0, :3, CONCEPTS.index("red")] = torch.tensor(chances).log()
    question = Questions.of([WeakQuestion("", "0", Chain((("red",),)).program("count", unique=False))])
    found = answer_probabilities(question, beliefs, torch.zeros(1, 4, 4, 4), torch.tensor([[True, True, True, False]]))
    expected = np.zeros(5)
    for world in product((0, 1), repeat=3):
        expected[sum(world)] += np.prod([p if red else 1 - p for p, red in zip(chances, world, strict=True)])
    assert found[0, :5].tolist() == pytest.approx(expected, abs=1e-6)


@given(family=families)
def test_the_shipped_parser_finds_the_true_program(model, family):
    for instruction in family.instructions:
        assert model.networks.parser.parse(instruction.text).program() == instruction.program


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (
            "REMOVE the cube left of the ball behind the red thing!!",
            Edit("remove", Chain((("red",), ("sphere",), ("cube",)), ("behind", "left"))),
        ),
        ("please delete the grey, small ball", Edit("remove", Chain((("small", "gray", "sphere"),)))),
        ("there's a ball make it red", Edit("change", Chain((("sphere",),)), ("red",))),
        ("Turn the cube into a ball.", Edit("change", Chain((("cube",),)), ("sphere",))),
        ("Change the colour of the block to blue, please", Edit("change", Chain((("cube",),)), ("blue",))),
        (
            "Put a red big matte ball that is behind the cube",
            Edit("add", Chain((("cube",),)), ("large", "red", "rubber", "sphere"), "behind"),
        ),
    ],
)
def test_instructions_as_people_type_them(model, text, edit):
    assert model.networks.parser.parse(text) == edit


def test_the_papers_own_instructions_parse(model, clevr):
    edits = [
        model.networks.parser.parse(line) for line in (clevr.parent / "paper/instructions.txt").read_text().splitlines()
    ]
    assert [(edit.operation[0], edit.hops) for edit in edits] == list(
        zip("aaarrrccc", [1, 2, 2, 0, 1, 1, 2, 2, 3], strict=True)
    )
    assert edits[-1] == Edit(
        "change",
        Chain(
            (("large", "brown", "metal"), ("purple",), ("metal", "cylinder"), ("large",)), ("right", "behind", "behind")
        ),
        ("small",),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Remove the orange cone.", "the word 'orange'"),
        ("Remove the cube that is not red.", "negation"),
        ("Remove the cube and paint the ball red.", "2 edits"),
        ("Remove the cube and the ball.", "2 descriptions and 0 relations"),
        ("Remove the cube left of the ball and behind the cylinder.", "form of sentence"),
        ("Turn the cube into a red ball.", "one attribute"),
        ("Change the color of the cube to large.", "is a size, not a color"),
        ("Add a red cube behind the ball.", "exactly one of each"),
        ("Add a small red metal cube.", "Say where"),
        ("", "no edits"),
        ("Remove the thing.", r'sees \d objects that fit "the object"'),
        ("Remove the red blue cube.", "sees no objects"),
    ],
)
def test_what_it_cannot_follow_is_refused_with_the_cause(model, split, text, message):
    with pytest.raises(Refusal, match=message):
        model(split.image("test_000000"), text)


def test_an_image_without_objects_is_refused(model):
    with pytest.raises(Refusal, match="sees no objects"):
        model(Image.new("RGB", (320, 240), (120, 120, 120)), "Remove the cube.")


def test_it_selects_the_true_object_at_any_image_size(model, split):
    right = 0
    for instruction in split.instructions:
        scene = split.scenes[instruction.source]
        true = scene.objects[execute(instruction.program, Facts.of(scene))[-1]]
        try:
            trace = model.explain(split.image(scene.id).resize((640, 480)), instruction.text)
        except Refusal:
            continue
        assert trace.image.size == (640, 480)
        right += bool(overlap(torch.tensor(trace.objects[trace.selected].box), 2.0 * torch.tensor(true.box)) > 0.7)
    assert right >= 10


def test_the_shipped_weights_edit_and_retrieve(data, tmp_path):
    run = cimnli.evaluate("neurosim", data=data, out=tmp_path, metrics="r1,retrieval_r1")
    assert min(run.value("r1", "remove"), run.value("r1", "change")) >= 50 and run.value("retrieval_r1") >= 75
    assert run.record.model.train_size == 5400 and run.record.model.card["data"]["split"] == "train"
    assert Path(neurosim_model.__file__).with_name("neurosim.safetensors").stat().st_size < 10e6
