"""Runs a symbolic program on a scene's true attributes and relations."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cimnli.datasets.programs import Chain, Description, Node
from cimnli.datasets.scenes import Scene, Solid, relationships_of
from cimnli.datasets.vocabulary import ATTRIBUTES, NEAREST, SHARED


class ProgramError(ValueError):
    """The program has no result on this scene."""


@dataclass(frozen=True)
class Facts:
    """All that a program can ask about. Objects are indices."""

    attributes: Sequence[Mapping[str, str]]
    relationships: Mapping[str, Sequence[Sequence[int]]]
    places: Sequence[Sequence[float]] = ()  # on the ground, for `nearest`

    @classmethod
    def of(cls, scene: Scene | Mapping[str, Any]) -> "Facts":
        """From one of our scenes, or from a scene of a CLEVR file."""
        if isinstance(scene, Scene):
            return cls([thing.attributes for thing in scene.objects], scene.relationships, _places(scene.objects))
        attributes = [{name: thing[name] for name in ATTRIBUTES} for thing in scene["objects"]]
        return cls(attributes, scene["relationships"], [thing.get("3d_coords", ())[:2] for thing in scene["objects"]])

    @classmethod
    def of_solids(cls, solids: Sequence[Solid]) -> "Facts":
        return cls([solid.attributes for solid in solids], relationships_of(solids), _places(solids))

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
        if name := SHARED.get(relation):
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


_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "union": lambda a, b: sorted({*a, *b}),
    "intersect": lambda a, b: sorted({*a} & {*b}),
    "less_than": operator.lt,
    "greater_than": operator.gt,
    **{f"equal_{kind}": operator.eq for kind in ("integer", "object", *ATTRIBUTES)},
}


def execute(program: Iterable[Node | Mapping[str, Any]], facts: Facts) -> list[Any]:
    """Every node's output. An edit's is the object that it acts on, or the reference of an add."""
    outputs: list[Any] = []
    for given in program:
        node = Node.model_validate(given)
        try:
            outputs.append(_apply(node, [outputs[i] for i in node.inputs], facts))
        except (IndexError, KeyError, TypeError) as error:
            raise ProgramError(f"node {len(outputs)} ({node.function}) has the wrong inputs") from error
    return outputs


def answer(program: Iterable[Node | Mapping[str, Any]], facts: Facts) -> str:
    """The last output as CLEVR's released files spell it: "yes", "3", "cube"."""
    result = execute(program, facts)[-1]
    return ("yes" if result else "no") if isinstance(result, bool) else str(result)


def _apply(node: Node, inputs: list[Any], facts: Facts) -> Any:
    things = facts.attributes
    if node.function in _BINARY:
        return _BINARY[node.function](*inputs)
    match node.function.split("_"):
        case ["scene"]:
            return list(range(len(things)))
        case ["unique"]:
            if len(inputs[0]) != 1:
                raise ProgramError(f"a description matches {len(inputs[0])} objects, not one")
            return inputs[0][0]
        case ["relate"]:
            return sorted(facts.relationships[node.value_inputs[0]][inputs[0]])
        case ["count"]:
            return len(inputs[0])
        case ["exist"]:
            return len(inputs[0]) > 0
        case ["filter", name] if name in ATTRIBUTES:
            return [i for i in inputs[0] if things[i][name] == node.value_inputs[0]]
        case ["query", name] if name in ATTRIBUTES:
            return things[inputs[0]][name]
        case ["same", name] if name in ATTRIBUTES:
            return facts.reached(node.function, operator.index(inputs[0]), range(len(things)))
        case ["nearest"]:
            return facts.reached(NEAREST, operator.index(inputs[1]), inputs[0])
        case ["add"] | ["remove"]:
            return operator.index(inputs[0])
        case ["change", name] if name in ATTRIBUTES:
            return operator.index(inputs[0])
    raise ProgramError(f"unknown function {node.function!r}")
