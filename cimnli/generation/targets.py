"""Picks one arrangement of objects that meets an Outcome, with all of them apart and in view."""

from collections.abc import Mapping, Sequence
from random import Random

from cimnli.datasets.outcome import Outcome, Placed
from cimnli.datasets.scenes import Solid
from cimnli.generation import layout

_SPOT_TRIES = 200


class TargetBuilder:
    def __init__(self, floor: layout.Floor, solids: Sequence[Solid]) -> None:
        self._floor = floor
        self._solids = solids
        self._spots: dict[tuple[object, ...], list[Solid]] = {}

    def build(self, outcome: Outcome, rng: Random) -> list[Solid] | None:
        """None if it finds none."""
        changed = {index: self._changed(self._solids[index], values) for index, values in outcome.changed.items()}
        solids = [changed.get(index, solid) for index, solid in enumerate(self._solids) if index not in outcome.vacated]
        if not all(self._floor.choices.allows(new.attributes) for new in changed.values()):
            return None
        for new in changed.values():
            if not all(layout.apart(new, other, len(solids)) for other in solids if other is not new):
                return None
        if changed and not self._floor.in_view(solids, self._solids):
            return None
        for placed in outcome.placed:
            if not (spot := self._place(placed, solids, rng)):
                return None
            solids.append(spot)
        return solids

    def free_spots(self, attributes: Mapping[str, str], origin: int | None, rng: Random) -> list[Solid]:
        """Where a new object has room, or the one that leaves `origin`. They are drawn once for each."""
        key = (origin, *attributes.values())
        if key not in self._spots:
            others = [solid for index, solid in enumerate(self._solids) if index != origin]
            spots = [self._floor.sample_spot(0, attributes, rng) for _ in range(_SPOT_TRIES)]
            self._spots[key] = [spot for spot in spots if self._floor.has_room(spot, others, len(others) + 1)]
        return self._spots[key]

    def _changed(self, old: Solid, values: Mapping[str, str]) -> Solid:
        return layout.standing(
            self._floor.domain, old.id, {**old.attributes, **values}, *old.position[:2], old.rotation
        )

    def _place(self, placed: Placed, others: list[Solid], rng: Random) -> Solid | None:
        unused_id = max(solid.id for solid in (*self._solids, *others)) + 1
        object_id = unused_id if placed.origin is None else self._solids[placed.origin].id
        if placed.replaces is None:
            spots = self.free_spots(placed.attributes, placed.origin, rng)
        else:
            x, y, _ = self._solids[placed.replaces].position
            rotation = self._solids[placed.replaces if placed.origin is None else placed.origin].rotation
            spots = [layout.standing(self._floor.domain, 0, placed.attributes, x, y, rotation)]
        for spot in [spot for spot in spots if self._meets_constraints(spot, placed)]:
            solid = spot.model_copy(update={"id": object_id})
            has_room = self._floor.has_room(solid, others, len(others) + 1)
            if has_room and self._floor.in_view([*others, solid], self._solids):
                return solid
            spots.remove(spot)  # it would hide something for the next outcome too
        return None

    def _meets_constraints(self, spot: Solid, placed: Placed) -> bool:
        return all(self._floor.meets(constraint, spot, self._solids) for constraint in placed.constraints)
