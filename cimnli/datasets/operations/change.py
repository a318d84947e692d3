"""Change, as in "Make the cube red"."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from cimnli.datasets.domain import Domain
from cimnli.datasets.facts import Facts
from cimnli.datasets.operations.edit import Attributes, Edit, Sampler
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.phrasing import Phraser, indefinite
from cimnli.datasets.programs import Chain, Node, Program


@dataclass(frozen=True)
class Change(Edit):
    name = "change"

    attribute: str
    value: str

    def program(self, domain: Domain) -> Program:
        return self.chain.program(domain, f"{self.name}_{self.attribute}", [self.value])

    @classmethod
    def from_node(cls, chain: Chain, node: Node, domain: Domain) -> Self:
        [value] = node.value_inputs
        return cls(chain, domain.attribute_of[value], value)

    def outcome(self, selected: int, facts: Facts) -> Outcome:
        facts.value(selected, self.attribute)  # it fails for an object that lacks the attribute
        return Outcome(changed={selected: {self.attribute: self.value}})

    def command(self, it: str, verbs: Mapping[str, str], phraser: Phraser) -> str:
        attribute = phraser.domain.attributes[self.attribute]
        value = phraser.word(self.value)
        general = "{set} its {attribute} to {value}" if it == "it" else "{set} the {attribute} of {it} to {value}"
        template = phraser.rng.choice([general, *attribute.changes])
        forms = {"value": value, "a_value": indefinite(value), "verb": attribute.values[self.value].verb}
        return template.format(it=it, attribute=attribute.words[0], **forms, **verbs)

    @classmethod
    def variants(cls, sampler: Sampler) -> Sequence[str]:
        return sampler.balanced(f"{sampler.purpose} attribute", list(sampler.domain.attributes))

    @classmethod
    def proposals(cls, chain: Chain, variant: str, subjects: Sequence[Attributes], sampler: Sampler) -> Iterable[Self]:
        domain = sampler.domain
        if not all(variant in subject for subject in subjects):
            return []
        possible = [domain.alternatives(subject[variant]) for subject in subjects]
        others = [value for value in domain.attributes[variant].values if all(value in each for each in possible)]
        return [cls(chain, variant, value) for value in sampler.shuffled(others)]
