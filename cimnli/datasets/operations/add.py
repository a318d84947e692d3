"""Add, as in "Add a small red metal ball left of the cube"."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from cimnli.datasets.domain import Domain
from cimnli.datasets.facts import Facts
from cimnli.datasets.operations.edit import Attributes, Edit, Sampler
from cimnli.datasets.outcome import Constraint, Outcome, Placed
from cimnli.datasets.phrasing import Phraser, indefinite
from cimnli.datasets.programs import Chain, Node, Program

_TEMPLATES = ["{add} {new} {relation} {it}"]

Variant = tuple[Attributes, str]


@dataclass(frozen=True)
class Add(Edit):
    name = "add"
    own_hops = 1
    needs_room = True

    attributes: Attributes
    relation: str  # of the new object to the selected one

    def program(self, domain: Domain) -> Program:
        return self.chain.program(domain, self.name, [self.relation, *self.attributes.values()])

    @classmethod
    def from_node(cls, chain: Chain, node: Node, domain: Domain) -> Self:
        relation, *values = node.value_inputs
        attributes = {domain.attribute_of[value]: value for value in values}
        if len(attributes) < len(values) or not domain.is_complete(attributes):
            raise ValueError("a new object needs one value of each of its attributes")
        return cls(chain, domain.proper(attributes), relation)

    def outcome(self, selected: int, facts: Facts) -> Outcome:
        return Outcome(placed=(Placed(self.attributes, (Constraint(self.relation, selected),)),))

    def command(self, it: str, verbs: Mapping[str, str], phraser: Phraser) -> str:
        new = indefinite(phraser.noun(tuple(self.attributes.values())))
        relation = phraser.rng.choice(phraser.domain.relations[self.relation].words)
        return phraser.rng.choice(_TEMPLATES).format(it=it, new=new, relation=relation, **verbs)

    @classmethod
    def variants(cls, sampler: Sampler) -> Sequence[Variant]:
        attributes = sampler.new_object()
        relations = sampler.balanced("placement", sampler.directions)
        return [(attributes, relation) for relation in relations] if attributes else []

    @classmethod
    def proposals(
        cls, chain: Chain, variant: Variant, subjects: Sequence[Attributes], sampler: Sampler
    ) -> Iterable[Self]:
        return [cls(chain, *variant)]
