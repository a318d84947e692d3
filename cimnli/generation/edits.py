"""Chooses a scene's three edits, each with the objects that it leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from random import Random

from cimnli.datasets.executor import Facts
from cimnli.datasets.programs import Chain, Description, Edit
from cimnli.datasets.scenes import RELATION_THRESHOLD, Solid, Vector, offset_along
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, ATTRIBUTES, RELATIONS
from cimnli.generation import layout
from cimnli.generation.chains import ChainFinder
from cimnli.generation.streams import Streams, shuffled

MAX_HOPS = 3
_SPOT_TRIES = 200


@dataclass(frozen=True)
class PlannedEdit:
    edit: Edit
    direct: Edit | None  # the same, with the object named outright
    result: list[Solid]


class EditPlanner:
    def __init__(self, solids: Sequence[Solid], camera: Vector, streams: Streams) -> None:
        self.solids = list(solids)
        self.camera = camera
        self.streams = streams
        self.finder = ChainFinder(Facts.of_solids(solids))
        # An imported scene may hold an object that is already short of pixels; an edit may not hide it further.
        self._floors = {
            solid.id: min(pixels, layout.MIN_VISIBLE_PIXELS)
            for solid, pixels in zip(solids, layout.pixels_in_view(solids, camera), strict=True)
        }

    def plan(self) -> list[PlannedEdit] | None:
        """An add, a remove and a change; a second change where nothing can be added. None if there are no three."""
        remove, change = self._remove(), self._change("change", None)
        if not (remove and change):
            return None
        first = self._add() or self._change("second change", change.result)
        return [first, remove, change] if first else None

    def _remove(self) -> PlannedEdit | None:
        rng = self.streams.random("remove")
        for hops in self.streams.balanced("remove hops", range(MAX_HOPS + 1)):
            for thing, chain in self._chains("remove", hops, rng):
                return self._planned(Edit("remove", chain), thing, self._without(thing), rng)
        return None

    def _change(self, purpose: str, taken: list[Solid] | None) -> PlannedEdit | None:
        rng = self.streams.random(purpose)
        all_hops = self.streams.balanced(f"{purpose} hops", range(MAX_HOPS + 1))
        for hops, name in product(all_hops, self.streams.balanced(f"{purpose} attribute", list(ATTRIBUTES))):
            for thing, chain in self._chains(purpose, hops, rng):
                for value in shuffled(self._other_values(name, [thing]), rng):
                    if (result := self._changed(thing, value)) and result != taken:
                        return self._planned(Edit("change", chain, (value,)), thing, result, rng)
        return None

    def _add(self) -> PlannedEdit | None:
        rng = self.streams.random("add")
        values, spots = self._new_object(rng)
        all_hops = self.streams.balanced("add hops", range(MAX_HOPS))  # the placement is one hop more
        for hops, placement in product(all_hops, self.streams.balanced("placement", list(RELATIONS))):
            for thing, chain in self._chains("add", hops, rng) if spots else ():
                if result := self._added(thing, placement, spots):
                    return self._planned(Edit("add", chain, values, placement), thing, result, rng)
        return None

    def _chains(self, purpose: str, hops: int, rng: Random) -> Iterator[tuple[int, Chain]]:
        """Objects with a chain that leads to them, those that end in this scene's own relation first."""
        relations = self.streams.balanced(f"{purpose} relation", list(RELATIONS))
        for relation in relations if hops else relations[:1]:
            for thing in shuffled(range(len(self.solids)), rng):
                if chain := self.finder.find(thing, hops, [relation], rng):
                    yield thing, chain

    def _planned(self, edit: Edit, thing: int, result: list[Solid], rng: Random) -> PlannedEdit:
        name = self.finder.find(thing, 0, (), rng) if edit.chain.relations else edit.chain
        return PlannedEdit(edit, replace(edit, chain=name) if name else None, result)

    def _other_values(self, attribute: str, things: Sequence[int]) -> list[str]:
        held = {self.solids[thing].attributes[attribute] for thing in things}
        return [value for value in ATTRIBUTES[attribute].values if value not in held]

    def _changed(self, thing: int, value: str) -> list[Solid] | None:
        old = self.solids[thing]
        new = layout.standing(old.id, old.attributes | {ATTRIBUTE_OF[value]: value}, *old.position[:2], old.rotation)
        result = [new if solid is old else solid for solid in self.solids]
        clear = all(layout.apart(new, other, len(result)) for other in self._without(thing))
        return result if clear and self._in_view(result) else None

    def _new_object(self, rng: Random) -> tuple[Description, list[Solid]]:
        """Its attributes, and spots where it has room."""
        attributes = layout.sample_attributes(rng, crowded=len(self.solids) >= layout.CROWDED)
        new_id = max(solid.id for solid in self.solids) + 1
        spots = [layout.sample_spot(new_id, attributes, rng) for _ in range(_SPOT_TRIES)]
        return tuple(attributes.values()), [s for s in spots if layout.has_room(s, self.solids, len(self.solids) + 1)]

    def _added(self, reference: int, placement: str, spots: list[Solid]) -> list[Solid] | None:
        """Drops the spots that turn out to hide something."""
        for spot in [s for s in spots if offset_along(placement, self.solids[reference], s) > RELATION_THRESHOLD]:
            if self._in_view(result := [*self.solids, spot]):
                return result
            spots.remove(spot)
        return None

    def _without(self, thing: int) -> list[Solid]:
        return self.solids[:thing] + self.solids[thing + 1 :]

    def _in_view(self, solids: list[Solid]) -> bool:
        return all(
            pixels >= max(1, self._floors.get(solid.id, layout.MIN_VISIBLE_PIXELS))
            for solid, pixels in zip(solids, layout.pixels_in_view(solids, self.camera), strict=True)
        )
