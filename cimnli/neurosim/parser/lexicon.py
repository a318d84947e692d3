"""The declared lexicon, and the rules that pull verbs, descriptions and relations out of a text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from cimnli.datasets.programs import OPERATIONS, Description
from cimnli.datasets.vocabulary import (
    ATTRIBUTE_OF,
    ATTRIBUTES,
    CONCEPTS,
    NOUN_ATTRIBUTE,
    NOUNS,
    RELATIONS,
    VERBS,
    Term,
    value_entry,
)
from cimnli.models import Refusal

MAX_CHARACTERS = 1000
MAX_RELATIONS = 4

_GRAMMAR = {
    "the": ["the"], "a": ["a", "an"], "it": ["it"], "its": ["its"], "of": ["of"], "to": ["to", "into"],
    "find": ["find", "locate", "there is", "there's"], "and": ["and", "then", ",", ";", ".", ":", "!", "?"],
}  # fmt: skip
_FILLERS = ["please", "that is", "which is", "that's"]
_NEGATIONS = {"not", "no", "non", "never", "neither", "nor", "except", "without"}

# What the network sees: the kind of each token. Which colour or relation it is has no bearing on structure.
KINDS = ("edge", "noun phrase", "adjective", "relation", "attribute", *OPERATIONS, *_GRAMMAR)


def _entries() -> dict[tuple[str, ...], tuple[str, str]]:
    """Words to (kind, meaning)."""
    groups = [(words, kind, "") for kind, words in _GRAMMAR.items()] + [
        (_FILLERS, "filler", ""),
        ([*NOUNS], "noun", ""),
    ]
    groups += [([*verbs], operation, "") for operation in VERBS for verbs in VERBS[operation].values()]
    values = {concept: value_entry(concept) for concept in CONCEPTS}
    named: dict[str, Mapping[str, Term]] = {"relation": RELATIONS, "attribute": ATTRIBUTES, "value": values}
    for kind, terms in named.items():
        groups += [([*term.words, *term.heard], kind, name) for name, term in terms.items()]
    return {tuple(phrase.split()): (kind, meaning) for words, kind, meaning in groups for phrase in words}


_ENTRIES = _entries()
_LONGEST = max(map(len, _ENTRIES))


@dataclass(frozen=True)
class Sentence:
    kinds: tuple[str, ...]
    operation: str
    phrases: tuple[Description, ...]  # one for each noun phrase or adjective, in the text's order
    relations: tuple[str, ...]
    attributes: tuple[str, ...]  # named outright, as in "the color of"


def read(text: str) -> Sentence:
    kinds: list[str] = []
    meanings: dict[str, list[str]] = {"relation": [], "attribute": []}
    phrases: list[Description] = []
    for kind, meaning in _tokens(text):
        if kind in ("value", "noun"):
            if kinds[-1:] != ["adjective"]:  # adjectives gather until a noun closes them
                kinds.append("adjective")
                phrases.append(())
            phrases[-1] += (meaning,) if meaning else ()
            if kind == "noun" or ATTRIBUTE_OF[meaning] == NOUN_ATTRIBUTE:
                kinds[-1] = "noun phrase"
        else:
            kinds.append(kind)
            meanings.get(kind, []).append(meaning)
            if kinds[-4:] == ["the", "attribute", "of", "it"]:
                kinds[-4:] = ["its", "attribute"]
    operations = [kind for kind in kinds if kind in OPERATIONS]
    if len(operations) != 1:
        raise Refusal(f"The instruction asks for {len(operations) or 'no'} edits. Give one: add, remove or change.")
    if len(meanings["relation"]) > MAX_RELATIONS:
        raise Refusal(f"The instruction has more than {MAX_RELATIONS} relations. Shorten it.")
    ordered = tuple(tuple(sorted(phrase, key=CONCEPTS.index)) for phrase in phrases)
    return Sentence(tuple(kinds), operations[0], ordered, tuple(meanings["relation"]), tuple(meanings["attribute"]))


def _tokens(text: str) -> list[tuple[str, str]]:
    if len(text) > MAX_CHARACTERS:
        raise Refusal(f"The instruction is over {MAX_CHARACTERS} characters long. Shorten it.")
    words = re.findall(r"\w+(?:'\w+)?|[,;.:!?]", text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    tokens: list[tuple[str, str]] = []
    joined = False
    while words:
        match = next((key for n in range(_LONGEST, 0, -1) if (key := tuple(words[:n])) in _ENTRIES), None)
        if match is None:
            if words[0] in _NEGATIONS or words[0].endswith("n't"):
                raise Refusal(f"NeuroSIM can't follow a negation ({words[0]!r}). Say what the object is instead.")
            raise Refusal(f"NeuroSIM doesn't know the word {words[0]!r}. Describe objects as: {', '.join(CONCEPTS)}.")
        kind, meaning = _ENTRIES[match]
        words = words[len(match) :]
        if kind == "and":
            joined = True
        elif kind != "filler":
            # A pause means nothing before a verb or between adjectives. In "left of X and behind Y" it does.
            between_adjectives = kind == "value" and _ends_in_adjective(tokens)
            if joined and tokens and kind not in OPERATIONS and not between_adjectives:
                tokens.append(("and", ""))
            tokens.append((kind, meaning))
            joined = False
    return tokens


def _ends_in_adjective(tokens: list[tuple[str, str]]) -> bool:
    return bool(tokens) and tokens[-1][0] == "value" and ATTRIBUTE_OF[tokens[-1][1]] != NOUN_ATTRIBUTE
