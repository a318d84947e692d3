"""Remove, as in "Remove the cube"."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from cimnli.datasets.domain import Domain
from cimnli.datasets.facts import Facts
from cimnli.datasets.operations.edit import Attributes, Edit, Sampler
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.phrasing import Phraser
from cimnli.datasets.programs import Chain, Node, Program

_TEMPLATES = ["{remove} {it}"]


@dataclass(frozen=True)
class Remove(Edit):
    name = "remove"

    def program(self, domain: Domain) -> Program:
        return self.chain.program(domain, self.name)

    @classmethod
    def from_node(cls, chain: Chain, node: Node, domain: Domain) -> Self:
        return cls(chain)

    def outcome(self, selected: int, facts: Facts) -> Outcome:
        return Outcome(gone=(selected,))

    def command(self, it: str, verbs: Mapping[str, str], phraser: Phraser) -> str:
        return phraser.rng.choice(_TEMPLATES).format(it=it, **verbs)

    @classmethod
    def proposals(cls, chain: Chain, variant: None, subjects: Sequence[Attributes], sampler: Sampler) -> Iterable[Self]:
        return [cls(chain)]
