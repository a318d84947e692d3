"""Whether an output is the edit that was asked for, and if not, why. It needs no target image."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.programs import Edit, Program
from cimnli.datasets.scenes import Scene, SceneObject
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, ATTRIBUTES, RELATIONS, look_of
from cimnli.eval.inspector.background import background_kept, box_change, floor_marked
from cimnli.eval.inspector.network import Reading, Sighting
from cimnli.learning.framing import framed_boxes

# Lengths are in the world's units, where a small object is 0.7 wide.
MAX_DRIFT = 0.5  # of an object that keeps its place
MIN_OFFSET = 0.1  # of an added object in the relation's direction: CLEVR's 0.2, less the error of measuring
MAX_OVERLAP = 0.2  # of an added object's footprint with another's
PLAUSIBLE = 0.1  # the chance from which a value that should not have changed counts as unchanged
UNTOUCHED = 8  # levels of 255: a box that differs from the source by less holds what it held


@dataclass(frozen=True)
class Verdict:
    edit_made: bool
    rest_kept: bool
    reason: str  # "kind: detail", and empty for a success

    @property
    def success(self) -> bool:
        return self.edit_made and self.rest_kept


def judge(scene: Scene, program: Program, source: Reading, output: Reading) -> Verdict:
    """`source` is the reading of the scene's own image. What is misread there is not held against the output."""
    edit, subject = Edit.of(program), execute(program, Facts.of(scene))[-1]
    case = _Case(scene, source, output)
    if edit.placement:
        edited = case.take_added(edit.values)
        fault = case.add_fault(edit, subject, edited)
    else:
        edited = case.now.get(subject)
        fault = case.remove_fault(subject) if edit.operation == "remove" else case.change_fault(subject, edit.values[0])
    damage = list(case.damage(None if edit.placement else subject, edited))
    reasons = [fault, *damage] if fault else damage
    if fault and fault.startswith("did not") and damage:  # the edit went astray: say where to
        kind, _, detail = damage[0].partition(" another object: ")
        if kind == f"{edit.operation}d":
            reasons = [f"{kind} the wrong object: {detail}"]
    return Verdict(fault is None, not damage, reasons[0] if reasons else "")


class _Case:
    """An output's sightings, paired with the source scene's objects."""

    def __init__(self, scene: Scene, source: Reading, output: Reading) -> None:
        self.things, self.source, self.output = scene.objects, source, output
        self.boxes = framed_boxes([thing.box for thing in scene.objects], scene.image_size).astype(float)
        self.before, phantoms = _pair(self.things, source.sightings)
        self.now, extras = _pair(self.things, output.sightings)
        # An object that the inspector misplaces or imagines in the source, it misplaces or imagines here too.
        self.extras = [e for e in extras if not any(_near(e, p) and self._untouched(e.box) for p in phantoms)]

    def remove_fault(self, index: int) -> str | None:
        if index in self.now or self._unseen_but_there(index):
            return f"did not remove: {self._name(index)}"
        if 2 * len(self.now) < len(self.things) - 1:  # a blank image has not removed anything in particular
            return "lost the scene: most of its objects are gone"
        return f"moved instead of removing: {self._name(index)}" if self._moved(index) else None

    def change_fault(self, index: int, value: str) -> str | None:
        attribute, seen = ATTRIBUTE_OF[value], self.now.get(index)
        if seen is None:
            kind = "did not change" if self._unseen_but_there(index) else "moved or removed instead of changing"
            return f"{kind}: {self._name(index)}"
        found = dict(zip(ATTRIBUTES, seen.values, strict=True))
        # If it read the new value in the source already, only changed pixels show that anything happened.
        misread = index in self.before and value in self.before[index].values
        if found[attribute] == self.things[index].attributes[attribute] or (
            misread and self._untouched(self.boxes[index], 2)
        ):
            return f"did not change: {self._name(index)}"
        if found[attribute] != value:
            return f"changed to the wrong value: {found[attribute]}, not {value}"
        others = [name for name in self._altered(index) if name != attribute]
        return f"changed a second attribute: the {others[0]} of {self._name(index)}" if others else None

    def take_added(self, values: Sequence[str]) -> Sighting | None:
        """The new object most like the one asked for. It is no longer an extra."""
        added = max(self.extras, key=lambda seen: math.prod(seen.chances[value] for value in values), default=None)
        self.extras = [extra for extra in self.extras if extra is not added]
        return added

    def add_fault(self, edit: Edit, reference: int, added: Sighting | None) -> str | None:
        if added is None:
            return f"did not add: the {' '.join(edit.values)}"
        if added.values != edit.values:
            return f"added the wrong object: a {' '.join(added.values)}"
        # Measured against its neighbours as seen, so that a slight zoom of the whole image cancels.
        places = [self.now[i].ground if i in self.now else np.array(t.position[:2]) for i, t in enumerate(self.things)]
        relation = RELATIONS[str(edit.placement)]
        if (added.ground - places[reference]) @ relation.direction[:2] < MIN_OFFSET:
            return f"added on the wrong side: not {relation.words[0]} {self._name(reference)}"
        radius = look_of(dict(zip(ATTRIBUTES, edit.values, strict=True))).scale
        for index, (thing, place) in enumerate(zip(self.things, places, strict=True)):
            if math.dist(added.ground, place) < radius + thing.look.scale - MAX_OVERLAP:
                return f"added where there is no room: in {self._name(index)}"
        return None

    def damage(self, subject: int | None, edited: Sighting | None) -> Iterator[str]:
        """All that differs from the source besides the edit's own object."""
        objects = [*self.boxes, *(seen.box for seen in self.output.sightings)]
        edit_boxes = [*([] if subject is None else [self.boxes[subject]]), *([edited.box] if edited else [])]
        gone = [i for i in range(len(self.things)) if i not in self.now and not self._unseen_but_there(i)]
        changing = [*edit_boxes, *self.boxes[gone], *(extra.box for extra in self.extras)]
        if not background_kept(self.source, self.output, objects, changing):
            yield "changed the background"
        for index in range(len(self.things)):
            if index != subject and index in gone:
                place = self.things[index].position[:2]
                nudged = any(math.dist(extra.ground, place) <= 3 * MAX_DRIFT for extra in self.extras)
                yield f"{'moved' if nudged or self._moved(index) else 'removed'} another object: {self._name(index)}"
            elif index != subject and index in self.now and self._altered(index):
                yield f"changed another object: {self._name(index)}"
        standing = [seen.box for seen in self.output.sightings]
        standing += [box for i, box in enumerate(self.boxes) if self._unseen_but_there(i)]
        if any(floor_marked(self.source, self.output, objects, standing, box) for box in edit_boxes):
            yield "left a mark on the floor"
        for extra in self.extras:
            yield f"added an extra object: a {' '.join(extra.values)}"

    def _altered(self, index: int) -> list[str]:
        """The attributes that are neither the scene's nor what the inspector read in the source."""
        seen, before = self.now[index], self.before[index].values if index in self.before else ()
        truth: Mapping[str, str] = self.things[index].attributes
        found = zip(ATTRIBUTES, seen.values, strict=True)
        return [name for name, value in found if seen.chances[truth[name]] < PLAUSIBLE and value not in before]

    def _unseen_but_there(self, index: int) -> bool:
        return index not in self.now and self._untouched(
            self.boxes[index], UNTOUCHED if index not in self.before else 3
        )

    def _moved(self, index: int) -> bool:
        return any(extra.values == tuple(self.things[index].attributes.values()) for extra in self.extras)

    def _untouched(self, box: np.ndarray, levels: float = UNTOUCHED) -> bool:
        return box_change(self.source.pixels, self.output.pixels, box) < levels

    def _name(self, index: int) -> str:
        return f"the {' '.join(self.things[index].attributes.values())}"


def _near(a: Sighting, b: Sighting) -> bool:
    return math.dist(a.ground, b.ground) <= MAX_DRIFT


def _pair(things: Sequence[SceneObject], sightings: Sequence[Sighting]) -> tuple[dict[int, Sighting], list[Sighting]]:
    """Each object's sighting within MAX_DRIFT, by its index, and the sightings left over."""
    costs = np.full((len(things), len(sightings)), 1000.0)
    for i, thing in enumerate(things):
        for j, seen in enumerate(sightings):
            if (distance := math.dist(thing.position[:2], seen.ground)) <= MAX_DRIFT:
                costs[i, j] = distance + sum(1 - seen.chances[value] for value in thing.attributes.values())
    pairs = {int(i): int(j) for i, j in zip(*linear_sum_assignment(costs), strict=True) if costs[i, j] < 1000}
    return {i: sightings[j] for i, j in pairs.items()}, [s for j, s in enumerate(sightings) if j not in pairs.values()]
