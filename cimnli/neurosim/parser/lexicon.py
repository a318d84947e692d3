"""The declared lexicon, and the rules that pull verbs, descriptions and relations out of a text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from unicodedata import category, normalize

from cimnli.datasets.programs import OPERATIONS, Description
from cimnli.datasets.vocabulary import (
    ALL_RELATIONS,
    ATTRIBUTE_OF,
    ATTRIBUTES,
    CONCEPTS,
    HARD_RELATIONS,
    HEARD_VERBS,
    NOUN_ATTRIBUTE,
    NOUNS,
    VERBS,
    Term,
    value_entry,
)
from cimnli.models import Refusal

MAX_CHARACTERS = 1000
MAX_RELATIONS = 4

_GRAMMAR = {
    "the": ["the"], "a": ["a", "an"], "it": ["it"], "its": ["its"], "of": ["of"], "to": ["to", "into", "with"],
    "find": ["find", "locate", "there is", "there's"], "and": ["and", "then", ",", ";", ".", ":", "!", "?"],
}  # fmt: skip
_RELATIVE = ["that is", "which is", "that's"]
_FILLERS = ["please", "kindly", "just", "now", "thanks", "thank you"]
_FILLERS += [f"{ask} you" for ask in ("can", "could", "would")] + ["i want you to", "i'd like you to"]
_FILLERS += [f"{at} the {whole}" for at in ("in", "from", "to") for whole in ("image", "picture", "photo", "scene")]
# They have no declared meaning.
_QUESTION_WORDS = ("what", "is", "are", "there", "any", "how", "many", "number")
_NEGATIONS = {"not", "no", "non", "never", "neither", "nor", "except", "without", "dont"}
_SEVERAL = {"all", "both", "each", "every", "everything"}

# What the network sees: the kind of each token. Which colour or relation it is has no bearing on structure.
KINDS = ("edge", "noun phrase", "adjective", "relation", "attribute", *OPERATIONS, *_GRAMMAR)
QUESTION_KINDS = (*KINDS, *_QUESTION_WORDS)

Entries = dict[tuple[str, ...], tuple[str, str]]  # words to their kind and meaning


def _entries() -> Entries:
    groups = [(words, kind, "") for kind, words in _GRAMMAR.items()] + [
        (_FILLERS, "filler", ""),
        (_RELATIVE, "relative", ""),
        ([*NOUNS], "noun", ""),
        (["other"], "other", ""),
    ]
    groups += [([*verbs], operation, "") for operation in VERBS for verbs in VERBS[operation].values()]
    groups += [([*verbs], operation, "") for operation, verbs in HEARD_VERBS.items()]
    values = {concept: value_entry(concept) for concept in CONCEPTS}
    named: dict[str, Mapping[str, Term]] = {"relation": ALL_RELATIONS, "attribute": ATTRIBUTES, "value": values}
    for kind, terms in named.items():
        groups += [([*term.words, *term.heard], kind, name) for name, term in terms.items()]
    return {tuple(phrase.split()): (kind, meaning) for words, kind, meaning in groups for phrase in words}


_ENTRIES = _entries()
_PLURALS = {
    (f"{word}s",): (kind, meaning)
    for (word, *_), (kind, meaning) in _ENTRIES.items()
    if kind == "noun" or ATTRIBUTE_OF.get(meaning) == NOUN_ATTRIBUTE
}
_QUESTION_ENTRIES = _ENTRIES | _PLURALS | {(word,): (word, "") for word in _QUESTION_WORDS}
_LONGEST = max(map(len, _ENTRIES))


@dataclass(frozen=True)
class Sentence:
    kinds: tuple[str, ...]
    phrases: tuple[Description, ...]  # one for each noun phrase or adjective, in the text's order
    relations: tuple[str, ...]
    attributes: tuple[str, ...]  # named outright, as in "the color of"

    @property
    def operation(self) -> str:
        operations = [kind for kind in self.kinds if kind in OPERATIONS]
        if len(operations) != 1:
            raise Refusal(f"The instruction asks for {len(operations) or 'no'} edits. Give one: add, remove or change.")
        return operations[0]


def read(text: str) -> Sentence:
    sentence = _gathered(_tokens(text, _ENTRIES))
    if sentence.kinds[:1] == ("attribute",) and not set(sentence.kinds) & set(OPERATIONS):  # "color the cube red"
        sentence = replace(sentence, kinds=("change", *sentence.kinds[1:]))
    if len(sentence.relations) > MAX_RELATIONS:
        raise Refusal(f"The instruction has more than {MAX_RELATIONS} relations. Shorten it.")
    return replace(sentence, kinds=tuple(_completed(sentence)))


def read_question(text: str) -> Sentence:
    return _gathered(_tokens(text, _QUESTION_ENTRIES))


def _gathered(tokens: list[tuple[str, str]]) -> Sentence:
    kinds: list[str] = []
    meanings: dict[str, list[str]] = {"relation": [], "attribute": []}
    phrases: list[Description] = []
    for kind, meaning in tokens:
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
    ordered = tuple(tuple(sorted(set(phrase), key=CONCEPTS.index)) for phrase in phrases)
    return Sentence(tuple(kinds), ordered, tuple(meanings["relation"]), tuple(meanings["attribute"]))


def _completed(sentence: Sentence) -> Iterator[str]:
    """Its kinds, with one spelling for the small words that people vary: "remove cube", "make it a ball"."""
    kinds = list(sentence.kinds)
    if sentence.operation == "change" and kinds[-1] in ("noun phrase", "adjective"):
        value = kinds.pop()
        for optional in ("a", "to"):
            kinds = kinds[:-1] if kinds[-1] == optional else kinds
        kinds += ["to", value]
    for before, kind in pairwise(("edge", *kinds)):
        if kind in ("noun phrase", "attribute") and before in (*OPERATIONS, "find", "relation", "of"):
            yield "a" if before == "add" else "the"
        yield "the" if kind == "a" and before in ("remove", "find", "relation") else kind


def _tokens(text: str, entries: Entries) -> list[tuple[str, str]]:
    if len(text) > MAX_CHARACTERS:
        raise Refusal(f"The instruction is over {MAX_CHARACTERS} characters long. Shorten it.")
    plain = normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    words = [word for word in re.findall(r"\w+(?:'\w+)?|\S", plain) if not _silent(word)]
    if negation := next((word for word in words if word in _NEGATIONS or word.endswith("n't")), None):
        raise Refusal(f"NeuroSIM can't follow a negation ({negation!r}). Say what the object is instead.")
    words = [part for word in words for part in (("a", "other") if word == "another" else (word,))]
    tokens: list[tuple[str, str]] = []
    joined = False
    while words:
        if not (match := _longest(words, entries)):
            raise _unknown(words[0])
        kind, meaning = entries[match]
        words = words[len(match) :]
        if kind == "and":
            joined = True
        elif kind == "relative":
            if (
                entries.get(_longest(words, entries), ("",))[0] != "relation"
            ):  # "that is red" could pass for a new value
                raise Refusal(
                    f'NeuroSIM follows "{" ".join(match)}" only before a relation. Put attributes before the noun.'
                )
        elif kind != "filler":
            # A pause means nothing before a verb or between adjectives. In "left of X and behind Y" it does.
            between_adjectives = kind == "value" and _ends_in_adjective(tokens)
            if joined and tokens and kind not in OPERATIONS and not between_adjectives:
                tokens.append(("and", ""))
            tokens.append((kind, meaning))
            joined = False
    return list(_without_other(tokens))


def _without_other(tokens: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """A hard relation leaves its anchor out anyway. Anywhere else, the word could change which object is meant."""
    for k, token in enumerate(tokens):
        if token[0] != "other":
            yield token
        elif next((m for kind, m in tokens[k:] if kind in ("relation", "the", "a", "it")), "") not in HARD_RELATIONS:
            raise Refusal('NeuroSIM follows "other" only as in "the other cube of the same color as ...". Drop it.')


def _longest(words: list[str], entries: Entries) -> tuple[str, ...]:
    """The entry that they begin with, or ()."""
    return next((key for n in range(_LONGEST, 0, -1) if (key := tuple(words[:n])) in entries), ())


def _silent(word: str) -> bool:
    """Quotes, brackets, dashes and invisible marks. Any other symbol may mean something."""
    return len(word) == 1 and (word in "\"'`" or category(word) in ("Pi", "Pf", "Ps", "Pe", "Pd", "Cf"))


def _unknown(word: str) -> Refusal:
    if word in _SEVERAL or (word,) in _PLURALS:
        return Refusal(f"NeuroSIM edits one object at a time, so it can't follow {word!r}. Describe exactly one.")
    return Refusal(f"NeuroSIM doesn't know the word {word!r}. Describe objects as: {', '.join(CONCEPTS)}.")


def _ends_in_adjective(tokens: list[tuple[str, str]]) -> bool:
    return bool(tokens) and tokens[-1][0] == "value" and ATTRIBUTE_OF[tokens[-1][1]] != NOUN_ATTRIBUTE
