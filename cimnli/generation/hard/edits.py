"""Chooses hard edits, so that the first description is the only thing that tells which object is meant.

The rest of the instruction is chosen first, and must be a sound edit of two or more objects. One of those is then
drawn with even chances. So whatever a solver makes of the rest, it is right at most half the time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from cimnli.datasets.programs import OPERATIONS, Edit
from cimnli.datasets.scenes import Solid, Vector
from cimnli.datasets.vocabulary import ATTRIBUTES, RELATIONS
from cimnli.generation.edits import MAX_HOPS, EditPlanner, PlannedEdit
from cimnli.generation.hard.chains import HOP_KINDS, HardChainFinder, Tail
from cimnli.generation.layout import CROWDED
from cimnli.generation.streams import Streams, shuffled

_TAILS = 24  # tried for each last relation


class HardEditPlanner(EditPlanner):
    def __init__(self, solids: Sequence[Solid], camera: Vector, streams: Streams) -> None:
        super().__init__(solids, camera, streams)
        self.hard_finder = HardChainFinder(solids, camera)

    def plan(self) -> list[PlannedEdit] | None:
        """Only a crowd goes without an add. Any other scene that allows none is drawn again."""
        edits = super().plan()
        return edits if edits and (edits[0].edit.placement or len(self.solids) >= CROWDED) else None

    def one_edit(self) -> PlannedEdit | None:
        plans = {"add": self._add, "remove": self._remove, "change": lambda: self._change("change", None)}
        planned = (plans[operation]() for operation in self.streams.balanced("hard operation", OPERATIONS))
        return next(filter(None, planned), None)

    def _remove(self) -> PlannedEdit | None:
        rng = self.streams.random("hard remove")
        tail = next(self._tails("remove", rng), None)
        return self._drawn(Edit("remove", tail.chain), tail, self._without, rng) if tail else None

    def _change(self, purpose: str, taken: list[Solid] | None) -> PlannedEdit | None:
        rng = self.streams.random(f"hard {purpose}")
        for name in self.streams.balanced(f"{purpose} attribute", list(ATTRIBUTES)):
            for tail in self._tails(purpose, rng):
                for value in shuffled(self._other_values(name, tail.ends), rng):
                    edit = Edit("change", tail.chain, (value,))
                    planned = self._drawn(edit, tail, lambda end, value=value: self._changed(end, value), rng)
                    if planned and planned.result != taken:
                        return planned
        return None

    def _add(self) -> PlannedEdit | None:
        rng = self.streams.random("hard add")
        values, spots = self._new_object(rng)
        for placement in self.streams.balanced("placement", list(RELATIONS)) if spots else ():
            for tail in self._tails("add", rng):
                edit = Edit("add", tail.chain, values, placement)
                if planned := self._drawn(edit, tail, lambda end, to=placement: self._added(end, to, spots), rng):
                    return planned
        return None

    def _tails(self, purpose: str, rng: Random) -> Iterator[Tail]:
        """All of this scene's own length, so that long chains are no rarer among few objects than among many."""
        lengths = self.streams.balanced(f"hard {purpose} hops", range(1, MAX_HOPS + 1))
        hops = next(hops for hops in lengths if hops <= len(self.solids) - 2)
        for relation in dict.fromkeys(self.streams.balanced(f"hard {purpose} relation", HOP_KINDS)):
            yield from islice(self.hard_finder.tails(hops, relation, rng), _TAILS)

    def _drawn(
        self, edit: Edit, tail: Tail, result: Callable[..., list[Solid] | None], rng: Random
    ) -> PlannedEdit | None:
        """None unless the edit has a `result` at every end."""
        results = {}
        for end in tail.ends:
            if not (solids := result(end)):
                return None
            results[end] = solids
        end = rng.choice(tail.ends)
        return self._planned(replace(edit, chain=self.hard_finder.complete(tail, end, rng)), end, results[end], rng)
