"""English noun phrases for chains. Every relation attaches to the noun just before it."""

from dataclasses import dataclass
from random import Random

from cimnli.datasets.domain import Domain, is_hard, shared_attribute
from cimnli.datasets.programs import Chain, Description


@dataclass(frozen=True)
class Phraser:
    """Draws one of the domain's spellings for each word. `explicit` puts "that is" before every relation."""

    domain: Domain
    rng: Random

    def phrase(self, chain: Chain, explicit: bool = False) -> str:
        """ "cube left of the ball that is behind the red thing", without its article."""
        text = self.noun(chain.descriptions[0])
        for relation, description in zip(chain.relations, chain.descriptions[1:], strict=True):
            text = f"{self.hop(description, relation, explicit)} the {text}"
        return text

    def hop(self, description: Description, relation: str, explicit: bool) -> str:
        return f"{with_other(self.noun(description), relation)} {self._link(relation, explicit)}"

    def noun(self, description: Description) -> str:
        words = [self.word(value) for value in description]
        if not description or self.domain.attribute_of[description[-1]] != self.domain.noun_attribute:
            words.append(self.rng.choice(self.domain.nouns))
        return " ".join(words)

    def word(self, value: str) -> str:
        return self.rng.choice(self.domain.value(value).words)

    def _link(self, relation: str, explicit: bool) -> str:
        links = self.domain.all_relations[relation].words
        if is_hard(relation):
            return self.rng.choice([link for link in links if is_clause(link) or not explicit])
        return ("that is " if explicit or self.rng.random() < 0.5 else "") + self.rng.choice(links)


def with_other(noun: str, relation: str) -> str:
    """Whether or not the anchor fits the noun too: leaving it out would tell something of the anchor."""
    return f"other {noun}" if shared_attribute(relation) else noun


def is_clause(link: str) -> bool:
    return link.startswith("that ")


def indefinite(phrase: str) -> str:
    if phrase.startswith("other "):
        return f"an{phrase}"
    return f"{'an' if phrase.startswith(tuple('aeiou')) else 'a'} {phrase}"
