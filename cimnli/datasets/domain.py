"""A world as a value: its attributes, their words, its relations and its bodies. `domains/` has a file for each."""

import tomllib
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from cimnli.datasets.bodies import Look, Paint
from cimnli.errors import CimnliError, unknown_name

FOLDER = Path(__file__).parent / "domains"
CLEVR = "clevr"

NEAREST = "nearest"
SAME = "same_"  # followed by an attribute, as in same_color


def shared_attribute(relation: str) -> str | None:
    """The attribute that a relation such as same_color compares."""
    return relation.removeprefix(SAME) if relation.startswith(SAME) else None


def is_hard(relation: str) -> bool:
    """Whether it is one of the hard split's relations, and not a direction."""
    return relation == NEAREST or relation.startswith(SAME)


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Term(_Entry):
    words: tuple[str, ...]  # that the generator writes
    heard: tuple[str, ...] = ()  # further spellings that a parser accepts
    loose: tuple[str, ...] = ()  # everyday words for it, which only the grammar takes


class Value(Term):
    look: dict[str, Any] = {}  # its share of a Look
    verb: str | None = None  # that asks for it as a result, as "face left" does
    after_noun: tuple[str, ...] = ()  # for the grammar, as in "the pig facing left"
    lacks: tuple[str, ...] = ()  # of a noun: the attributes that such an object doesn't have

    @property
    def spellings(self) -> tuple[str, ...]:
        """All that a parser of the datasets' sentences must know."""
        return (*self.words, *self.heard, *([self.verb] if self.verb else []))


class Attribute(Term):
    values: dict[str, Value]
    changes: tuple[str, ...]  # templates that ask for a new value


class Domain(_Entry):
    name: str
    studio: str = CLEVR  # in which it is rendered
    # How many objects a scene has, under the names that a preset can give in place of a range.
    objects: dict[str, tuple[int, int]] = {"usual": (3, 8), "hard": (5, 8), "large": (10, 13), "crowded": (9, 14)}
    least_shown: float = 0  # the share of an object that others must leave in view, for its attributes to show
    nouns: tuple[str, ...]  # for an object of any kind
    attributes: dict[str, Attribute]  # in the order of an English noun phrase
    relations: dict[str, Term]
    nearest: Term
    same: Term
    verbs: dict[str, dict[str, tuple[str, ...]]]  # by operation and group
    heard_verbs: dict[str, tuple[str, ...]] = {}
    loose_nouns: tuple[str, ...] = ()
    adjectives: dict[str, tuple[str, ...]] = {}  # for the grammar: words that state several values, or a noun's
    changing_verbs: dict[str, str] = {}  # likewise: verbs that state their own new value
    plurals: dict[str, str] = {}  # of the words that don't just gain an "s"
    paints: dict[str, Paint] = {}  # for the boxes of bodies

    @cached_property
    def noun_attribute(self) -> str:
        return list(self.attributes)[-1]

    @cached_property
    def attribute_of(self) -> dict[str, str]:
        return {value: name for name, attribute in self.attributes.items() for value in attribute.values}

    @cached_property
    def concepts(self) -> tuple[str, ...]:
        """The values of all attributes."""
        return tuple(self.attribute_of)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each attribute's values lie among `concepts`."""
        spans = {}
        for name, attribute in self.attributes.items():
            start = self.concepts.index(next(iter(attribute.values)))
            spans[name] = slice(start, start + len(attribute.values))
        return spans

    @cached_property
    def same_relations(self) -> dict[str, Term]:
        relations = {}
        for name, attribute in self.attributes.items():
            spellings = (*attribute.words, *attribute.heard)
            relations[SAME + name] = Term(
                words=tuple(form.format(spellings[0]) for form in self.same.words),
                heard=tuple(form.format(word) for form in (*self.same.words, *self.same.heard) for word in spellings),
            )
        return relations

    @cached_property
    def hard_relations(self) -> dict[str, Term]:
        return {NEAREST: self.nearest} | self.same_relations

    @cached_property
    def all_relations(self) -> dict[str, Term]:
        return self.relations | self.hard_relations

    def value(self, concept: str) -> Value:
        return self.attributes[self.attribute_of[concept]].values[concept]

    def plural(self, phrase: str) -> str:
        before, space, noun = phrase.rpartition(" ")
        return before + space + self.plurals.get(noun, f"{noun}es" if noun.endswith(("x", "s", "sh")) else f"{noun}s")

    def attributes_of(self, noun: str | None) -> list[str]:
        """Those that an object of this kind has. All of them, if the kind is unknown."""
        lacking = self.value(noun).lacks if noun in self.attribute_of else ()
        return [name for name in self.attributes if name not in lacking]

    def proper(self, attributes: Mapping[str, str]) -> dict[str, str]:
        """In the domain's order, and without those that its noun lacks."""
        had = self.attributes_of(attributes.get(self.noun_attribute))
        return {name: attributes[name] for name in had if name in attributes}

    def is_complete(self, attributes: Mapping[str, object]) -> bool:
        """Whether they state all that an object of their noun has, and no more."""
        return attributes.keys() == {*self.attributes_of(str(attributes.get(self.noun_attribute)))}

    def alternatives(self, value: str) -> list[str]:
        """What it can change to. A boat can't become a pig, since nothing says which way that would face."""
        values = self.attributes[self.attribute_of[value]].values
        return [other for other, entry in values.items() if other != value and entry.lacks == values[value].lacks]

    @cached_property
    def mirror_images(self) -> dict[str, str]:
        """The values that turn into another in a mirror."""
        by_heading = {self.value(concept).look.get("heading"): concept for concept in self.concepts}
        sides = [by_heading[side] for side in ("left", "right") if side in by_heading]
        return dict(zip(sides, reversed(sides), strict=True))

    def look(self, attributes: Mapping[str, str]) -> Look:
        values = tuple(attributes.values())
        if values not in self._looks:
            shares = [self.value(value).look for value in self.proper(attributes).values()]
            self._looks[values] = Look.of({key: each for share in shares for key, each in share.items()}, self.paints)
        return self._looks[values]

    def tagged(self, stem: str) -> str:
        """The name of a file that each domain has of its own. CLEVR's bears no tag, as in the first release."""
        return stem if self.name == CLEVR else f"{stem}-{self.name}"

    def require(self, trained_on: str | None, model: str) -> None:
        """Refuses weights that were trained in another domain."""
        if trained_on not in (None, self.name):
            raise CimnliError(f"{model} was trained on {trained_on} scenes, not {self.name}. Train it on this domain.")

    @cached_property
    def _looks(self) -> dict[tuple[str, ...], Look]:
        return {}


def domain_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}


@cache
def load_domain(name: str) -> Domain:
    files = domain_files()
    if name not in files:
        raise unknown_name("domain", name, files)
    return Domain(name=name, **tomllib.loads(files[name].read_text("utf-8")))
