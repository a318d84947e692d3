"""Chooses a scene's three edits, each with the objects that it leaves. It knows no operation by name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, product
from random import Random
from typing import TypeVar

from cimnli.datasets.facts import Facts
from cimnli.datasets.operations import OPERATIONS, Edit
from cimnli.datasets.programs import Chain
from cimnli.datasets.scenes import Solid
from cimnli.datasets.storage.manifest import TARGETS_PER_SCENE
from cimnli.generation import layout, rig
from cimnli.generation.chains import ChainFinder
from cimnli.generation.streams import Streams, shuffled
from cimnli.generation.targets import TargetBuilder

T = TypeVar("T")

MAX_HOPS = 3
_ORDINALS = ("", "second ", "third ")  # of an operation's edits in one scene


@dataclass(frozen=True)
class PlannedEdit:
    edit: Edit
    direct: Edit | None  # the same, with the object named outright
    result: list[Solid]


class EditSampler:
    """The `Sampler` that an operation is given."""

    def __init__(self, planner: "EditPlanner", purpose: str, rng: Random) -> None:
        self.domain = planner.domain
        self.directions = planner.directions
        self.purpose = purpose
        self.rng = rng
        self._planner = planner

    def balanced(self, factor: str, options: Sequence[T]) -> list[T]:
        return self._planner.streams.balanced(factor, options)

    def shuffled(self, options: Sequence[T]) -> list[T]:
        return shuffled(options, self.rng)

    def new_object(self) -> Mapping[str, str] | None:
        attributes = layout.sample_attributes(
            self.domain, self.rng, self._planner.choices, crowded=self._planner.crowded
        )
        return attributes if self._planner.targets.free_spots(attributes, None, self.rng) else None


class EditPlanner:
    def __init__(self, floor: layout.Floor, solids: Sequence[Solid], streams: Streams) -> None:
        self.floor = floor
        self.domain = floor.domain
        self.choices = floor.choices
        self.solids = solids
        self.streams = streams
        self.crowded = len(solids) >= layout.CROWDED
        self.directions = self.choices.directions_in(self.domain)
        self.facts = Facts.of_solids(solids, rig.directions_of(floor.setup, self.directions))
        self.finder = ChainFinder(self.facts)
        self.targets = TargetBuilder(floor, solids)

    def plan(self) -> list[PlannedEdit] | None:
        """Three edits, in the order of the domain's operations. None if the scene allows no three."""
        allowed = self.choices.operations_in(self.domain)
        chosen = islice(cycle(self.streams.balanced("operations", allowed)), TARGETS_PER_SCENE)
        operations = [OPERATIONS[name] for name in sorted(chosen, key=allowed.index)]
        edits: list[PlannedEdit] = []
        for operation in reversed(operations):
            planned = self._plan_another(operation, edits)
            if not planned and operation.needs_room and self._allows_a_stand_in():
                planned = self._plan_another(operations[-1], edits)
            if not planned:
                return None
            edits.insert(0, planned)
        return edits

    def _plan_another(self, operation: type[Edit], edits: Sequence[PlannedEdit]) -> PlannedEdit | None:
        ordinal = _ORDINALS[sum(isinstance(planned.edit, operation) for planned in edits)]
        return self.plan_one(operation, ordinal + operation.name, [planned.result for planned in edits])

    def plan_one(self, operation: type[Edit], purpose: str, taken: Sequence[list[Solid]]) -> PlannedEdit | None:
        """An edit whose result is none of those that are taken."""
        sampler = EditSampler(self, purpose, rng := self.streams.random(purpose))
        allowed = self.choices.chain_lengths(operation.own_hops, range(MAX_HOPS + 1 - operation.own_hops))
        lengths = self.streams.balanced(f"{purpose} hops", allowed)
        for hops, variant in product(lengths, operation.variants(sampler)):
            for selected, chain in self._chains(purpose, hops, rng):
                for edit in operation.proposals(chain, variant, [self.facts.attributes[selected]], sampler):
                    result = self.targets.build(edit.outcome(selected, self.facts), rng)
                    if result and result not in taken:
                        return self._with_direct(edit, selected, result, rng)
        return None

    def _allows_a_stand_in(self) -> bool:
        return True

    def _chains(self, purpose: str, hops: int, rng: Random) -> Iterator[tuple[int, Chain]]:
        """Objects with a chain that leads to them, those that end in this scene's own relation first."""
        relations = self.streams.balanced(f"{purpose} relation", self.directions)
        for relation in relations if hops else relations[:1]:
            for thing in shuffled(range(len(self.facts.attributes)), rng):
                if chain := self.finder.find(thing, hops, [relation], rng):
                    yield thing, chain

    def _with_direct(self, edit: Edit, selected: int, result: list[Solid], rng: Random) -> PlannedEdit:
        name = self.finder.find(selected, 0, (), rng) if edit.chain.relations else edit.chain
        return PlannedEdit(edit, replace(edit, chain=name) if name else None, result)
