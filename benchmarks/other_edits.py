"""Scenes to render in place of an instruction's target: wrong edits, and a right add that stands elsewhere."""

import math
from random import Random

from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.operations import Add, Change, Remove, edit_of
from cimnli.datasets.scenes import offset_along
from cimnli.generation import layout
from cimnli.generation.planning import annotated_scene

VALID = "added elsewhere"


def with_values(domain, solid, values):
    return layout.standing(domain, solid.id, solid.attributes | values, *solid.position[:2], solid.rotation)


def with_another(domain, solid, attribute, rng, avoid=()):
    if attribute not in solid.attributes:
        return None
    others = [value for value in domain.alternatives(solid.attributes[attribute]) if value not in avoid]
    value = rng.choice(others or [None])
    return value and with_values(domain, solid, {attribute: value})


def _alternatives(domain, solid):
    return [other for value in solid.attributes.values() for other in domain.alternatives(value)]


def attempt(floor, kind, edit, subject, before, after, rng):
    """One random arrangement of this kind, as solids by id, or None. `after` is the true target's."""
    domain = floor.domain
    other = rng.choice([solid for solid in before.values() if solid.id != subject.id])
    edited = after[max(after)] if isinstance(edit, Add) else after.get(subject.id)
    match kind, edit:
        case "wrong object", Remove():
            return {key: solid for key, solid in before.items() if key != other.id}
        case "wrong object", Change() if edit.value in _alternatives(domain, other):
            return before | {other.id: with_values(domain, other, {edit.attribute: edit.value})}
        case "wrong value", Add():
            new = with_another(domain, edited, rng.choice(list(domain.attributes)), rng)
        case "wrong value", Change():
            new = with_another(domain, edited, edit.attribute, rng, subject.attributes.values())
        case "second attribute changed", Change():
            new = with_another(domain, edited, rng.choice([a for a in domain.attributes if a != edit.attribute]), rng)
        case "another object changed", _:
            new = with_another(domain, other, rng.choice(list(domain.attributes)), rng)
        case "another object moved", _:  # by one to three widths of a small object
            angle, distance = rng.uniform(0, 2 * math.pi), rng.uniform(0.7, 2.1)
            x, y = other.position[0] + distance * math.cos(angle), other.position[1] + distance * math.sin(angle)
            new = layout.standing(domain, other.id, other.attributes, x, y, other.rotation)
        case _, Add() if kind in ("wrong side", VALID):
            new = floor.sample_spot(edited.id, edited.attributes, rng)
            offset = offset_along(floor.directions[edit.relation], subject, new) * (1 if kind == VALID else -1)
            if offset < 0.3 or math.dist(new.position, edited.position) < 1:
                return None
        case _:
            return None
    return new and after | {new.id: new}


def other_edits(split, instructions):
    """(kind, instruction, scene) for each kind that an instruction allows. All objects stay apart and in view."""
    kinds = ["wrong object", "wrong value", "wrong side", "second attribute changed", VALID]
    for index, instruction in enumerate(instructions):
        rng = Random(instruction.id)
        edit = edit_of(instruction.program, split.domain)
        source, target = split.scenes[instruction.source], split.scenes[instruction.target]
        floor = layout.Floor(split.domain, source.setup)
        before, after = ({thing.id: thing.solid for thing in scene.objects} for scene in (source, target))
        subject = source.objects[execute(instruction.program, Facts.of(source), split.domain)[-1]].solid
        for kind in [*kinds, ["another object changed", "another object moved"][index % 2]]:
            for _ in range(100):
                solids = list((attempt(floor, kind, edit, subject, before, after, rng) or {}).values())
                apart = all(layout.apart(a, b, len(solids)) for i, a in enumerate(solids) for b in solids[:i])
                if solids and apart and floor.in_view(solids):
                    name = f"{instruction.id}-{kind.replace(' ', '-')}"
                    yield kind, instruction, annotated_scene(split.domain, name, source, solids, source.image_size)
                    break
