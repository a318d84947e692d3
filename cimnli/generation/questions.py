"""VQA programs: query, exist and count, each with and without relations."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random

from cimnli.datasets.executor import answer
from cimnli.datasets.programs import Chain, Description, Program
from cimnli.datasets.vocabulary import ATTRIBUTES, RELATIONS
from cimnli.generation.chains import ChainFinder
from cimnli.generation.layout import sample_attributes
from cimnli.generation.streams import Streams

# (kind, hops) of each of a scene's questions.
_PLAN = [("query", 0)] * 4 + [("query", 1)] * 3 + [("query", 2)]
_PLAN += [("exist", 0)] * 2 + [("exist", 1)] * 4 + [("count", 0)] * 2 + [("count", 1)] * 4
QUESTIONS_PER_SCENE = len(_PLAN)
_TRIES = 40


def sample_questions(finder: ChainFinder, streams: Streams) -> list[Program]:
    rng = streams.random("questions")
    attributes = cycle(streams.balanced("queried attribute", list(ATTRIBUTES)))
    answers = cycle(streams.balanced("answer", ["yes", "no"]))
    programs: list[Program] = []
    for kind, hops in _PLAN:
        preferred = _queries(finder, hops, next(attributes), rng) if kind == "query" else _sets(finder, hops, kind, rng)
        wanted = next(answers) if kind == "exist" else None
        # A scene of three like objects may not allow the planned question; one about plain sets always exists.
        spare = _sets(finder, 0, "exist" if wanted else "count", rng)
        candidates = (p for source in (islice(preferred, _TRIES), spare) for p in source if p and p not in programs)
        programs.append(next(p for p in candidates if not wanted or answer(p, finder.facts) == wanted))
    return programs


def _queries(finder: ChainFinder, hops: int, attribute: str, rng: Random) -> Iterator[Program | None]:
    while True:
        chain = finder.find(rng.randrange(len(finder.facts.attributes)), hops, list(RELATIONS), rng)
        gives_away = chain and any(value in ATTRIBUTES[attribute].values for value in chain.descriptions[-1])
        yield chain.program(f"query_{attribute}") if chain and not gives_away else None


def _sets(finder: ChainFinder, hops: int, function: str, rng: Random) -> Iterator[Program | None]:
    things = finder.facts.attributes
    while True:
        # With a relation the description fits some object, so that the answer turns on the relation.
        model = rng.choice(things) if hops or rng.random() < 0.6 else sample_attributes(rng)
        description = part_of(list(model.values()), rng.randint(0, 2) if hops else rng.randint(1, len(model)), rng)
        if not hops:
            yield Chain((description,)).program(function, unique=False)
        elif names := finder.names(rng.randrange(len(things))):
            yield Chain((rng.choice(names), description), (rng.choice(list(RELATIONS)),)).program(
                function, unique=False
            )
        else:
            yield None


def part_of(values: Sequence[str], count: int, rng: Random) -> Description:
    return tuple(sorted(rng.sample(values, count), key=values.index))
