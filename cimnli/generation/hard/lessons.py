"""Questions and an instruction text with the hard relations, about a scene that is already there."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from cimnli.datasets.executor import answer
from cimnli.datasets.programs import Chain, Program
from cimnli.datasets.records import InstructionText, Question
from cimnli.datasets.scenes import Scene
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, ATTRIBUTES, NEAREST, SHARED
from cimnli.datasets.wording import word_edit, word_question
from cimnli.generation.hard.chains import HOP_KINDS, HardChainFinder, gives_away
from cimnli.generation.hard.edits import HardEditPlanner
from cimnli.generation.questions import part_of
from cimnli.generation.streams import Streams

_TRIES = 20


def hard_lessons(scene: Scene, streams: Streams) -> tuple[list[Question], list[InstructionText]]:
    """Up to seven questions and one text: a scene of few or like objects allows fewer."""
    planner = HardEditPlanner([thing.solid for thing in scene.objects], scene.camera, streams)
    finder, rng = planner.hard_finder, streams.random("hard lessons")
    first, second, third, *_ = streams.balanced("shared attribute", list(SHARED)) * 3
    hops = [(1, NEAREST)] * 3 + [(1, first), (2, streams.balanced("hard question relation", HOP_KINDS)[0])]
    wanted = streams.balanced("hard answer", ["yes", "no"])[0]
    kinds = [_queries(finder, *hop, rng) for hop in hops] + [_sets(finder, second, "count", rng)]
    kinds.append(p for p in _sets(finder, third, "exist", rng) if answer(p, finder.facts) == wanted)
    programs: list[Program] = []
    for candidates in kinds:
        programs += islice((program for program in candidates if program not in programs), 1)
    questions = [
        Question(
            id=f"{scene.id}_h{k}", scene=scene.id, text=word_question(p, rng), answer=answer(p, finder.facts), program=p
        )
        for k, p in enumerate(programs)
    ]
    if not (planned := planner.one_edit()):
        return questions, []
    text, program = word_edit(planned.edit, rng), planned.edit.program()
    return questions, [InstructionText(id=f"{scene.id}_h", text=text, source=scene.id, program=program)]


def _queries(finder: HardChainFinder, hops: int, relation: str, rng: Random) -> Iterator[Program]:
    for tail in islice(finder.tails(hops, relation, rng, fewest_ends=1), _TRIES):
        told = {SHARED.get(relation), *(ATTRIBUTE_OF[value] for value in tail.chain.descriptions[-1])}
        if untold := [name for name in ATTRIBUTES if name not in told]:
            yield finder.complete(tail, rng.choice(tail.ends), rng).program(f"query_{rng.choice(untold)}")


def _sets(finder: HardChainFinder, relation: str, function: str, rng: Random) -> Iterator[Program]:
    things = finder.facts.attributes
    for _ in range(_TRIES):
        names = finder.names(rng.randrange(len(things)), relation)
        description = part_of(list(rng.choice(things).values()), rng.randint(0, 1), rng)
        if names and not gives_away(description, relation):
            yield Chain((rng.choice(names), description), (relation,)).program(function, unique=False)
