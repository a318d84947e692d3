"""Whether the inspector sees the edit that was asked for. How well it is drawn is another question."""

import math
from dataclasses import dataclass

import numpy as np

from cimnli.datasets.programs import Edit
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, ATTRIBUTES, RELATIONS, look_of
from cimnli.judge.faults import Fault, FaultKind
from cimnli.judge.inspector import Sighting
from cimnli.judge.pairing import Pairing

# Lengths are in the world's units, where a small object is 0.7 wide.
MIN_OFFSET = 0.1  # of an added object in the relation's direction: CLEVR's 0.2, less the error of measuring
MAX_OVERLAP = 0.2  # of an added object's footprint with another's


@dataclass(frozen=True)
class Attempt:
    subject: int | None  # the source's object that was to be removed or changed
    drawn: Sighting | None  # the changed or added object in the output
    fault: Fault | None
    progress: float  # 1 if the edit was made, and 0 if it was not begun


def find_attempt(edit: Edit, selected: int, pairing: Pairing) -> Attempt:
    """`selected` is the object that the instruction's chain ends in."""
    if edit.placement:
        return _add(edit, selected, pairing)
    return _remove(selected, pairing) if edit.operation == "remove" else _change(selected, edit.values[0], pairing)


def _remove(index: int, pairing: Pairing) -> Attempt:
    def failed(kind: FaultKind, progress: float) -> Attempt:
        return Attempt(index, pairing.now.get(index), Fault(kind, (index,), pairing.name(index)), progress)

    if pairing.present(index):
        return failed(FaultKind.NOT_REMOVED, 0.1 if pairing.altered(index) else 0)
    return (
        failed(FaultKind.MOVED_NOT_REMOVED, 0.2) if pairing.stands_elsewhere(index) else Attempt(index, None, None, 1)
    )


def _change(index: int, value: str, pairing: Pairing) -> Attempt:
    attribute = ATTRIBUTE_OF[value]
    seen = pairing.now.get(index)
    name = pairing.name(index)

    def failed(kind: FaultKind, detail: str, progress: float) -> Attempt:
        return Attempt(index, seen, Fault(kind, (index,), detail), progress)

    if seen is None:
        if pairing.present(index):
            return failed(FaultKind.NOT_CHANGED, name, 0)
        return failed(FaultKind.GONE_NOT_CHANGED, name, 0.1)
    found = dict(zip(ATTRIBUTES, seen.values, strict=True))[attribute]
    others = [other for other in pairing.altered(index) if other != attribute]
    # If a wrong value was read in the source already, only changed pixels show that anything happened.
    misread = index in pairing.before and found in pairing.before[index].values and pairing.untouched(index)
    if found == pairing.things[index].attributes[attribute] or misread:
        return failed(FaultKind.NOT_CHANGED, name, 0.1 if others else 0)
    if found != value:
        return failed(FaultKind.WRONG_VALUE, f"{found}, not {value}", 0.3)
    if others:
        return failed(FaultKind.SECOND_ATTRIBUTE, f"the {others[0]} of {name}", 0.5)
    return Attempt(index, seen, None, 1)


def _add(edit: Edit, reference: int, pairing: Pairing) -> Attempt:
    """The added object is the new one most like that which was asked for."""
    added = max(pairing.extras, key=lambda seen: math.prod(seen.chances[value] for value in edit.values), default=None)
    if added is None:
        return Attempt(None, None, Fault(FaultKind.NOT_ADDED, (), f"the {' '.join(edit.values)}"), 0)

    misplaced = _misplaced(edit, reference, added, pairing)
    if added.values != edit.values:
        right = np.mean([found == wanted for found, wanted in zip(added.values, edit.values, strict=True)])
        fault = Fault(FaultKind.ADDED_WRONG_OBJECT, (), f"a {' '.join(added.values)}")
        return Attempt(None, added, fault, (0.1 + 0.5 * float(right)) * (0.5 if misplaced else 1))
    return Attempt(None, added, misplaced, 0.4 if misplaced else 1)


def _misplaced(edit: Edit, reference: int, added: Sighting, pairing: Pairing) -> Fault | None:
    places = [np.array(thing.position[:2]) for thing in pairing.things]
    relation = RELATIONS[str(edit.placement)]
    if (added.ground - places[reference]) @ relation.direction[:2] < MIN_OFFSET:
        return Fault(FaultKind.WRONG_SIDE, (reference,), f"not {relation.words[0]} {pairing.name(reference)}")
    radius = look_of(dict(zip(ATTRIBUTES, edit.values, strict=True))).scale
    for index, (thing, place) in enumerate(zip(pairing.things, places, strict=True)):
        if math.dist(added.ground, place) < radius + thing.look.scale - MAX_OVERLAP:
            return Fault(FaultKind.NO_ROOM, (index,), f"in {pairing.name(index)}")
    return None
