"""VQA programs: query, exist and count, each with and without relations."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random

from cimnli.datasets.choices import Choices
from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import answer
from cimnli.datasets.facts import Facts
from cimnli.datasets.programs import Chain, Description, Program
from cimnli.datasets.records import Question
from cimnli.datasets.wording import word_question
from cimnli.generation.chains import ChainFinder
from cimnli.generation.layout import sample_attributes
from cimnli.generation.streams import Streams

# (kind, hops) of each of a scene's questions.
_PLAN = [("query", 0)] * 4 + [("query", 1)] * 3 + [("query", 2)]
_PLAN += [("exist", 0)] * 2 + [("exist", 1)] * 4 + [("count", 0)] * 2 + [("count", 1)] * 4
QUESTIONS_PER_SCENE = len(_PLAN)
_TRIES = 40
_OF_AN_OBJECT = 0.6  # the share of plain sets that are described after some object, so that few are empty


def sample_questions(domain: Domain, finder: ChainFinder, choices: Choices, streams: Streams) -> list[Program]:
    rng = streams.random("questions")
    attributes = cycle(streams.balanced("queried attribute", list(domain.attributes)))
    answers = cycle(streams.balanced("answer", ["yes", "no"]))
    programs: list[Program] = []
    for kind, hops in _PLAN:
        if kind == "query":
            preferred = _queries(domain, finder, hops, next(attributes), rng)
        else:
            preferred = _sets(domain, finder, choices, hops, kind, rng)
        wanted = next(answers) if kind == "exist" else None
        # A scene of three like objects may not allow the planned question; one about plain sets always exists.
        spare = _sets(domain, finder, choices, 0, "exist" if wanted else "count", rng)
        candidates = (p for source in (islice(preferred, _TRIES), spare) for p in source if p and p not in programs)
        programs.append(next(p for p in candidates if not wanted or answer(p, finder.facts, domain) == wanted))
    return programs


def worded_questions(
    programs: Sequence[Program], facts: Facts, scene: str, id_format: str, domain: Domain, rng: Random
) -> list[Question]:
    """`id_format` takes the scene's id and the question's number."""
    return [
        Question(
            id=id_format.format(scene, number),
            scene=scene,
            text=word_question(program, domain, rng),
            answer=answer(program, facts, domain),
            program=program,
        )
        for number, program in enumerate(programs)
    ]


def _queries(domain: Domain, finder: ChainFinder, hops: int, attribute: str, rng: Random) -> Iterator[Program | None]:
    while True:
        thing = rng.randrange(len(finder.facts.attributes))
        has_it = attribute in finder.facts.attributes[thing]
        chain = finder.find(thing, hops, list(finder.facts.relationships), rng) if has_it else None
        gives_away = chain and any(domain.attribute_of[value] == attribute for value in chain.descriptions[-1])
        yield chain.program(domain, f"query_{attribute}") if chain and not gives_away else None


def _sets(
    domain: Domain, finder: ChainFinder, choices: Choices, hops: int, function: str, rng: Random
) -> Iterator[Program | None]:
    things = finder.facts.attributes
    while True:
        # With a relation the description fits some object, so that the answer turns on the relation.
        model = rng.choice(things) if hops or rng.random() < _OF_AN_OBJECT else sample_attributes(domain, rng, choices)
        description = part_of(
            list(model.values()), min(rng.randint(0, 2), len(model)) if hops else rng.randint(1, len(model)), rng
        )
        if not hops:
            yield Chain((description,)).program(domain, function, unique=False)
        elif names := finder.names(rng.randrange(len(things))):
            chain = Chain((rng.choice(names), description), (rng.choice(choices.directions_in(domain)),))
            yield chain.program(domain, function, unique=False)
        else:
            yield None


def part_of(values: Sequence[str], count: int, rng: Random) -> Description:
    return tuple(sorted(rng.sample(values, count), key=values.index))
