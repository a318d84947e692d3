"""A world as a value: its attributes, their words, its relations and its bodies. `domains/` has a file for each."""

import math
import tomllib
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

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


class Part(NamedTuple):
    """A rounded box, in a body that fits between -1 and 1 along each axis."""

    corner: float = 0  # its rounding as seen from above: 1 makes it round
    rim: float = 0  # its rounding at the top and the bottom, up to `corner`
    centre: tuple[float, float, float] = (0, 0, 0)
    halves: tuple[float, float, float] = (1, 1, 1)  # of its length, width and height


class Look(_Entry):
    """What an object's attributes amount to for a renderer."""

    scale: float
    rgb: tuple[int, int, int]
    reflective: bool
    parts: tuple[Part, ...]

    @cached_property
    def reach(self) -> float:
        """The radius of a circle around its footprint."""
        radii = []
        for corner, _, (x, y, _), (half_x, half_y, _) in self.parts:
            to_the_rounding = math.hypot(abs(x) + half_x * (1 - corner), abs(y) + half_y * (1 - corner))
            radii.append(to_the_rounding + corner * max(half_x, half_y))
        return self.scale * max(radii)


class Term(_Entry):
    words: tuple[str, ...]  # that the generator writes
    heard: tuple[str, ...] = ()  # further spellings that a parser accepts
    loose: tuple[str, ...] = ()  # everyday words for it, which only the grammar takes


class Value(Term):
    look: dict[str, Any] = {}  # its share of a Look


class Attribute(Term):
    values: dict[str, Value]
    changes: tuple[str, ...]  # templates that ask for a new value


class Domain(_Entry):
    name: str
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

    def look(self, attributes: Mapping[str, str]) -> Look:
        values = tuple(attributes.values())
        if values not in self._looks:
            self._looks[values] = Look(**{k: share for value in values for k, share in self.value(value).look.items()})
        return self._looks[values]

    def require(self, trained_on: str | None, model: str) -> None:
        """Refuses weights that were trained in another domain."""
        if trained_on not in (None, self.name):
            raise CimnliError(f"{model} was trained on {trained_on} scenes, not {self.name}. Train it on this domain.")

    @cached_property
    def _looks(self) -> dict[tuple[str, ...], Look]:
        return {}


@cache
def load_domain(name: str) -> Domain:
    files = {path.stem: path for path in FOLDER.glob("*.toml")}
    if name not in files:
        raise unknown_name("domain", name, files)
    return Domain(name=name, **tomllib.loads(files[name].read_text("utf-8")))
