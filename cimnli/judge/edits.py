"""Whether the inspector sees each thing that an Outcome demands. How well it is drawn is another question."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cimnli.datasets.domain import Domain
from cimnli.datasets.outcome import Outcome, Placed
from cimnli.judge.faults import Fault, FaultKind
from cimnli.judge.inspector import Sighting
from cimnli.judge.pairing import Pairing, spelled

# Lengths are in the world's units, where a small object is 0.7 wide.
MIN_OFFSET = 0.1  # of a placed object in the relation's direction: CLEVR's 0.2, less the error of measuring
MAX_OVERLAP = 0.2  # of a placed object's footprint with another's

# How far an edit has come, from 0 to 1, when it has each fault. It is the verdict's score if nothing else is wrong.
BEGUN = 0.1  # something happened to the right object
_MOVED_NOT_REMOVED = 0.2
_WRONG_VALUE = 0.3
_MISPLACED = 0.4
_SECOND_ATTRIBUTE = 0.5
_RIGHT_VALUES = 0.5  # beside BEGUN, times the share of a new object's attributes that are right


@dataclass(frozen=True)
class Demand:
    """One thing that an Outcome demands, as the output shows it."""

    name: str  # of its object
    subject: int | None  # the source's object that was to go or to change
    drawn: Sighting | None  # the changed or placed object in the output
    fault: Fault | None = None
    progress: float = 1
    same_shading: bool = False  # whether the object's body and surface stay, so that only its colour differs


def check_demands(domain: Domain, outcome: Outcome, pairing: Pairing) -> list[Demand]:
    unclaimed = list(pairing.extras)
    placed = []
    for wanted in outcome.placed:
        placed.append(_placed(domain, wanted, outcome, unclaimed, pairing))
        unclaimed = [extra for extra in unclaimed if extra is not placed[-1].drawn]
    vacated = [_vacated(index, unclaimed, pairing) for index in outcome.vacated]
    changed = [_changed(domain, index, values, pairing) for index, values in outcome.changed.items()]
    return [*vacated, *changed, *placed]


def _vacated(index: int, unclaimed: Sequence[Sighting], pairing: Pairing) -> Demand:
    name = pairing.name(index)
    if pairing.present(index):
        progress = BEGUN if pairing.altered(index) else 0
        return Demand(name, index, pairing.now.get(index), Fault(FaultKind.NOT_REMOVED, (index,), name), progress)
    if any(extra.attributes == pairing.things[index].attributes for extra in unclaimed):
        return Demand(name, index, None, Fault(FaultKind.MOVED_NOT_REMOVED, (index,), name), _MOVED_NOT_REMOVED)
    return Demand(name, index, None)


def _changed(domain: Domain, index: int, values: Mapping[str, str], pairing: Pairing) -> Demand:
    seen = pairing.now.get(index)
    name = pairing.name(index)

    def failed(kind: FaultKind, detail: str, progress: float) -> Demand:
        return Demand(name, index, seen, Fault(kind, (index,), detail), progress)

    if seen is None:
        if pairing.present(index):
            return failed(FaultKind.NOT_CHANGED, name, 0)
        return failed(FaultKind.GONE_NOT_CHANGED, name, BEGUN)
    altered = pairing.altered(index)
    for attribute, value in values.items():
        found = seen.attributes[attribute]
        # If a wrong value was read in the source already, only changed pixels show that anything happened.
        misread = pairing.read_before(index, attribute) and pairing.untouched(index)
        if found == pairing.things[index].attributes[attribute] or misread:
            return failed(FaultKind.NOT_CHANGED, name, BEGUN if set(altered) - {attribute} else 0)
        if found != value:
            return failed(FaultKind.WRONG_VALUE, f"{found}, not {value}", _WRONG_VALUE)
    if others := [attribute for attribute in altered if attribute not in values]:
        return failed(FaultKind.SECOND_ATTRIBUTE, f"the {others[0]} of {name}", _SECOND_ATTRIBUTE)
    old = pairing.things[index].look
    new = domain.look({**pairing.things[index].attributes, **values})
    same_shading = (old.scale, old.parts, old.reflective) == (new.scale, new.parts, new.reflective)
    return Demand(name, index, seen, same_shading=same_shading)


def _placed(
    domain: Domain, wanted: Placed, outcome: Outcome, unclaimed: Sequence[Sighting], pairing: Pairing
) -> Demand:
    """The placed object is the new one most like that which was asked for."""
    name = f"the {spelled(wanted.attributes)}"
    if not unclaimed:
        return Demand(name, None, None, Fault(FaultKind.NOT_ADDED, (), name), 0)
    seen = max(unclaimed, key=lambda extra: math.prod(extra.chances[value] for value in wanted.attributes.values()))

    misplaced = _misplaced(domain, wanted, outcome, seen, pairing)
    if seen.attributes != wanted.attributes:
        right = len(seen.attributes.items() & wanted.attributes.items()) / len(wanted.attributes)
        progress = (BEGUN + _RIGHT_VALUES * right) / (2 if misplaced else 1)
        return Demand(
            name, None, seen, Fault(FaultKind.ADDED_WRONG_OBJECT, (), f"a {spelled(seen.attributes)}"), progress
        )
    return Demand(name, None, seen, misplaced, _MISPLACED if misplaced else 1)


def _misplaced(domain: Domain, wanted: Placed, outcome: Outcome, seen: Sighting, pairing: Pairing) -> Fault | None:
    places = [np.array(thing.position[:2]) for thing in pairing.things]
    for relation, anchor in wanted.constraints:
        if (seen.ground - places[anchor]) @ pairing.source.scene.directions[relation][:2] < MIN_OFFSET:
            where = f"{domain.relations[relation].words[0]} {pairing.name(anchor)}"
            return Fault(FaultKind.WRONG_SIDE, (anchor,), f"not {where}")
    radius = domain.look(wanted.attributes).scale
    for index, (thing, place) in enumerate(zip(pairing.things, places, strict=True)):
        if index not in outcome.vacated and math.dist(seen.ground, place) < radius + thing.look.scale - MAX_OVERLAP:
            return Fault(FaultKind.NO_ROOM, (index,), f"in {pairing.name(index)}")
    return None
