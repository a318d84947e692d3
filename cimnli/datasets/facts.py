"""All that a program can ask about a scene, whether it is the true one or what a model believes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cimnli.datasets.domain import NEAREST, shared_attribute
from cimnli.datasets.programs import Chain, Description
from cimnli.datasets.scenes import Scene, Solid, Vector, relationships_of


@dataclass(frozen=True)
class Facts:
    """Objects are indices."""

    attributes: Sequence[Mapping[str, str]]
    relationships: Mapping[str, Sequence[Sequence[int]]]
    places: Sequence[Sequence[float]] = ()  # on the ground, for `nearest`

    @classmethod
    def of(cls, scene: Scene | Mapping[str, Any]) -> "Facts":
        """From one of our scenes, or from a scene of a CLEVR file."""
        if isinstance(scene, Scene):
            return cls([thing.attributes for thing in scene.objects], scene.relationships, _places(scene.objects))
        attributes = [{k: value for k, value in thing.items() if isinstance(value, str)} for thing in scene["objects"]]
        places = [thing.get("3d_coords", ())[:2] for thing in scene["objects"]]
        return cls(attributes, scene["relationships"], places)

    @classmethod
    def of_solids(cls, solids: Sequence[Solid], directions: Mapping[str, Vector]) -> "Facts":
        return cls([solid.attributes for solid in solids], relationships_of(solids, directions), _places(solids))

    def matching(self, description: Description) -> list[int]:
        wanted = set(description)
        return [i for i, thing in enumerate(self.attributes) if wanted.issubset(thing.values())]

    def reached(self, relation: str, anchor: int, candidates: Iterable[int]) -> list[int]:
        """Those of the candidates that stand in the relation to the anchor. It is never among them."""
        others = [i for i in candidates if i != anchor]
        if relation == NEAREST:
            distances = [math.dist(self.places[anchor], self.places[i]) for i in others]
            least = min(distances, default=0)
            return [i for i, distance in zip(others, distances, strict=True) if distance == least]
        if name := shared_attribute(relation):
            return [i for i in others if self.attributes[i][name] == self.attributes[anchor][name]]
        return [i for i in others if i in self.relationships[relation][anchor]]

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
