from itertools import product

import numpy as np
import pytest
import torch
from conftest import DOMAIN, families
from hypothesis import given
from PIL import Image

import cimnli
from cimnli import Refusal
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.programs import Chain
from cimnli.jobs.files import sha256
from cimnli.learning.detector import box_iou
from cimnli.neurosim.model import NeuroSIM
from cimnli.neurosim.networks import E2E_NAME, SHIPPED, load_networks
from cimnli.neurosim.plus.model import NeuroSIMPlus
from cimnli.neurosim.reasoning import Questions, answer_likelihood, answer_probabilities


@pytest.fixture(scope="module", params=[NeuroSIM, NeuroSIMPlus])
def model(request):
    return request.param()


@given(families)
def test_the_soft_executor_agrees_with_the_symbolic_one_on_certain_concepts(family):
    scene, count = family.scenes[0], len(family.questions)
    held = torch.tensor([[c in thing.attributes.values() for c in DOMAIN.concepts] for thing in scene.objects])
    indices = range(len(scene.objects))
    related = torch.tensor(
        [[[j in scene.relationships[r][i] for r in DOMAIN.relations] for j in indices] for i in indices]
    )
    questions = Questions.of(DOMAIN, [(Chain.of(q.program), q.answer) for q in family.questions])
    beliefs = (torch.where(held, 0.0, -30.0), related.float(), torch.ones(len(held), dtype=torch.bool))
    assert answer_likelihood(questions, *(t.expand(count, *t.shape) for t in beliefs)).min() > 0.999


def test_a_soft_count_is_the_exact_distribution():
    chances = [0.9, 0.5, 0.2]
    beliefs = torch.zeros(1, 4, len(DOMAIN.concepts))
    beliefs[0, :3, DOMAIN.concepts.index("red")] = torch.tensor(chances).log()
    question = Questions.of(DOMAIN, [(Chain((("red",),)), "0")])
    found = answer_probabilities(question, beliefs, torch.zeros(1, 4, 4, 4), torch.tensor([[True, True, True, False]]))
    expected = np.zeros(5)
    for world in product((0, 1), repeat=3):
        expected[sum(world)] += np.prod([p if red else 1 - p for p, red in zip(chances, world, strict=True)])
    assert found[0, :5].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message", "left"),
    [
        ("Remove the thing.", r'sees \d objects that fit "the object"', True),
        ("Remove the red blue cube.", "sees no objects", False),
    ],
)
def test_a_description_of_none_or_several_is_refused_with_the_reasoning_so_far(model, split, text, message, left):
    with pytest.raises(Refusal, match=message) as refusal:
        model(split.image("test_000000"), text)
    trace = refusal.value.trace
    assert trace.program[len(trace.steps)].function == "unique" and bool(trace.steps[-1]) == left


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
        right += bool(box_iou(torch.tensor(trace.objects[trace.selected].box), 2.0 * torch.tensor(true.box)) > 0.7)
    assert right >= 10


@pytest.mark.parametrize("name", ["neurosim", "neurosim-plus"])
def test_the_shipped_weights_edit_and_retrieve(data, tmp_path, name):
    run = cimnli.evaluate(name, data=data, out=tmp_path, metrics="r1,retrieval_r1")
    assert min(run.value("r1", "remove"), run.value("r1", "change")) >= 50 and run.value("retrieval_r1") >= 75
    assert run.record.model.train_size == 5400 and run.record.model.card.details["data"]["split"] == "train"


def test_e2e_ships_fine_tuned_from_the_shipped_neurosim():
    card = load_networks(SHIPPED / f"{E2E_NAME}.safetensors", E2E_NAME)[1]
    assert card["started_from"]["weights_sha256"] == sha256(SHIPPED / "neurosim.safetensors")


def test_all_that_ships_stays_under_sixty_megabytes():
    files = [path for path in SHIPPED.parent.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert 50e6 < sum(path.stat().st_size for path in files) < 60e6
