"""Scenes to render in place of an instruction's target: wrong edits, and a right add that stands elsewhere."""

import math
from random import Random

from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.programs import Edit
from cimnli.datasets.scenes import offset_along
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, ATTRIBUTES
from cimnli.generation import layout
from cimnli.generation.planning import photograph

VALID = "added elsewhere"


def with_value(solid, attribute, rng, avoid=()):
    value = rng.choice(
        [v for v in ATTRIBUTES[attribute].values if v not in (solid.attributes[attribute], *avoid)] or [None]
    )
    return value and layout.standing(
        solid.id, solid.attributes | {attribute: value}, *solid.position[:2], solid.rotation
    )


def attempt(kind, edit, subject, before, after, rng):
    """One random arrangement of this kind, as solids by id, or None. `after` is the true target's."""
    other = rng.choice([solid for solid in before.values() if solid.id != subject.id])
    edited = after[max(after)] if edit.placement else after.get(subject.id)
    named = [ATTRIBUTE_OF[value] for value in edit.values]
    if kind == "wrong object" and edit.operation == "remove":
        return {key: solid for key, solid in before.items() if key != other.id}
    if kind == "wrong object" and edit.operation == "change" and edit.values[0] not in other.attributes.values():
        new = layout.standing(
            other.id, other.attributes | {named[0]: edit.values[0]}, *other.position[:2], other.rotation
        )
        return before | {other.id: new}
    if kind == "wrong value" and edited:
        new = with_value(edited, rng.choice(named), rng, () if edit.placement else subject.attributes.values())
    elif kind == "second attribute changed" and edit.operation == "change":
        new = with_value(edited, rng.choice([name for name in ATTRIBUTES if name not in named]), rng)
    elif kind == "another object changed":
        new = with_value(other, rng.choice(list(ATTRIBUTES)), rng)
    elif kind == "another object moved":  # by one to three widths of a small object
        angle, distance = rng.uniform(0, 2 * math.pi), rng.uniform(0.7, 2.1)
        x, y = other.position[0] + distance * math.cos(angle), other.position[1] + distance * math.sin(angle)
        new = layout.standing(other.id, other.attributes, x, y, other.rotation)
    elif kind in ("wrong side", VALID) and edit.placement:
        new = layout.sample_spot(edited.id, edited.attributes, rng)
        offset = offset_along(edit.placement, subject, new) * (1 if kind == VALID else -1)
        if offset < 0.3 or math.dist(new.position, edited.position) < 1:
            return None
    else:
        return None
    return new and after | {new.id: new}


def other_edits(split, instructions):
    """(kind, instruction, scene) for each kind that an instruction allows. All objects stay apart and in view."""
    kinds = ["wrong object", "wrong value", "wrong side", "second attribute changed", VALID]
    for index, instruction in enumerate(instructions):
        rng = Random(instruction.id)
        source, target = split.scenes[instruction.source], split.scenes[instruction.target]
        before, after = ({thing.id: thing.solid for thing in scene.objects} for scene in (source, target))
        subject = source.objects[execute(instruction.program, Facts.of(source))[-1]].solid
        for kind in [*kinds, ["another object changed", "another object moved"][index % 2]]:
            for _ in range(100):
                solids = list((attempt(kind, Edit.of(instruction.program), subject, before, after, rng) or {}).values())
                apart = all(layout.apart(a, b, len(solids)) for i, a in enumerate(solids) for b in solids[:i])
                if solids and apart and layout.all_visible(solids, source.camera):
                    name = f"{instruction.id}-{kind.replace(' ', '-')}"
                    yield kind, instruction, photograph(name, source, solids, source.image_size)
                    break
