"""The verdict's logic on perfect readings, then the shipped inspector on real renders."""

import json
from functools import partial

import numpy as np
import pytest
from PIL import Image

from cimnli.datasets.clevr import read_scenes
from cimnli.datasets.programs import Chain, Edit
from cimnli.datasets.scenes import Stage
from cimnli.datasets.vocabulary import ATTRIBUTES, CONCEPTS, RELATIONS
from cimnli.eval.inspector.network import SHIPPED, Inspector, Reading, Sighting
from cimnli.eval.inspector.verdict import judge
from cimnli.generation import rig
from cimnli.generation.layout import standing
from cimnli.generation.official import fit_camera
from cimnli.generation.planning import photograph
from cimnli.generation.raycast import cast_mask
from cimnli.jobs.files import sha256

STAGE = Stage(camera=rig.CAMERA, lights={}, seed=0)
scene_of = partial(photograph, "scene", STAGE, size=(320, 240))


def thing(name, right, behind):
    x, y, _ = right * np.array(RELATIONS["right"].direction) + behind * np.array(RELATIONS["behind"].direction)
    return standing(0, dict(zip(ATTRIBUTES, name.split(), strict=True)), x, y, 0)


def reading(solids, floor=120, blind_to=None):
    """Flat colours on a flat floor, read without error."""
    colours = np.array([(floor,) * 3, *(solid.look.rgb for solid in solids)], np.uint8)
    return Reading(
        colours[cast_mask(solids, rig.CAMERA, (320, 240))],
        [
            Sighting(
                {c: float(c in o.attributes.values()) for c in CONCEPTS},
                np.array(o.position[:2]),
                np.array(o.box, float),
            )
            for o in scene_of(solids).objects
            if o.solid != blind_to
        ],
    )


CUBE, BALL, CAN = (
    thing("small red metal cube", -2, 0),
    thing("large blue rubber sphere", 0, 1),
    thing("small green rubber cylinder", 2, -1),
)
SOURCE = [CUBE, BALL, CAN]
REMOVE = Edit("remove", Chain((("red",),)))
CHANGE = Edit("change", Chain((("red",),)), ("cyan",))
ADD = Edit("add", Chain((("blue",),)), ("small", "yellow", "metal", "cube"), "front")
NEW, CYAN = "small yellow metal cube", thing("small cyan metal cube", -2, 0)


@pytest.mark.parametrize(
    ("edit", "output", "made", "kept", "reason"),
    [
        (REMOVE, [BALL, CAN], True, True, ""),
        (REMOVE, SOURCE, False, True, "did not remove: the small red metal cube"),
        (REMOVE, [CUBE, BALL], False, False, "removed the wrong object: the small green rubber cylinder"),
        (REMOVE, [], False, False, "lost the scene"),
        (REMOVE, [BALL], True, False, "removed another object: the small green rubber cylinder"),
        (REMOVE, [CYAN, BALL, CAN], False, True, "did not remove: the small red metal cube"),
        (REMOVE, [thing("small red metal cube", -2, -2), BALL, CAN], False, False, "moved instead of removing"),
        (REMOVE, [BALL, thing("small green rubber cylinder", 2.3, -1)], True, True, ""),
        (REMOVE, [BALL, thing("small green rubber cylinder", 2, -2)], True, False, "moved another object"),
        (CHANGE, [CYAN, BALL, CAN], True, True, ""),
        (CHANGE, SOURCE, False, True, "did not change"),
        (
            CHANGE,
            [CUBE, BALL, thing("small cyan rubber cylinder", 2, -1)],
            False,
            False,
            "changed the wrong object: the small green",
        ),
        (
            CHANGE,
            [thing("small gray metal cube", -2, 0), BALL, CAN],
            False,
            True,
            "changed to the wrong value: gray, not cyan",
        ),
        (
            CHANGE,
            [thing("small cyan rubber cube", -2, 0), BALL, CAN],
            False,
            True,
            "changed a second attribute: the material",
        ),
        (
            CHANGE,
            [thing("small cyan metal cube", -2, -2), BALL, CAN],
            False,
            False,
            "moved or removed instead of changing",
        ),
        (CHANGE, [CYAN, BALL, CAN, thing(NEW, 0, -2)], True, False, "added an extra object: a small yellow metal cube"),
        (ADD, [*SOURCE, thing(NEW, 0, -2)], True, True, ""),
        (ADD, [*SOURCE, thing(NEW, -3, -1.5)], True, True, ""),
        (ADD, SOURCE, False, True, "did not add"),
        (ADD, [*SOURCE, thing(NEW, 2, 2)], False, True, "added on the wrong side: not in front of the large blue"),
        (ADD, [*SOURCE, thing("small yellow rubber cube", 0, -2)], False, True, "added the wrong object"),
        (ADD, [*SOURCE, thing(NEW, 0, 0.3)], False, True, "added where there is no room"),
        (ADD, [CUBE, BALL, thing(NEW, 2, -1)], False, False, "did not add"),
        (ADD, [*SOURCE, thing(NEW, 0, -2), thing(NEW, -2, -2)], True, False, "added an extra object"),
    ],
)
def test_each_kind_of_output_gets_its_verdict(edit, output, made, kept, reason):
    verdict = judge(scene_of(SOURCE), edit.program(), reading(SOURCE), reading(output))
    assert (verdict.edit_made, verdict.rest_kept) == (made, kept)
    assert verdict.reason.startswith(reason) and bool(verdict.reason) != verdict.success


@pytest.mark.parametrize(("floor", "kept"), [(128, True), (160, False)])
def test_the_background_may_shift_a_little(floor, kept):
    assert judge(scene_of(SOURCE), REMOVE.program(), reading(SOURCE), reading([BALL, CAN], floor)).rest_kept == kept


@pytest.mark.parametrize(("paint", "kept"), [((20, 20, 20), False), ((160, 90, 90), False), ((95, 95, 95), True)])
def test_a_removal_may_leave_a_shadow_but_no_patch(paint, kept):
    scene, output = scene_of(SOURCE), reading([BALL, CAN])
    left, top, right, bottom = scene.objects[0].box
    output.pixels[top:bottom, left:right] = paint
    assert judge(scene, REMOVE.program(), reading(SOURCE), output).reason == (
        "" if kept else "left a mark on the floor"
    )


def test_an_object_that_the_inspector_cannot_see_is_judged_by_its_pixels():
    def success(output, blind_to):
        readings = reading(SOURCE, blind_to=blind_to), reading(output, blind_to=blind_to)
        return judge(scene_of(SOURCE), REMOVE.program(), *readings).success

    assert success([BALL, CAN], blind_to=CAN) and success([BALL, CAN], blind_to=CUBE)
    assert not success([BALL], blind_to=CAN) and not success(SOURCE, blind_to=CUBE)


def test_the_shipped_inspector_accepts_a_target_for_its_own_instruction_only(split):
    inspector = Inspector()
    for instruction in split.instructions:
        scene = split.scenes[instruction.source]
        family = [name for name in split.scene_ids if name.startswith(scene.id)]
        readings = {name: inspector.read(split.image(name), scene.camera) for name in family}
        accepted = [
            name for name in family if judge(scene, instruction.program, readings[scene.id], readings[name]).success
        ]
        assert accepted == [instruction.target]


def test_the_shipped_inspector_reads_official_images(clevr):
    inspector, right = Inspector(), []
    for scene in read_scenes(clevr / "scenes.json")[:20]:
        image = Image.open(clevr / "images" / scene.image_filename).convert("RGB")
        sightings = inspector.read(image, fit_camera(scene)).sightings
        for true in scene.objects:
            nearest = min(sightings, key=lambda seen: np.linalg.norm(seen.ground - true.position[:2]))
            right.append(nearest.values == tuple(true.attributes.values()))
    assert np.mean(right) >= 0.95


def test_the_published_error_rates_are_of_the_shipped_weights():
    assert json.loads(SHIPPED.with_name("error_rates.json").read_text())["weights_sha256"] == sha256(SHIPPED)
    assert SHIPPED.stat().st_size < 8e6
