"""Facts that answer only what a person can read off the picture. A program that needs any more fails on them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cimnli.datasets.domain import NEAREST
from cimnli.datasets.facts import FARTHEST, Facts, ProgramError
from cimnli.datasets.scenes import Solid
from cimnli.generation import rig
from cimnli.generation.reasoning.view import CloseFloor

_RUNNER_UP = 1.3  # how many times as far the farther of two objects must be, by every measure


class Unclear(ProgramError):
    """The answer lies within a margin."""


@dataclass(frozen=True, kw_only=True)
class ClearFacts(Facts):
    floor: CloseFloor
    solids: Sequence[Solid]
    _sides: dict[tuple[str, int, int], bool | None] = field(default_factory=dict)
    _distances: dict[tuple[int, int], tuple[float, ...]] = field(default_factory=dict)

    @classmethod
    def on(cls, floor: CloseFloor, solids: Sequence[Solid]) -> "ClearFacts":
        plain = Facts.of_solids(solids, rig.directions_of(floor.setup, floor.domain.relations))
        return cls(plain.attributes, plain.relationships, plain.places, floor=floor, solids=solids)

    def reached(self, relation: str, anchor: int, candidates: Iterable[int]) -> list[int]:
        others = [index for index in candidates if index != anchor]
        found = super().reached(relation, anchor, others)
        if relation in (NEAREST, FARTHEST):
            for rival in (index for index in others if index != found[0]):
                near, far = (found[0], rival) if relation == NEAREST else (rival, found[0])
                if not self.plainly_nearer(anchor, near, far):
                    raise Unclear(f"the {relation} object is not plain to see")
        elif relation in self.relationships:
            sides = [self._side(relation, anchor, index) for index in others]
            if None in sides:
                raise Unclear(f"what is {relation} is not plain to see")
        return found

    def ranked(self, relation: str, place: int, candidates: Sequence[int]) -> list[int]:
        found = Facts(self.attributes, self.relationships, self.places).ranked(relation, place, candidates)
        if len(found) != 1 and place <= len(candidates):
            raise Unclear("two objects are level")
        for index in found:
            self.reached(relation, index, candidates)
        return found

    def plainly_nearer(self, anchor: int, near: int, far: int) -> bool:
        measures = zip(self._between(anchor, near), self._between(anchor, far), strict=True)
        return all(longer >= _RUNNER_UP * shorter for shorter, longer in measures)

    def _side(self, relation: str, anchor: int, other: int) -> bool | None:
        if (relation, anchor, other) not in self._sides:
            self._sides[relation, anchor, other] = self.floor.side(relation, self.solids[anchor], self.solids[other])
        return self._sides[relation, anchor, other]

    def _between(self, first: int, second: int) -> tuple[float, ...]:
        """Between their centres and between their sides, on the ground and in the image."""
        if (first, second) not in self._distances:
            a, b = self.solids[first], self.solids[second]
            ground = math.dist(a.position[:2], b.position[:2])
            image = math.dist(self.floor.in_image(a), self.floor.in_image(b))
            gaps = ground - a.look.scale - b.look.scale, image - self.floor.radius(a) - self.floor.radius(b)
            self._distances[first, second] = ground, image, gaps[0], max(gaps[1], 0.01)
        return self._distances[first, second]
