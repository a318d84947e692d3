"""English sentences for edits and questions."""

from random import Random
from typing import Any

from cimnli.datasets.domain import Domain
from cimnli.datasets.operations import Edit
from cimnli.datasets.phrasing import Phraser, indefinite, is_clause, with_other
from cimnli.datasets.programs import Chain, Program

_FRAMES = {
    "plain": ["{command}.", "{command}.", "{command}.", "please {command}."],
    # The object is introduced, then edited as "it".
    "introduced": ["there is {a}, {command}.", "there is {a}; {command}.", "there is {a}. {Command}.",
                   "find {the}, and {command}.", "locate {the}, then {command}."],
    # The last anchor is introduced, and the last hop starts from "it".
    "anchored": ["there is {a}. {Command}.", "find {the}, then {command}."],
}  # fmt: skip


def word_edit(edit: Edit, domain: Domain, rng: Random) -> str:
    chain = edit.chain
    phraser = Phraser(domain, rng)
    # A hard hop from "it" would lead elsewhere if "it" could pass for an inner anchor, or for the new object.
    anchors = edit.hops == 1 if chain.hard else bool(chain.relations)
    family = rng.choice(["plain", "plain", "introduced", "introduced", *["anchored"] * anchors])
    # "Add a cube left of the ball behind the cylinder" could place the cube twice; "that is" settles it.
    explicit = edit.own_hops > 0
    if family == "plain":
        subject = ""
        it = f"the {phraser.phrase(chain, explicit)}"
    elif family == "introduced":
        subject = phraser.phrase(chain)
        it = "it"
    else:
        subject = phraser.phrase(_without_last_hop(chain))
        it = f"the {phraser.hop(chain.descriptions[-1], chain.relations[-1], explicit)} it"
    verbs = {group: rng.choice(options) for group, options in domain.verbs[edit.name].items()}
    command = edit.command(it, verbs, phraser)
    sentence = rng.choice(_FRAMES[family]).format(
        command=command, Command=_capitalised(command), a=indefinite(subject), the=f"the {subject}"
    )
    return _capitalised(sentence)


class _FirstChoices(Random):
    def choice(self, options: Any) -> Any:
        return options[0]

    def random(self) -> float:
        return 1.0


def word_plainly(edit: Edit, domain: Domain) -> str:
    """Always the same sentence: a bare command, with each word's first spelling."""
    return word_edit(edit, domain, _FirstChoices())


def word_question(program: Program, domain: Domain, rng: Random) -> str:
    chain = Chain.of(program)
    phraser = Phraser(domain, rng)
    kind, _, attribute = program[-1].function.partition("_")
    if kind == "query":
        name = domain.attributes[attribute].words[0]
        phrase = phraser.phrase(chain)
        return rng.choice([f"What {name} is the {phrase}?", f"What is the {name} of the {phrase}?",
                           f"There is {indefinite(phrase)}; what {name} is it?"])  # fmt: skip
    noun = phraser.noun(chain.descriptions[-1])
    where = ""
    if chain.relations:
        anchor = phraser.phrase(_without_last_hop(chain))
        links = [link for link in domain.all_relations[chain.relations[-1]].words if not is_clause(link)]
        noun = with_other(noun, chain.relations[-1])
        where = f" {rng.choice(links)} the {anchor}"
    nouns = domain.plural(noun)
    if kind == "exist":
        return rng.choice([f"Is there {indefinite(noun)}{where}?", f"Are there any {nouns}{where}?"])
    return rng.choice([f"How many {nouns} are there{where}?", f"What is the number of {nouns}{where}?"])


def _without_last_hop(chain: Chain) -> Chain:
    return Chain(chain.descriptions[:-1], chain.relations[:-1])


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
