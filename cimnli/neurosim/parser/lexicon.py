"""The declared lexicon, and the rules that pull verbs, descriptions and relations out of a text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from unicodedata import category, normalize

from cimnli.datasets.domain import Domain, Term, is_hard
from cimnli.datasets.programs import Description
from cimnli.models import Refusal

OPERATIONS = ("add", "remove", "change")  # those that this parser has rules for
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


class Lexicon:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._entries = _entries(domain)
        self._plurals: Entries = {
            (*before, domain.plural(word)): (kind, meaning)
            for (*before, word), (kind, meaning) in self._entries.items()
            if kind == "noun" or self._is_noun(meaning)
        }
        self._question_entries = self._entries | self._plurals | {(word,): (word, "") for word in _QUESTION_WORDS}
        self._longest_entry = max(map(len, self._entries))

    def read(self, text: str) -> Sentence:
        sentence = self._gathered(self._tokens(text, self._entries))
        if sentence.kinds[:1] == ("attribute",) and not set(sentence.kinds) & set(OPERATIONS):  # "color the cube red"
            sentence = replace(sentence, kinds=("change", *sentence.kinds[1:]))
        if len(sentence.relations) > MAX_RELATIONS:
            raise Refusal(f"The instruction has more than {MAX_RELATIONS} relations. Shorten it.")
        return replace(sentence, kinds=tuple(_completed(sentence)))

    def read_question(self, text: str) -> Sentence:
        return self._gathered(self._tokens(text, self._question_entries))

    def _gathered(self, tokens: list[tuple[str, str]]) -> Sentence:
        kinds: list[str] = []
        meanings: dict[str, list[str]] = {"relation": [], "attribute": []}
        phrases: list[Description] = []
        for kind, meaning in tokens:
            if kind in ("value", "noun"):
                if kinds[-1:] != ["adjective"]:  # adjectives gather until a noun closes them
                    kinds.append("adjective")
                    phrases.append(())
                phrases[-1] += (meaning,) if meaning else ()
                if kind == "noun" or self._is_noun(meaning):
                    kinds[-1] = "noun phrase"
            else:
                kinds.append(kind)
                meanings.get(kind, []).append(meaning)
                if kinds[-4:] == ["the", "attribute", "of", "it"]:
                    kinds[-4:] = ["its", "attribute"]
        ordered = tuple(tuple(sorted(set(phrase), key=self.domain.concepts.index)) for phrase in phrases)
        return Sentence(tuple(kinds), ordered, tuple(meanings["relation"]), tuple(meanings["attribute"]))

    def _tokens(self, text: str, entries: Entries) -> list[tuple[str, str]]:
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
            if not (match := self._longest(words, entries)):
                raise self._unknown(words[0])
            kind, meaning = entries[match]
            words = words[len(match) :]
            if kind == "and":
                joined = True
            elif kind == "relative":
                following = entries.get(self._longest(words, entries), ("",))[0]
                if following != "relation":  # "that is red" could pass for a new value
                    raise Refusal(
                        f'NeuroSIM follows "{" ".join(match)}" only before a relation. Put attributes before the noun.'
                    )
            elif kind != "filler":
                # A pause means nothing before a verb or between adjectives. In "left of X and behind Y" it does.
                between_adjectives = kind == "value" and self._ends_in_adjective(tokens)
                if joined and tokens and kind not in OPERATIONS and not between_adjectives:
                    tokens.append(("and", ""))
                tokens.append((kind, meaning))
                joined = False
        return list(_without_other(tokens))

    def _longest(self, words: list[str], entries: Entries) -> tuple[str, ...]:
        """The entry that they begin with, or ()."""
        return next((key for n in range(self._longest_entry, 0, -1) if (key := tuple(words[:n])) in entries), ())

    def _unknown(self, word: str) -> Refusal:
        if word in _SEVERAL or (word,) in self._plurals:
            return Refusal(f"NeuroSIM edits one object at a time, so it can't follow {word!r}. Describe exactly one.")
        return Refusal(
            f"NeuroSIM doesn't know the word {word!r}. Describe objects as: {', '.join(self.domain.concepts)}."
        )

    def _ends_in_adjective(self, tokens: list[tuple[str, str]]) -> bool:
        return bool(tokens) and tokens[-1][0] == "value" and not self._is_noun(tokens[-1][1])

    def _is_noun(self, value: str) -> bool:
        return self.domain.attribute_of.get(value) == self.domain.noun_attribute


def _entries(domain: Domain) -> Entries:
    groups: list[tuple[Sequence[str], str, str]] = [(words, kind, "") for kind, words in _GRAMMAR.items()]
    groups += [
        (_FILLERS, "filler", ""),
        (_RELATIVE, "relative", ""),
        (domain.nouns, "noun", ""),
        (["other"], "other", ""),
    ]
    for operation in OPERATIONS:
        groups += [(verbs, operation, "") for verbs in domain.verbs.get(operation, {}).values()]
        groups.append((domain.heard_verbs.get(operation, ()), operation, ""))
    named: dict[str, Mapping[str, Term]] = {"relation": domain.all_relations, "attribute": domain.attributes}
    for kind, terms in named.items():
        groups += [([*term.words, *term.heard], kind, name) for name, term in terms.items()]
    groups += [(domain.value(concept).spellings, "value", concept) for concept in domain.concepts]
    return {tuple(re.split("[ -]", phrase)): (kind, meaning) for words, kind, meaning in groups for phrase in words}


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


def _without_other(tokens: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """A hard relation leaves its anchor out anyway. Anywhere else, the word could change which object is meant."""
    for k, token in enumerate(tokens):
        if token[0] != "other":
            yield token
        elif not is_hard(next((m for kind, m in tokens[k:] if kind in ("relation", "the", "a", "it")), "")):
            raise Refusal('NeuroSIM follows "other" only as in "the other cube of the same color as ...". Drop it.')


def _silent(word: str) -> bool:
    """Quotes, brackets, dashes and invisible marks. Any other symbol may mean something."""
    return len(word) == 1 and (word in "\"'`" or category(word) in ("Pi", "Pf", "Ps", "Pe", "Pd", "Cf"))
