"""Finds chains of `nearest` and `same_<attribute>` hops.

A chain is made without its first description: its tail comes first, with every object that it could start from.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from cimnli.datasets.camera import Camera
from cimnli.datasets.choices import ANYTHING, Choices
from cimnli.datasets.domain import NEAREST, Domain, shared_attribute
from cimnli.datasets.executor import Facts
from cimnli.datasets.programs import Chain, Description
from cimnli.datasets.scenes import Setup, Solid
from cimnli.generation import rig
from cimnli.generation.chains import ChainFinder
from cimnli.generation.layout import VISIBILITY_SIZE
from cimnli.generation.streams import shuffled

RUNNER_UP = 1.3  # how many times as far the second nearest is, on the ground
_RUNNER_UP_IN_IMAGE = 1.1

Path = tuple[int, ...]  # the objects that a chain meets


@dataclass(frozen=True)
class Tail:
    chain: Chain  # its first description is empty
    paths: list[Path]  # from each object that may be named in its place

    @property
    def ends(self) -> list[int]:
        return sorted({path[-1] for path in self.paths})


class HardChainFinder:
    def __init__(self, domain: Domain, solids: Sequence[Solid], setup: Setup, choices: Choices = ANYTHING) -> None:
        self.domain = domain
        self.solids = solids
        self.facts = Facts.of_solids(solids, rig.directions_of(setup, domain.relations))
        # Half of the hops ask for the nearest, and the attributes share the rest.
        allowed = choices.hard_relations_in(domain)
        shared = [relation for relation in allowed if relation != NEAREST]
        self.hop_kinds = (*[NEAREST] * max(1, len(shared)), *shared) if NEAREST in allowed else tuple(shared)
        self._namer = ChainFinder(self.facts)
        self._descriptions = self._namer.shared_descriptions()
        self._in_image = [Camera(setup.camera, VISIBILITY_SIZE).project(solid.position)[:2] for solid in solids]
        self._hops: dict[tuple[str, Description], dict[int, int]] = {}

    def tails(self, hops: int, last_relation: str, rng: Random, fewest_ends: int = 2) -> Iterator[Tail]:
        def grown(tail: Tail | None, left: int) -> Iterator[Tail]:
            for relation in dict.fromkeys(shuffled(self.hop_kinds, rng)) if left > 1 else [last_relation]:
                start = tail or self._start(relation)
                for description in shuffled(self._descriptions, rng):
                    longer = self._longer(start, relation, description)
                    if len(longer.ends) >= fewest_ends:
                        yield from grown(longer, left - 1) if left > 1 else [longer]

        return grown(None, hops)

    def tail_of(self, chain: Chain) -> Tail:
        tail = self._start(chain.relations[0])
        for relation, description in zip(chain.relations, chain.descriptions[1:], strict=True):
            tail = self._longer(tail, relation, description)
        return tail

    def complete(self, tail: Tail, end: int, rng: Random) -> Chain:
        start = rng.choice([path[0] for path in tail.paths if path[-1] == end])
        name = rng.choice(self.names(start, tail.chain.relations[0]))
        return Chain((name, *tail.chain.descriptions[1:]), tail.chain.relations)

    def names(self, thing: int, relation: str) -> list[Description]:
        """Those that the relation may start from."""
        return [name for name in self._namer.names(thing) if not self.gives_away(name, relation)]

    def gives_away(self, description: Description, relation: str) -> bool:
        """Whether it states the attribute that the relation compares."""
        return any(self.domain.attribute_of[value] == shared_attribute(relation) for value in description)

    def clearly_nearest(self, anchor: int, found: int, candidates: Sequence[int]) -> bool:
        """Among two or more: by their centres, by the gaps between them, and in the image."""

        def distances(thing: int) -> tuple[float, float, float]:
            ground = math.dist(self.facts.places[anchor], self.facts.places[thing])
            gap = ground - self.solids[thing].look.girth
            return ground, gap, math.dist(self._in_image[anchor], self._in_image[thing])

        rivals = [distances(thing) for thing in candidates if thing not in (anchor, found)]
        ground, gap, image = distances(found)
        return bool(rivals) and all(
            a >= RUNNER_UP * ground and b > gap and c >= _RUNNER_UP_IN_IMAGE * image for a, b, c in rivals
        )

    def _start(self, relation: str) -> Tail:
        return Tail(Chain(((),)), [(thing,) for thing in range(len(self.solids)) if self.names(thing, relation)])

    def _longer(self, tail: Tail, relation: str, description: Description) -> Tail:
        chain = Chain((*tail.chain.descriptions, description), (*tail.chain.relations, relation))
        # "The same colour as the same colour as X" is one hop, and "as the red ball" needs no ball.
        repeats = shared_attribute(relation) and tail.chain.relations[-1:] == (relation,)
        if repeats or any(self.gives_away(each, relation) for each in chain.descriptions[-2:]):
            return Tail(chain, [])
        hop = self._hop(relation, description)
        return Tail(chain, [(*path, hop[path[-1]]) for path in tail.paths if hop.get(path[-1], path[0]) not in path])

    def _hop(self, relation: str, description: Description) -> dict[int, int]:
        """Where it leads from each anchor that it has a clear answer for."""
        if (relation, description) not in self._hops:
            candidates = self.facts.matching(description)
            reached = {i: self.facts.reached(relation, i, candidates) for i in range(len(self.solids))}
            self._hops[relation, description] = {
                anchor: found[0]
                for anchor, found in reached.items()
                if len(found) == 1 and (relation != NEAREST or self.clearly_nearest(anchor, found[0], candidates))
            }
        return self._hops[relation, description]
