import hashlib
import math
import re
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from conftest import DOMAIN
from hypothesis import given
from hypothesis import strategies as st

from cimnli.datasets.camera import Camera
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.operations import edit_of
from cimnli.generation import layout, planning
from cimnli.generation.audit import rules
from cimnli.generation.planning import sample_family
from cimnli.generation.raycast import cast_mask
from cimnli.generation.rig import CAMERA
from cimnli.generation.streams import Streams

SIZE = (320, 240)
streams = st.builds(Streams, st.integers(0, 10**6), st.just("test"), st.integers(0, 10**5))


@pytest.fixture(scope="module")
def families():
    return [sample_family(DOMAIN, Streams(0, "val", index), (5, 8), SIZE, questions=True) for index in range(48)]


@given(streams, st.sampled_from([(3, 3), (3, 8), (3, 8), (12, 14)]))
def test_every_family_keeps_the_rules(streams, objects):
    family = sample_family(DOMAIN, streams, objects, SIZE, questions=True)
    source, *targets = family.scenes
    facts = Facts.of(source)
    assert objects[0] <= len(source.objects) <= objects[1]
    assert [i.operation for i in family.instructions] in (["add", "remove", "change"], ["change", "remove", "change"])
    assert len({rules.arrangement(scene) for scene in family.scenes}) == 4
    assert len({question.program for question in family.questions}) == 20
    for scene in family.scenes:
        assert list(rules.scene_faults(DOMAIN, scene, imported=False)) == []
        for a, b in combinations(scene.objects, 2):
            assert math.dist(a.position[:2], b.position[:2]) >= a.position[2] + b.position[2] + 0.1
    for instruction, target in zip(family.instructions, targets, strict=True):
        assert list(rules.instruction_faults(DOMAIN, instruction, source, target)) == []
        subject = source.objects[execute(instruction.program, facts)[-1]]
        has_twin = len(facts.matching(tuple(subject.attributes.values()))) > 1
        assert (instruction.direct_text is None) == has_twin


def test_one_seed_gives_these_records():
    """If this fails on purpose, raise planning.GENERATOR, so that no old folder is grown with new records."""
    made = [sample_family(DOMAIN, Streams(0, "test", index), (3, 8), SIZE, questions=True) for index in range(6)]
    text = "".join(
        r.model_dump_json(exclude={"difference", "turn"})
        for f in made
        for r in (*f.scenes, *f.instructions, *f.questions)
    )
    assert (planning.GENERATOR, hashlib.sha256(text.encode()).hexdigest()[:16]) == (1, "cfc6eec3ea9aba34")


def test_new_wording_and_questions_change_no_scene(monkeypatch):
    before = sample_family(DOMAIN, Streams(1, "train", 5), (3, 8), SIZE)
    monkeypatch.setattr(planning, "word_edit", lambda edit, domain, rng: str([rng.random() for _ in range(9)]))
    after = sample_family(DOMAIN, Streams(1, "train", 5), (3, 8), SIZE, questions=True)
    assert after.scenes == before.scenes
    assert [i.program for i in after.instructions] == [i.program for i in before.instructions]


@given(streams, st.sampled_from([(64, 48), (64, 64), (96, 64), (480, 320)]))
def test_the_size_changes_only_pixels(streams, size):
    usual, other = (sample_family(DOMAIN, streams, (3, 8), each) for each in (SIZE, size))
    assert other.instructions == usual.instructions
    for a, b in zip(usual.scenes, other.scenes, strict=True):
        assert [(o.solid, o.visible_pixels) for o in a.objects] == [(o.solid, o.visible_pixels) for o in b.objects]
        assert all(0 <= o.box[0] < o.box[2] <= size[0] and 0 <= o.box[1] < o.box[3] <= size[1] for o in b.objects)


def test_hops_attributes_and_answers_are_even(families):
    removes, changes = ([edit_of(family.instructions[k].program, DOMAIN) for family in families] for k in (1, 2))
    assert Counter(edit.hops for edit in removes) == dict.fromkeys(range(4), 12)
    assert Counter(edit.hops for edit in changes) == dict.fromkeys(range(4), 12)
    attributes = Counter(family.instructions[2].program[-1].function for family in families)
    assert len(attributes) == 4 and all(11 <= count <= 13 for count in attributes.values())
    answers = Counter(q.answer for family in families for q in family.questions if q.program[-1].function == "exist")
    assert answers == {"yes": 144, "no": 144}


def test_wording_is_varied_and_well_formed(families):
    texts = [text for family in families for i in family.instructions for text in (i.text, i.direct_text) if text]
    for expected in (
        "^Remove the ",
        "^There is an? ",
        "[Dd]elete ",
        "[Pp]ut a ",
        "make it ",
        " into a ",
        " block",
        " shiny",
    ):
        assert any(re.search(expected, text) for text in texts), expected
    for text in texts + [question.text for family in families for question in family.questions]:
        assert re.fullmatch(r"[A-Z][A-Za-z ,;.]+[.?]", text), text
        assert not re.search(
            r"\ba [aeiou]|\ban [^aeiou]|  |\. [a-z]|the \w+ of it\b(?<!left of it)(?<!right of it)(?<!side of it)", text
        ), text


def test_a_sphere_covers_the_disc_that_geometry_gives():
    ball = layout.standing(
        DOMAIN, 0, {"size": "large", "color": "red", "material": "metal", "shape": "sphere"}, 0, 0, 0
    )
    eye = (CAMERA[0], CAMERA[1], 0.7)  # level with its centre, which then lies nearly on the view axis
    camera, distance = Camera(eye, SIZE), math.hypot(*CAMERA[:2])
    radius = camera.focal * 0.7 / math.sqrt(distance**2 - 0.7**2)
    assert np.count_nonzero(cast_mask([ball], eye, SIZE)) == pytest.approx(math.pi * radius**2, rel=0.015)


def test_ground_points_undo_the_projection():
    camera = Camera(CAMERA, SIZE)
    column, row, _ = camera.project((2.0, -1.5, 0.0))
    assert camera.ground_points(np.array([column]), np.array([row]))[0] == pytest.approx([2.0, -1.5])
