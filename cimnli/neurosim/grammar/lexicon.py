"""From a text to the tokens of `english.lark`."""

import re
import tomllib
from collections.abc import Collection, Iterator
from itertools import dropwhile, product
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from cimnli.datasets.domain import Domain
from cimnli.models import Refusal

MAX_CHARACTERS = 1000
_WORDS = Path(__file__).with_name("words.toml")
UNKNOWN, _FILLER = "unknown", ""
_BEFORE_NOUN = ("ADJECTIVE", "the", "a", "that", "another")
# A comma before one of these only sets off a part of the same clause.
_CONTINUING = {
    "DIRECTION",
    "CLOSE_DIRECTION",
    "that",
    "except",
    "to",
    "into",
    "with",
    "near",
    "between",
    "nearest",
    "farthest",
    "instead",
}


class Word(NamedTuple):
    kind: str  # one of the grammar's capitals, or one of its quoted words
    meaning: str  # a domain's value or values, its attribute or relation, or a number
    typed: str = ""


class Lexicon:
    def __init__(self, domain: Domain, quoted: Collection[str]) -> None:
        """`quoted` are the words that the grammar spells out."""
        english = tomllib.loads(_WORDS.read_text("utf-8"))
        self._domain = domain
        self._contractions = english["contractions"]
        entries = {word: Word(word, word) for word in quoted}
        # A domain's verb means its operation, unless English has a finer sense for it.
        verbs = [(name, verb) for name, groups in domain.verbs.items() for group in groups.values() for verb in group]
        verbs += [(name, verb) for name, heard in domain.heard_verbs.items() for verb in heard]
        entries = {verb: Word(name, name) for name, verb in verbs} | entries
        entries |= {form: Word(word, word) for word, forms in english["forms"].items() for form in (word, *forms)}
        for name in (name for name, each in domain.attributes.items() if "{paint}" in " ".join(each.changes)):
            entries |= dict.fromkeys(("paint", *english["forms"]["paint"]), Word("ATTRIBUTE", name))
        entries |= dict.fromkeys(english["fillers"], Word(_FILLER, ""))
        entries |= {word: Word("NUMBER", str(n)) for word, n in english["numbers"].items()}
        entries |= {str(n): Word("NUMBER", str(n)) for n in range(2, 10)}
        entries |= {word: Word("ORDINAL", str(n)) for word, n in english["ordinals"].items()}
        self._english = dict(entries)
        entries |= dict(_domain_entries(domain))
        for name, relation in domain.relations.items():
            phrases = product(english["closely"], (*relation.words, *relation.heard))
            entries |= {f"{adverb} {phrase}": Word("CLOSE_DIRECTION", name) for adverb, phrase in phrases}
            entries |= dict.fromkeys(english["covering"].get(name, ()), Word("CLOSE_DIRECTION", name))
        entries |= dict.fromkeys(english["mass_nouns"], Word("THINGS", ""))
        self._entries = {tuple(self._split(phrase)): word for phrase, word in entries.items()}
        self._longest = max(map(len, self._entries))

    def read(self, text: str) -> list[Word]:
        if len(text) > MAX_CHARACTERS:
            raise Refusal(f"The instruction has more than {MAX_CHARACTERS} characters. Shorten it.")
        pieces = self._split(text)
        words: list[Word] = []
        while pieces:
            length = next((n for n in range(self._longest, 0, -1) if tuple(pieces[:n]) in self._entries), 0)
            typed = " ".join(pieces[: max(1, length)])
            word = self._entries.get(tuple(pieces[:length]), Word(UNKNOWN, ""))
            if word.kind == "NOUN" and not (words and words[-1].kind in _BEFORE_NOUN):
                word = self._english.get(typed, word)  # "can" is a noun only in "the green can"
            if word.kind != _FILLER:
                words.append(word._replace(typed=typed))
            pieces = pieces[max(1, length) :]
        return [word for k, word in enumerate(words) if not _is_soft_comma(words, k)]

    def _split(self, text: str) -> list[str]:
        plain = normalize("NFKC", text).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        plain = re.sub(r"-+>|=>|\N{RIGHTWARDS ARROW}", " to ", plain)
        plain = re.sub(r"(?<=\w)-(?=\w)|[\"\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}]", " ", plain)
        plain = re.sub(r"[\N{EN DASH}\N{EM DASH}]", ",", plain.strip().replace("\n", " . "))
        plain = re.sub(r"[\w']+", lambda found: self._contractions.get(found[0], found[0]), plain)
        plain = re.sub(r"(?<=s)'(?!\w)", "'s", plain)
        return re.findall(r"'(?:[sdm]|re|ve)\b|\w+|[^\w\s']", plain)

    def require_known(self, words: list[Word]) -> None:
        unknown = list(dict.fromkeys(word.typed for word in words if word.kind == UNKNOWN))
        if not unknown:
            return
        listed = " or ".join(f'"{word}"' for word in unknown[:5])
        known = "; ".join(
            f"{name} {', '.join(attribute.values)}" for name, attribute in self._domain.attributes.items()
        )
        raise Refusal(f"NeuroSIM knows no {listed} as an attribute, an object or an edit. Its objects have {known}.")


def _domain_entries(domain: Domain) -> Iterator[tuple[str, Word]]:
    for word in domain.nouns + domain.loose_nouns:
        yield from ((word, Word("THING", "")), (domain.plural(word), Word("THINGS", "")))
    for name, attribute in domain.attributes.items():
        for word in (*attribute.words, *attribute.heard, *attribute.loose):
            yield from ((word, Word("ATTRIBUTE", name)), (domain.plural(word), Word("ATTRIBUTES", name)))
            stem = f"re{word}".removesuffix("e")  # as a verb: "recolor", "resized"
            yield from ((verb, Word("ATTRIBUTE", name)) for verb in (f"re{word}", f"{stem}ed", f"{stem}ing"))
        for value, entry in attribute.values.items():
            yield from ((phrase, Word("POSTURE", value)) for phrase in entry.after_noun)
            for word in (*entry.spellings, *entry.loose):
                if name == domain.noun_attribute:
                    yield domain.plural(word), Word("NOUNS", value)
                    yield word, Word("NOUN", value)  # which is what "sheep" counts as
                    yield f"{word} shaped", Word("ADJECTIVE", value)
                else:
                    yield word, Word("ADJECTIVE", value)
                    if len(others := [other for other in attribute.values if other != value]) == 1:
                        yield from ((f"{no} {word}", Word("ADJECTIVE", others[0])) for no in ("not", "no longer"))
    for verb, value in domain.changing_verbs.items():
        yield verb, Word("VERB", value)
    for word, values in domain.adjectives.items():
        yield word, Word("ADJECTIVE", " ".join(values))
    for name, relation in domain.relations.items():
        for phrase in (*relation.words, *relation.heard, *relation.loose):
            yield phrase, Word("DIRECTION", name)


def _is_soft_comma(words: list[Word], index: int) -> bool:
    if words[index].kind != "," or not 0 < index < len(words) - 1:
        return False
    before, after = words[index - 1].kind, words[index + 1].kind
    # "The red, shiny ball" is one phrase, but "ball red, green cube blue" is two requests.
    between_adjectives = before == after == "ADJECTIVE" and not _ends_a_request(words[:index], words[index + 1 :])
    return after in _CONTINUING or between_adjectives or after == ","


def _ends_a_request(before: list[Word], after: list[Word]) -> bool:
    """Whether the adjective before a comma is a result, and a described object with a result of its own follows."""
    earlier = next((word.kind for word in reversed(before) if word.kind != "ADJECTIVE"), "")
    later = [word.kind for word in dropwhile(lambda word: word.kind == "ADJECTIVE", after)]
    return earlier in ("NOUN", "change") and later[:2] in (["NOUN", "ADJECTIVE"], ["NOUN", "change"])
