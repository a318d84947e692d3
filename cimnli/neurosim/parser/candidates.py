"""Every program that uses all of a sentence's descriptions and relations, in every order."""

from collections.abc import Sequence
from functools import cache
from itertools import permutations, product

from cimnli.datasets.domain import Domain
from cimnli.datasets.operations import Add, Change, Edit, Remove
from cimnli.datasets.programs import Chain, Program
from cimnli.models import Refusal
from cimnli.neurosim.parser.lexicon import Sentence

QUESTION_FUNCTIONS = ("query", "exist", "count")

# The order of the phrases, and that of the relations. The last phrase is the new object or value, if any.
Candidate = tuple[Sequence[int], Sequence[int]]


def candidates(sentence: Sentence) -> list[Candidate]:
    phrases, relations = len(sentence.phrases), len(sentence.relations)
    introduced = sentence.kinds.count("find")
    pronouns = sum(kind in ("it", "its") for kind in sentence.kinds)
    if pronouns > introduced:
        raise Refusal('"It" refers to no object here. Name one first, as in "There is a ..., remove it."')
    if introduced > pronouns:
        raise Refusal('The instruction introduces an object and never uses it. Refer to it as "it".')
    if sentence.operation == "add" and not relations:
        raise Refusal('Say where to add the object, as in "left of the ...".')
    if phrases != relations + 1 + (sentence.operation == "change"):
        raise Refusal(
            f"The instruction has {phrases} descriptions and {relations} relations, which make no single "
            f"{sentence.operation}. Name one object, through one chain of relations."
        )
    return orders(sentence)


def orders(sentence: Sentence) -> list[Candidate]:
    return _orders(len(sentence.phrases), len(sentence.relations))


@cache
def _orders(phrases: int, relations: int) -> list[Candidate]:
    return list(product(permutations(range(phrases)), permutations(range(relations))))


def chain_of(sentence: Sentence, candidate: Candidate) -> Chain:
    return Chain(tuple(sentence.phrases[i] for i in candidate[0]), tuple(sentence.relations[i] for i in candidate[1]))


def fill_question(domain: Domain, sentence: Sentence, candidate: Candidate, function: str) -> Program:
    if function != "query":
        return chain_of(sentence, candidate).program(domain, function, unique=False)
    if len(sentence.attributes) != 1:
        raise Refusal("The question names no single attribute to ask for.")
    return chain_of(sentence, candidate).program(domain, f"query_{sentence.attributes[0]}")


def fill(domain: Domain, sentence: Sentence, candidate: Candidate) -> Edit:
    """Refuses a candidate whose last phrase can't be the operation's argument."""
    chain = chain_of(sentence, candidate)
    if sentence.operation == "remove":
        return Remove(chain)
    phrases, relations = chain.descriptions, chain.relations
    named = [domain.attribute_of[value] for value in phrases[-1]]
    if sentence.operation == "add":
        if named != (needed := domain.attributes_of(next(reversed(phrases[-1]), None))):
            raise Refusal(f"A new object needs exactly one of each: {', '.join(needed)}.")
        if relations[-1] not in domain.relations:
            raise Refusal(
                f"A new object goes {' or '.join(r.words[0] for r in domain.relations.values())} another. Say which."
            )
        return Add(Chain(phrases[:-1], relations[:-1]), dict(zip(named, phrases[-1], strict=True)), relations[-1])
    if len(named) != 1:
        raise Refusal(f"A change sets one attribute, not {len(named)}. Give one new value.")
    if sentence.attributes not in ((), (named[0],)):
        raise Refusal(f"{phrases[-1][0]!r} is a {named[0]}, not a {sentence.attributes[0]}. Mend one of the two.")
    return Change(Chain(phrases[:-1], relations), named[0], phrases[-1][0])
