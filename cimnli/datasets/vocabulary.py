"""The attributes, values, relations and verbs of the domain, read from `vocabulary.toml`."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import BaseModel, ConfigDict


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Term(_Entry):
    words: tuple[str, ...]
    heard: tuple[str, ...] = ()


class Value(Term):
    look: dict[str, Any]


class Attribute(Term):
    values: dict[str, Value]
    changes: tuple[str, ...]


class Relation(Term):
    direction: tuple[float, float, float]


class Look(_Entry):
    """What an object's attributes amount to for a renderer."""

    scale: float
    rgb: tuple[int, int, int]
    reflective: bool
    corner: float
    rim: float


class _Vocabulary(_Entry):
    nouns: tuple[str, ...]
    attributes: dict[str, Attribute]
    relations: dict[str, Relation]
    nearest: Term
    same: Term
    verbs: dict[str, dict[str, tuple[str, ...]]]
    heard_verbs: dict[str, tuple[str, ...]]


_VOCABULARY = _Vocabulary(**tomllib.loads((files(__package__) / "vocabulary.toml").read_text("utf-8")))

NOUNS = _VOCABULARY.nouns
ATTRIBUTES = _VOCABULARY.attributes
RELATIONS = _VOCABULARY.relations
VERBS = _VOCABULARY.verbs
HEARD_VERBS = _VOCABULARY.heard_verbs
NOUN_ATTRIBUTE = list(ATTRIBUTES)[-1]
ATTRIBUTE_OF = {value: name for name, attribute in ATTRIBUTES.items() for value in attribute.values}
CONCEPTS = tuple(ATTRIBUTE_OF)
# Where each attribute's values lie among CONCEPTS.
SPANS = {
    name: slice(first := CONCEPTS.index(next(iter(attribute.values))), first + len(attribute.values))
    for name, attribute in ATTRIBUTES.items()
}


def _same(attribute: Attribute) -> Term:
    same, names = _VOCABULARY.same, (*attribute.words, *attribute.heard)
    return Term(
        words=tuple(form.format(names[0]) for form in same.words),
        heard=tuple(form.format(name) for form in (*same.words, *same.heard) for name in names),
    )


NEAREST = "nearest"
SHARED = {f"same_{name}": name for name in ATTRIBUTES}  # the attribute that each of these relations compares
HARD_RELATIONS = {NEAREST: _VOCABULARY.nearest} | {same: _same(ATTRIBUTES[name]) for same, name in SHARED.items()}
ALL_RELATIONS: dict[str, Term] = {**RELATIONS, **HARD_RELATIONS}


def value_entry(value: str) -> Value:
    return ATTRIBUTES[ATTRIBUTE_OF[value]].values[value]


def look_of(attributes: Mapping[str, str]) -> Look:
    return _look_of(tuple(attributes.values()))


@cache
def _look_of(values: tuple[str, ...]) -> Look:
    return Look(**{key: part for value in values for key, part in value_entry(value).look.items()})
