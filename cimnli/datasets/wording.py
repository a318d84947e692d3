"""English for edits and questions. Every relation attaches to the noun just before it."""

from random import Random
from typing import Any

from cimnli.datasets.programs import Chain, Description, Edit, Program
from cimnli.datasets.vocabulary import (
    ALL_RELATIONS,
    ATTRIBUTE_OF,
    ATTRIBUTES,
    HARD_RELATIONS,
    NOUN_ATTRIBUTE,
    NOUNS,
    RELATIONS,
    SHARED,
    VERBS,
    value_entry,
)

_COMMANDS = {
    "add": ["{add} {new} {placement} {it}"],
    "remove": ["{remove} {it}"],
    "change": ["{set} the {attribute} of {it} to {value}"],  # beside each attribute's own `changes`
}
_FRAMES = {
    "plain": ["{command}.", "{command}.", "{command}.", "please {command}."],
    # The object is introduced, then edited as "it".
    "introduced": ["there is {a}, {command}.", "there is {a}; {command}.", "there is {a}. {Command}.",
                   "find {the}, and {command}.", "locate {the}, then {command}."],
    # The last anchor is introduced, and the last hop starts from "it".
    "anchored": ["there is {a}. {Command}.", "find {the}, then {command}."],
}  # fmt: skip


def word_edit(edit: Edit, rng: Random) -> str:
    chain = edit.chain
    # A hard hop from "it" would lead elsewhere if "it" could pass for an inner anchor, or for the new object.
    anchors = edit.hops == 1 if chain.hard else bool(chain.relations)
    family = rng.choice(["plain", "plain", "introduced", "introduced", *["anchored"] * anchors])
    # "Add a cube left of the ball behind the cylinder" could place the cube twice; "that is" settles it.
    explicit = edit.operation == "add"
    if family == "plain":
        subject, it = "", "the " + _phrase(chain, rng, explicit)
    elif family == "introduced":
        subject, it = _phrase(chain, rng), "it"
    else:
        subject = _phrase(Chain(chain.descriptions[:-1], chain.relations[:-1]), rng)
        it = f"the {_hop(chain.descriptions[-1], chain.relations[-1], rng, explicit)} it"
    command = _command(edit, it, rng)
    sentence = rng.choice(_FRAMES[family]).format(
        command=command, Command=_capitalised(command), a=_indefinite(subject), the=f"the {subject}"
    )
    return _capitalised(sentence)


class _FirstChoices(Random):
    def choice(self, options: Any) -> Any:
        return options[0]

    def random(self) -> float:
        return 1.0


def word_plainly(edit: Edit) -> str:
    """Always the same sentence: a bare command, with each word's first spelling."""
    return word_edit(edit, _FirstChoices())


def word_question(program: Program, rng: Random) -> str:
    chain, (kind, _, attribute) = Chain.of(program), program[-1].function.partition("_")
    if kind == "query":
        name, phrase = ATTRIBUTES[attribute].words[0], _phrase(chain, rng)
        return rng.choice([f"What {name} is the {phrase}?", f"What is the {name} of the {phrase}?",
                           f"There is {_indefinite(phrase)}; what {name} is it?"])  # fmt: skip
    noun, where = _noun(chain.descriptions[-1], rng), ""
    if chain.relations:
        anchor = _phrase(Chain(chain.descriptions[:-1], chain.relations[:-1]), rng)
        links = [link for link in ALL_RELATIONS[chain.relations[-1]].words if not _is_clause(link)]
        noun, where = _other(noun, chain.relations[-1]), f" {rng.choice(links)} the {anchor}"
    if kind == "exist":
        return rng.choice([f"Is there {_indefinite(noun)}{where}?", f"Are there any {noun}s{where}?"])
    return rng.choice([f"How many {noun}s are there{where}?", f"What is the number of {noun}s{where}?"])


def _command(edit: Edit, it: str, rng: Random) -> str:
    slots = {group: rng.choice(verbs) for group, verbs in VERBS[edit.operation].items()} | {"it": it}
    templates = _COMMANDS[edit.operation]
    if edit.placement:
        slots |= {"new": _indefinite(_noun(edit.values, rng)), "placement": rng.choice(RELATIONS[edit.placement].words)}
    elif edit.values:
        attribute = ATTRIBUTES[ATTRIBUTE_OF[edit.values[0]]]
        slots |= {"attribute": attribute.words[0], "value": rng.choice(value_entry(edit.values[0]).words)}
        templates = [*templates, *attribute.changes]
        if it == "it":
            templates[0] = "{set} its {attribute} to {value}"
    return rng.choice(templates).format(**slots)


def _phrase(chain: Chain, rng: Random, explicit: bool = False) -> str:
    """ "cube left of the ball that is behind the red thing", without its article."""
    text = _noun(chain.descriptions[0], rng)
    for relation, description in zip(chain.relations, chain.descriptions[1:], strict=True):
        text = f"{_hop(description, relation, rng, explicit)} the {text}"
    return text


def _hop(description: Description, relation: str, rng: Random, explicit: bool) -> str:
    return f"{_other(_noun(description, rng), relation)} {_link(relation, rng, explicit)}"


def _other(noun: str, relation: str) -> str:
    """Whether or not the anchor fits the noun too: leaving it out would tell something of the anchor."""
    return f"other {noun}" if relation in SHARED else noun


def _is_clause(link: str) -> bool:
    return link.startswith("that ")


def _link(relation: str, rng: Random, explicit: bool) -> str:
    if relation in HARD_RELATIONS:
        return rng.choice([link for link in HARD_RELATIONS[relation].words if _is_clause(link) or not explicit])
    return ("that is " if explicit or rng.random() < 0.5 else "") + rng.choice(RELATIONS[relation].words)


def _noun(description: Description, rng: Random) -> str:
    words = [rng.choice(value_entry(value).words) for value in description]
    if not description or ATTRIBUTE_OF[description[-1]] != NOUN_ATTRIBUTE:
        words.append(rng.choice(NOUNS))
    return " ".join(words)


def _indefinite(phrase: str) -> str:
    if phrase.startswith("other "):
        return f"an{phrase}"
    return f"{'an' if phrase.startswith(tuple('aeiou')) else 'a'} {phrase}"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
