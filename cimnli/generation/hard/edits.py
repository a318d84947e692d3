"""Chooses hard edits, so that the first description is the only thing that tells which object is meant.

The rest of the instruction is chosen first, and must be a sound edit of two or more objects. One of those is then
drawn with even chances. So whatever a solver makes of the rest, it is right at most half the time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from cimnli.datasets.operations import OPERATIONS, Edit
from cimnli.datasets.scenes import Solid
from cimnli.generation.edits import MAX_HOPS, EditPlanner, EditSampler, PlannedEdit
from cimnli.generation.hard.chains import HardChainFinder, Tail
from cimnli.generation.layout import Floor
from cimnli.generation.streams import Streams

_TAILS = 24  # tried for each last relation


class HardEditPlanner(EditPlanner):
    def __init__(self, floor: Floor, solids: Sequence[Solid], streams: Streams) -> None:
        super().__init__(floor, solids, streams)
        self.hard_finder = HardChainFinder(floor.domain, solids, floor.setup, floor.choices)

    def plan_any(self) -> PlannedEdit | None:
        names = self.streams.balanced("hard operation", self.choices.operations_in(self.domain))
        return next(filter(None, (self.plan_one(OPERATIONS[name], name, []) for name in names)), None)

    def plan_one(self, operation: type[Edit], purpose: str, taken: Sequence[list[Solid]]) -> PlannedEdit | None:
        sampler = EditSampler(self, purpose, rng := self.streams.random(f"hard {purpose}"))
        for variant in operation.variants(sampler):
            for tail in self._tails(purpose, operation.own_hops, rng):
                subjects = [self.facts.attributes[end] for end in tail.ends]
                for edit in operation.proposals(tail.chain, variant, subjects, sampler):
                    planned = self._at_a_random_end(edit, tail, rng)
                    if planned and planned.result not in taken:
                        return planned
        return None

    def _allows_a_stand_in(self) -> bool:
        """Any other scene that lacks room is drawn again."""
        return self.crowded

    def _tails(self, purpose: str, own_hops: int, rng: Random) -> Iterator[Tail]:
        """All of this scene's own length, so that long chains are no rarer among few objects than among many."""
        allowed = self.choices.chain_lengths(own_hops, range(1, MAX_HOPS + 1))
        lengths = self.streams.balanced(f"hard {purpose} hops", allowed) if allowed else []
        hops = next((hops for hops in lengths if hops <= len(self.facts.attributes) - 2), None)
        if hops is None:
            return
        for relation in dict.fromkeys(self.streams.balanced(f"hard {purpose} relation", self.hard_finder.hop_kinds)):
            yield from islice(self.hard_finder.tails(hops, relation, rng), _TAILS)

    def _at_a_random_end(self, edit: Edit, tail: Tail, rng: Random) -> PlannedEdit | None:
        """None unless the edit has a result at every end."""
        results = {}
        for end in tail.ends:
            if not (solids := self.targets.build(edit.outcome(end, self.facts), rng)):
                return None
            results[end] = solids
        end = rng.choice(tail.ends)
        whole = replace(edit, chain=self.hard_finder.complete(tail, end, rng))
        return self._with_direct(whole, end, results[end], rng)
