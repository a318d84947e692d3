"""Whether the inspector sees each thing that an Outcome demands. How well it is drawn is another question."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cimnli.datasets.domain import Domain
from cimnli.datasets.outcome import BETWEEN, Outcome, Placed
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
        if wanted.replaces is not None:
            placed.append(_swapped(domain, wanted, wanted.replaces, pairing))
        elif wanted.origin is not None:
            placed += _moved(domain, wanted, wanted.origin, outcome, unclaimed, pairing)
        else:
            placed.append(_placed(domain, wanted, outcome, unclaimed, pairing))
        unclaimed = [extra for extra in unclaimed if extra is not placed[-1].drawn]
    gone = [_vacated(index, unclaimed, pairing) for index in outcome.gone]
    changed = [_changed(domain, index, values, pairing) for index, values in outcome.changed.items()]
    return [*gone, *changed, *placed]


def _swapped(domain: Domain, wanted: Placed, place: int, pairing: Pairing) -> Demand:
    """To the eye, the object in that place has turned into the one that should stand there."""
    values = dict(wanted.attributes.items() - pairing.things[place].attributes.items())
    demand = _changed(domain, place, dict(sorted(values.items())), pairing)
    name = f"the {spelled(wanted.attributes)}"
    fault = Fault(FaultKind.NOT_SWAPPED, (place,), f"{name} is not where {pairing.name(place)} stood")
    return replace(demand, name=name, fault=demand.fault and fault)


def _moved(
    domain: Domain, wanted: Placed, origin: int, outcome: Outcome, unclaimed: Sequence[Sighting], pairing: Pairing
) -> list[Demand]:
    """One demand for the place that it leaves, and one for the place that it goes to."""
    name = pairing.name(origin)

    def fault(kind: FaultKind, detail: str = name) -> Fault:
        return Fault(kind, (origin,), detail)

    if pairing.present(origin):
        copies = [extra for extra in unclaimed if extra.attributes == wanted.attributes]
        if not copies:
            progress = BEGUN if pairing.altered(origin) else 0
            return [Demand(name, origin, pairing.now.get(origin), fault(FaultKind.NOT_MOVED), progress)]
        arrival = _placed(domain, wanted, outcome, copies, pairing)
        stays = Demand(name, origin, pairing.now.get(origin), fault(FaultKind.COPIED_NOT_MOVED), 0)
        return [stays, replace(arrival, fault=None)]
    if not unclaimed:
        return [Demand(name, origin, None, fault(FaultKind.REMOVED_NOT_MOVED), BEGUN)]
    arrival = _placed(domain, wanted, outcome, unclaimed, pairing)
    if arrival.fault:
        altered = arrival.fault.kind == FaultKind.ADDED_WRONG_OBJECT
        kind = FaultKind.CHANGED_IN_MOVING if altered else FaultKind.MOVED_TO_WRONG_PLACE
        arrival = replace(arrival, fault=fault(kind, f"{name} is {arrival.fault.detail}"))
    return [Demand(name, origin, None), arrival]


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
        found = seen.attributes.get(attribute, f"a {spelled(seen.attributes)}")  # it may have become what has none
        # If a wrong value was read in the source already, only changed pixels show that anything happened.
        misread = pairing.read_before(index, attribute) and pairing.untouched(index)
        if found == pairing.things[index].attributes.get(attribute) or misread:
            return failed(FaultKind.NOT_CHANGED, name, BEGUN if set(altered) - {attribute} else 0)
        if found != value:
            return failed(FaultKind.WRONG_VALUE, f"{found}, not {value}", _WRONG_VALUE)
    if others := [attribute for attribute in altered if attribute not in values]:
        return failed(FaultKind.SECOND_ATTRIBUTE, f"the {others[0]} of {name}", _SECOND_ATTRIBUTE)
    old = pairing.things[index].look
    new = domain.look({**pairing.things[index].attributes, **values})
    same_shading = all(getattr(old, name) == getattr(new, name) for name in ("scale", "parts", "reflective", "heading"))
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
    places = [thing.position[:2] for thing in pairing.things]
    for constraint in wanted.constraints:
        if constraint.slack(seen.ground.tolist(), places, pairing.source.scene.directions) < MIN_OFFSET:
            relation = BETWEEN if constraint.relation == BETWEEN else domain.relations[constraint.relation].words[0]
            where = f"{relation} {' and '.join(map(pairing.name, constraint.anchors))}"
            return Fault(FaultKind.WRONG_SIDE, constraint.anchors, f"not {where}")
    radius = domain.look(wanted.attributes).girth
    for index, (thing, place) in enumerate(zip(pairing.things, places, strict=True)):
        if index not in outcome.vacated and math.dist(seen.ground, place) < radius + thing.look.girth - MAX_OVERLAP:
            return Fault(FaultKind.NO_ROOM, (index,), f"in {pairing.name(index)}")
    return None
