"""Finds chains of descriptions in which no description suffices alone."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from random import Random

from cimnli.datasets.executor import Facts
from cimnli.datasets.programs import Chain, Description
from cimnli.generation.streams import shuffled


class ChainFinder:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        # For each object, every description that fits it, with all the objects that it fits.
        self._fits = [
            {
                description: frozenset(facts.matching(description))
                for length in range(len(thing) + 1)
                for description in combinations(thing.values(), length)
            }
            if index not in facts.gone
            else {}
            for index, thing in enumerate(facts.attributes)
        ]

    def names(self, thing: int) -> list[Description]:
        """The descriptions that match this object alone."""
        return [description for description, fitted in self._fits[thing].items() if len(fitted) == 1]

    def shared_descriptions(self) -> list[Description]:
        """Those that don't suffice alone."""
        return list(dict.fromkeys(d for fits in self._fits for d, fitted in fits.items() if len(fitted) > 1))

    def find(self, end: int, hops: int, last_relations: Sequence[str], rng: Random) -> Chain | None:
        """A chain of `hops` relations that ends at `end`, its last one among `last_relations`."""
        return next(self._chains((end,), hops, last_relations, rng), None)

    def _chains(self, path: tuple[int, ...], hops: int, relations: Sequence[str], rng: Random) -> Iterator[Chain]:
        """Walks backwards from `path[-1]`, through objects that the path has not met."""
        thing = path[-1]
        if hops == 0:
            if names := self.names(thing):
                yield Chain((rng.choice(names),))
            return
        steps = [
            (relation, anchor)
            for relation in relations
            for anchor, related in enumerate(self.facts.relationships[relation])
            if thing in related and anchor not in path
        ]
        for relation, anchor in shuffled(steps, rng):
            related = self.facts.relationships[relation][anchor]
            fitting = [
                d for d, fits in self._fits[thing].items() if len(fits) > 1 and len(fits.intersection(related)) == 1
            ]
            if fitting:
                for start in self._chains((*path, anchor), hops - 1, list(self.facts.relationships), rng):
                    yield Chain((*start.descriptions, rng.choice(fitting)), (*start.relations, relation))
