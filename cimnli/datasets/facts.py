"""All that a program can ask about a scene, whether it is the true one or what a model believes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from cimnli.datasets.domain import NEAREST, shared_attribute
from cimnli.datasets.outcome import NEAR, PARTS, Constraint, Outcome
from cimnli.datasets.programs import Chain, Description
from cimnli.datasets.scenes import Scene, Solid, Vector, relationships_of

FARTHEST = "farthest"


class ProgramError(ValueError):
    """The program has no result on this scene."""


@dataclass(frozen=True)
class Facts:
    """Objects are indices."""

    attributes: Sequence[Mapping[str, str]]
    relationships: Mapping[str, Sequence[Sequence[int]]]
    places: Sequence[Sequence[float]] = ()  # on the ground, for `nearest`
    spots: Sequence[Sequence[float]] = ()  # in the picture, as shares of its width and height
    # After an edit.
    gone: frozenset[int] = frozenset()
    unplaced: frozenset[int] = frozenset()  # added or moved, so that their place is open

    @classmethod
    def of(cls, scene: Scene | Mapping[str, Any]) -> "Facts":
        """From one of our scenes, or from a scene of a CLEVR file."""
        if isinstance(scene, Scene):
            width, height = scene.image_size
            spots = [(thing.pixel_coords[0] / width, thing.pixel_coords[1] / height) for thing in scene.objects]
            return cls(
                [thing.attributes for thing in scene.objects], scene.relationships, _places(scene.objects), spots
            )
        attributes = [{k: value for k, value in thing.items() if isinstance(value, str)} for thing in scene["objects"]]
        places = [thing.get("3d_coords", ())[:2] for thing in scene["objects"]]
        return cls(attributes, scene["relationships"], places)

    @classmethod
    def of_solids(cls, solids: Sequence[Solid], directions: Mapping[str, Vector]) -> "Facts":
        return cls([solid.attributes for solid in solids], relationships_of(solids, directions), _places(solids))

    @property
    def present(self) -> list[int]:
        return [index for index in range(len(self.attributes)) if index not in self.gone]

    def after(self, outcome: Outcome) -> Self:
        """Objects keep their indices, and new ones follow."""
        placed = outcome.placed_by_index(len(self.attributes))
        attributes = {k: {**thing, **outcome.changed.get(k, {})} for k, thing in enumerate(self.attributes)}
        attributes |= {index: dict(each.attributes) for index, each in placed.items()}
        gone = self.gone | set(outcome.gone)
        return replace(self, attributes=list(attributes.values()), gone=gone, unplaced=self.unplaced | set(placed))

    def value(self, index: int, name: str) -> str:
        if name not in self.attributes[index]:
            raise ProgramError(f"the {' '.join(self.attributes[index].values())} has no {name}")
        return self.attributes[index][name]

    def require_placed(self, indices: Iterable[int]) -> None:
        if not self.unplaced.isdisjoint(indices):
            raise ProgramError("a step depends on where an earlier one put an object, which is left open")

    def matching(self, description: Description) -> list[int]:
        wanted = set(description)
        return [i for i in self.present if wanted.issubset(self.attributes[i].values())]

    def reached(self, relation: str, anchor: int, candidates: Iterable[int]) -> list[int]:
        """Those of the candidates that stand in the relation to the anchor. It is never among them."""
        others = [i for i in candidates if i != anchor]
        if name := shared_attribute(relation):
            value = self.attributes[anchor].get(name)
            return [i for i in others if value and self.attributes[i].get(name) == value]
        self.require_placed([anchor, *others])
        if relation in (NEAREST, FARTHEST):
            distances = [math.dist(self.places[anchor], self.places[i]) for i in others]
            extreme = (min if relation == NEAREST else max)(distances, default=0)
            return [i for i, distance in zip(others, distances, strict=True) if distance == extreme]
        if relation == NEAR:
            return self.meeting(Constraint(NEAR, anchor), others)
        return [i for i in others if i in self.relationships[relation][anchor]]

    def meeting(self, constraint: Constraint, candidates: Sequence[int]) -> list[int]:
        """For a constraint that is no direction."""
        self.require_placed([*constraint.anchors, *candidates])
        others = [index for index in candidates if index not in constraint.anchors]
        return [index for index in others if constraint.slack(self.places[index], self.places, {}) > 0]

    def within(self, part: str, candidates: Sequence[int]) -> list[int]:
        """Those in that half or quarter of the picture, or in its middle."""
        return [
            i
            for i, offsets in self._offsets(part, candidates).items()
            if max(offsets) < (0.2 if part == "middle" else 0.5)
        ]

    def toward(self, part: str, candidates: Sequence[int]) -> list[int]:
        """The one that lies most that way."""
        offsets = self._offsets(part, candidates)
        return sorted(offsets, key=lambda index: math.hypot(*offsets[index]))[:1]

    def _offsets(self, part: str, candidates: Sequence[int]) -> dict[int, list[float]]:
        self.require_placed(candidates)
        pairs = {index: zip(self.spots[index], PARTS[part], strict=True) for index in candidates}
        return {index: [abs(own - aim) for own, aim in axes if aim is not None] for index, axes in pairs.items()}

    def ranked(self, relation: str, place: int, candidates: Sequence[int]) -> list[int]:
        """The candidate in that place, counted from 1 at that side. Several or none if some stand level."""
        return [i for i in candidates if len(self.reached(relation, i, candidates)) == place - 1]

    def end_from(self, start: int, chain: Chain) -> int | None:
        """With `start` in place of the first description. None if a hop selects no single object."""
        for relation, description in zip(chain.relations, chain.descriptions[1:], strict=True):
            found = self.reached(relation, start, self.matching(description))
            if len(found) != 1:
                return None
            [start] = found
        return start


def _places(solids: Sequence[Solid]) -> list[tuple[float, ...]]:
    return [solid.position[:2] for solid in solids]
