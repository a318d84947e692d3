"""What a preset allows in one split: operations, hop counts, relations, and combinations of attributes."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict

from cimnli.datasets.domain import Domain
from cimnli.datasets.programs import Description


class Choices(BaseModel):
    """An empty field restricts nothing."""

    model_config = ConfigDict(frozen=True)

    operations: tuple[str, ...] = ()
    hops: tuple[int, ...] = ()
    relations: tuple[str, ...] = ()
    held_out: tuple[Description, ...] = ()  # no object fits any of these, in a source or in a target

    def operations_in(self, domain: Domain) -> list[str]:
        return [name for name in domain.verbs if name in self.operations] or list(domain.verbs)

    def directions_in(self, domain: Domain) -> list[str]:
        return [name for name in domain.relations if name in self.relations] or list(domain.relations)

    def hard_relations_in(self, domain: Domain) -> list[str]:
        return [name for name in domain.hard_relations if name in self.relations] or list(domain.hard_relations)

    def chain_lengths(self, own_hops: int, usual: range) -> list[int]:
        """For an operation that has so many hops beside its chain's."""
        return [hops - own_hops for hops in self.hops if hops - own_hops >= usual.start] if self.hops else list(usual)

    def allows(self, attributes: Mapping[str, str]) -> bool:
        return not any(set(description) <= set(attributes.values()) for description in self.held_out)


ANYTHING = Choices()
