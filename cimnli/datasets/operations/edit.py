"""What every operation provides, and what the generator lends it to draw edits at random."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, TypeVar

from cimnli.datasets.domain import Domain
from cimnli.datasets.facts import Facts
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.phrasing import Phraser
from cimnli.datasets.programs import Chain, Node, Program

T = TypeVar("T")
Attributes = Mapping[str, str]


class Sampler(Protocol):
    """The randomness of one edit of one scene."""

    domain: Domain
    directions: list[str]  # the relations that the split allows
    purpose: str  # the operation's name, after "second" or "third" if the scene has it already

    def balanced(self, factor: str, options: Sequence[T]) -> list[T]:
        """The options in order of preference. Over a split, each comes first equally often."""

    def shuffled(self, options: Sequence[T]) -> list[T]: ...

    def new_object(self) -> Attributes | None:
        """Random attributes, or None if the scene has no room for such an object."""


@dataclass(frozen=True)
class Edit(ABC):
    """An operation is a subclass, with its arguments as further fields."""

    name: ClassVar[str]  # of its program's last node, up to any underscore, and of its verbs in a domain
    own_hops: ClassVar[int] = 0  # relations that it has beside its chain's
    needs_room: ClassVar[bool] = False  # if so, another edit stands in for it where a scene is too crowded

    chain: Chain

    @property
    def hops(self) -> int:
        return len(self.chain.relations) + self.own_hops

    @abstractmethod
    def program(self, domain: Domain) -> Program: ...

    @classmethod
    @abstractmethod
    def from_node(cls, chain: Chain, node: Node, domain: Domain) -> Self:
        """From the last node of its program."""

    @abstractmethod
    def outcome(self, selected: int, facts: Facts) -> Outcome:
        """`selected` is the object in which its chain ends."""

    @abstractmethod
    def command(self, it: str, verbs: Mapping[str, str], phraser: Phraser) -> str:
        """In English. `it` names the selected object, and `verbs` has one of each group."""

    @classmethod
    def variants(cls, sampler: Sampler) -> Sequence[Any]:
        """What is chosen before the chain, in order of preference."""
        return [None]

    @classmethod
    @abstractmethod
    def proposals(cls, chain: Chain, variant: Any, subjects: Sequence[Attributes], sampler: Sampler) -> Iterable[Self]:
        """Edits that make sense for each of the subjects. The generator takes the first that fits the scene."""
