"""The verdict's logic, on perfect readings of flat pictures."""

from functools import partial

import numpy as np
import pytest
from conftest import DOMAIN
from PIL import Image, ImageFilter

from cimnli.datasets.camera import CLEVR_DIRECTIONS
from cimnli.datasets.outcome import Constraint, Outcome, Placed
from cimnli.datasets.scenes import Setup
from cimnli.generation import rig
from cimnli.generation.layout import standing
from cimnli.generation.planning import annotated_scene
from cimnli.generation.raycast import cast_mask
from cimnli.judge.alignment import Alignment
from cimnli.judge.comparison import compare
from cimnli.judge.faults import Failure, FaultKind
from cimnli.judge.inspector import Sighting
from cimnli.judge.reading import Reading
from cimnli.judge.registration import WHOLE
from cimnli.judge.sources import Source
from cimnli.judge.tone import Tone

SETUP = Setup(camera=rig.CAMERA, lights={}, seed=0)
scene_of = partial(annotated_scene, DOMAIN, "scene", SETUP, size=(320, 240))


def thing(name, right, behind):
    x, y, _ = right * np.array(CLEVR_DIRECTIONS["right"]) + behind * np.array(CLEVR_DIRECTIONS["behind"])
    return standing(DOMAIN, 0, dict(zip(DOMAIN.attributes, name.split(), strict=True)), x, y, 0)


def picture(solids):
    colours = np.array([(120,) * 3, *(solid.look.rgb for solid in solids)], np.uint8)
    return Image.fromarray(colours[cast_mask(solids, rig.CAMERA, (320, 240))])


def sightings(solids, blind_to):
    things = [thing for thing in scene_of(solids).objects if thing.solid != blind_to]
    chances = [
        {concept: float(concept in thing.attributes.values()) for concept in DOMAIN.concepts} for thing in things
    ]
    return [
        Sighting(t.attributes, c, np.array(t.position[:2]), np.array(t.box, float))
        for c, t in zip(chances, things, strict=True)
    ]


def judge(outcome, output, blind_to=None, marked=None, smeared=None):
    """`marked` is the box in which the artifact detector finds something, and `smeared` one that is blurred."""
    mask = Image.fromarray(cast_mask(SOURCE, rig.CAMERA, (320, 240)).astype(np.uint8))
    artifacts = np.full((60, 80), -10, np.float32)
    if marked:
        left, top, right, bottom = np.array(marked) // 4
        artifacts[top:bottom, left:right] = 10
    image = picture(output)
    if smeared:
        image.paste(image.filter(ImageFilter.GaussianBlur(3)).crop(smeared), smeared)
    seen = sightings(output, blind_to), sightings(SOURCE, blind_to)
    reading = Reading(image, Alignment(WHOLE, 4 / 3, 4 / 3), Tone(0, 0, 0, 0, 1), *seen, artifacts)
    return compare(DOMAIN, outcome, Source(scene_of(SOURCE), picture(SOURCE), mask), reading)


CUBE, BALL, CAN = (
    thing("small red metal cube", -2, 0),
    thing("large blue rubber sphere", 0, 1),
    thing("small green rubber cylinder", 2, -1),
)
SOURCE = [CUBE, BALL, CAN]
REMOVE = Outcome(gone=(0,))
CHANGE = Outcome(changed={0: {"color": "cyan"}})
ADD = Outcome(placed=(Placed(thing("small yellow metal cube", 0, 0).attributes, (Constraint("front", 1),)),))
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
        (ADD, [CUBE, BALL, thing(NEW, 2, -1)], False, False, "changed another object"),
        (ADD, [*SOURCE, thing(NEW, 0, -2), thing(NEW, -2, -2)], True, False, "added an extra object"),
    ],
)
def test_each_kind_of_output_gets_its_verdict(edit, output, made, kept, reason):
    verdict = judge(edit, output)
    assert (verdict.edit_made, verdict.rest_kept) == (made, kept)
    assert verdict.reason.startswith(reason) and bool(verdict.reason) != verdict.success
    assert (verdict.score == 1) == verdict.success and (verdict.score == 0 or output != SOURCE)


@pytest.mark.parametrize(
    ("edit", "output", "marked", "failure", "main"),
    [
        (ADD, SOURCE, None, Failure.NOTHING, FaultKind.NOT_ADDED),
        (REMOVE, [CYAN, BALL, CAN], None, Failure.WRONG_EDIT, FaultKind.NOT_REMOVED),
        (REMOVE, [CUBE, BALL], None, Failure.WRONG_OBJECT, FaultKind.REMOVED_WRONG_OBJECT),
        (CHANGE, [*SOURCE, thing(NEW, 0, -2)], (8, 8, 40, 40), Failure.WRONG_OBJECT, FaultKind.EXTRA_OBJECT),
        (CHANGE, SOURCE, (8, 8, 40, 40), Failure.DAMAGED, FaultKind.MARKED_FLOOR),
        (ADD, [CUBE, BALL, thing(NEW, 2, 2)], None, Failure.WRONG_EDIT, FaultKind.WRONG_SIDE),
        (REMOVE, [BALL, CAN], scene_of(SOURCE).objects[0].box, Failure.BADLY_DRAWN, FaultKind.LEFT_TRACE),
        (REMOVE, [BALL], None, Failure.DAMAGED, FaultKind.REMOVED_OTHER),
        (REMOVE, [], None, Failure.DAMAGED, FaultKind.LOST_SCENE),
    ],
)
def test_a_failure_is_of_one_sort_and_its_first_fault_explains_it(edit, output, marked, failure, main):
    verdict = judge(edit, output, marked=marked)
    assert (verdict.failure, verdict.faults[0].kind) == (failure, main)
    assert verdict.reason == verdict.faults[0].sentence


@pytest.mark.parametrize(
    ("edit", "output", "marked", "kind", "objects"),
    [
        (REMOVE, [BALL, CAN], scene_of(SOURCE).objects[0].box, FaultKind.LEFT_TRACE, (0,)),
        (CHANGE, [CYAN, BALL, CAN], scene_of(SOURCE).objects[0].box, FaultKind.BADLY_DRAWN, (0,)),
        (REMOVE, [BALL, CAN], scene_of(SOURCE).objects[1].box, FaultKind.MARKED_OTHER, (1,)),
        (REMOVE, [BALL, CAN], (10, 200, 80, 220), FaultKind.MARKED_FLOOR, ()),
    ],
)
def test_a_mark_is_held_against_what_it_lies_on(edit, output, marked, kind, objects):
    verdict = judge(edit, output, marked=marked)
    assert (verdict.faults[0].kind, verdict.faults[0].objects) == (kind, objects)
    assert verdict.edit_made != verdict.rest_kept == (objects == (0,)) and 0 < verdict.score < 1


def test_one_smeared_object_is_named():
    around_the_can = np.add(scene_of(SOURCE).objects[2].box, [-8, -8, 8, 8]).tolist()
    [fault] = judge(ADD, [*SOURCE, thing(NEW, -3, -1.5)], smeared=around_the_can).faults
    assert (fault.kind, fault.objects) == (FaultKind.SMEARED_OTHER, (2,))


def test_the_score_falls_with_each_further_fault():
    moved = thing("small green rubber cylinder", 2, -2)
    outputs = [[CYAN, BALL, CAN], [CYAN, BALL, moved], [CYAN, BALL, moved, thing(NEW, 0, -2)], []]
    scores = [judge(CHANGE, output).score for output in outputs]
    assert 1 == scores[0] > scores[1] > scores[2] > scores[3] == 0


def test_an_object_that_the_inspector_cannot_see_is_judged_by_its_pixels():
    assert judge(REMOVE, [BALL, CAN], blind_to=CAN).success and judge(REMOVE, [BALL, CAN], blind_to=CUBE).success
    assert not judge(REMOVE, [BALL], blind_to=CAN).success and not judge(REMOVE, SOURCE, blind_to=CUBE).success
