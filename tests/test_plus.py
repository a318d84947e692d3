import numpy as np
import pytest
import torch
from conftest import DOMAIN, add, families
from hypothesis import given
from PIL import Image

import cimnli
from cimnli import Refusal
from cimnli.datasets.camera import CLEVR_DIRECTIONS, Camera
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.operations import edit_of
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.programs import Chain
from cimnli.generation.raycast import cast_mask
from cimnli.learning.detector import box_iou
from cimnli.neurosim.plus.instances import POSE_DIM, Instances
from cimnli.neurosim.plus.model import NeuroSIMPlus

SIZE = (320, 240)
FRAME = torch.tensor([0.0, 0, *SIZE])


@pytest.fixture(scope="module")
def model():
    return NeuroSIMPlus()


def true_things(scene):
    """With each object's whole box, as if nothing hid it."""
    boxes = [Image.fromarray(cast_mask([thing], scene.camera, SIZE)).getbbox() for thing in scene.objects]
    held = [[concept in thing.attributes.values() for concept in DOMAIN.concepts] for thing in scene.objects]
    return Instances(torch.tensor(held).float(), torch.tensor(boxes).float(), torch.zeros(len(boxes), POSE_DIM))


@given(family=families)
def test_a_new_object_stands_on_free_ground_on_the_right_side_and_a_changed_one_stays(model, family):
    scene = family.scenes[0]
    things = true_things(scene)
    for instruction, target in zip(family.instructions, family.scenes[1:], strict=True):
        edit, subject = edit_of(instruction.program, DOMAIN), execute(instruction.program, Facts.of(scene))[-1]
        new = model.networks.manipulate(things, edit.outcome(subject, Facts.of(scene)), FRAME)
        if edit.name == "change":
            assert box_iou(new.boxes[0], true_things(target).boxes[subject]) > 0.55
        elif edit.name == "add":
            radius = DOMAIN.look(target.objects[-1].attributes).scale
            x, y, z = scene.camera
            [place] = Camera((x, y, z), SIZE).ground_points(*new.centres.double().numpy().T)
            place += (np.array([x, y]) - place) * radius / z  # back along the ray, to the height of its centre
            assert (place - scene.objects[subject].position[:2]) @ CLEVR_DIRECTIONS[edit.relation][:2] > 0.2
            assert all(np.hypot(*(place - o.position[:2])) > radius + o.look.scale for o in scene.objects)


@given(family=families)
def test_standing_an_object_on_its_own_foot_gives_its_centre_back(model, family):
    things, ground = true_things(family.scenes[0]), model.networks.ground
    again = things._replace(boxes=ground.usual_boxes(things.concepts, ground.feet(things)))
    assert torch.allclose(again.centres, things.centres, atol=0.01)


def test_an_add_with_no_room_is_refused(model, split):
    things = true_things(split.scenes["test_000000"])
    edit = add(Chain(((),)), ("large", "red", "metal", "cube"), "left").outcome(0, None)
    only_right_of_it = torch.tensor([float(things.boxes[0, 2]) + 40, 0, *SIZE])
    assert model.networks.manipulate(things, edit, FRAME) is not None
    assert model.networks.manipulate(things, edit, only_right_of_it) is None


def test_edits_succeed_and_come_close_to_their_targets(data, split, tmp_path):
    run = cimnli.evaluate("neurosim-plus", data=data, out=tmp_path, metrics="success")
    assert run.value("success") >= 90
    for instruction in (each for each in split.instructions if each.operation != "add"):
        source, target = (np.asarray(split.image(name), float) for name in (instruction.source, instruction.target))
        output = np.asarray(Image.open(tmp_path / "predictions" / f"{instruction.id}.png"))
        edited = np.abs(target - source).max(2) > 12
        assert np.abs(output - target)[edited].mean() < 0.75 * np.abs(source - target)[edited].mean()


@pytest.mark.parametrize("size", [SIZE, (161, 121), (1280, 960), (320, 213), (320, 320)])
def test_the_output_has_the_inputs_size_and_its_pixels_away_from_the_edit(model, split, size):
    instruction = next(each for each in split.instructions if each.operation == "remove" and each.hops == 0)
    scaled = split.image(instruction.source).resize((size[0], size[0] * 3 // 4))
    above = (scaled.height - size[1]) // 2
    image = Image.fromarray(np.asarray(scaled)[np.arange(above, above + size[1]).clip(0, scaled.height - 1)])
    trace = model.explain(image, instruction.text)
    assert trace.image.size == size
    left, top, right, bottom = trace.objects[trace.selected].box
    rows, columns = np.nonzero((np.asarray(trace.image) != np.asarray(image)).any(2))
    assert np.hypot(columns - (left + right) / 2, rows - (top + bottom) / 2).max() < 3.2 * max(
        right - left, bottom - top
    )
    assert len(model.look_at(trace.image).boxes) == len(trace.objects) - 1


def test_a_recoloured_cube_keeps_its_pose(model, split):
    cubes = 0
    for scene in (scene for scene in split.scenes.values() if scene.source is None):
        image = split.image(scene.id)
        sight = model.look_at(image)
        for label, thing in enumerate(scene.objects, 1):
            if thing.attributes["shape"] == "cube" and thing.attributes["color"] != "red":
                index = int(box_iou(sight.boxes, torch.tensor(thing.box)).argmax())
                outcome = Outcome(changed={index: {"color": "red"}})
                drawn = sight.drawn(outcome, model.networks.manipulate(sight.instances, outcome, FRAME))
                before, after = np.asarray(image, float), np.asarray(drawn, float)
                red = (after[..., 0] > 1.4 * after[..., 1]) & (np.abs(after - before).max(2) > 10)
                true = np.asarray(split.mask(scene.id)) == label
                assert (red & true).sum() / (red | true).sum() > 0.85
                cubes += 1
    assert cubes >= 3


def test_a_sliver_of_an_image_is_refused(model):
    for size in [(1, 1), (2000, 3), (3, 2000)]:
        with pytest.raises(Refusal, match="sees no objects"):
            model(Image.new("RGB", size, (120, 120, 120)), "Remove the cube.")
