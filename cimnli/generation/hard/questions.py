"""Questions and an instruction text with the hard relations, about a scene that is already there."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from cimnli.datasets.choices import ANYTHING, Choices
from cimnli.datasets.domain import NEAREST, Domain, shared_attribute
from cimnli.datasets.executor import answer
from cimnli.datasets.programs import Chain, Program
from cimnli.datasets.records import InstructionText, Question
from cimnli.datasets.scenes import Scene
from cimnli.datasets.wording import word_edit
from cimnli.generation.hard.chains import HardChainFinder
from cimnli.generation.hard.edits import HardEditPlanner
from cimnli.generation.layout import Floor
from cimnli.generation.questions import part_of, worded_questions
from cimnli.generation.streams import Streams

_TRIES = 20


def hard_training_texts(
    domain: Domain, scene: Scene, streams: Streams, choices: Choices = ANYTHING
) -> tuple[list[Question], list[InstructionText]]:
    """Up to seven questions and one text: a scene of few or like objects allows fewer."""
    planner = HardEditPlanner(Floor(domain, scene.setup, choices), [thing.solid for thing in scene.objects], streams)
    finder = planner.hard_finder
    allowed = choices.hard_relations_in(domain)
    rng = streams.random("hard lessons")
    queried, counted, sought, *_ = streams.balanced("shared attribute", list(domain.same_relations)) * 3
    second_hop = streams.balanced("hard question relation", finder.hop_kinds)[0]
    wanted = streams.balanced("hard answer", ["yes", "no"])[0]

    queries = [(1, NEAREST)] * 3 + [(1, queried), (2, second_hop)]
    kinds = [_queries(finder, hops, relation, rng) for hops, relation in queries if relation in allowed]
    if counted in allowed:
        kinds.append(_sets(finder, counted, "count", rng))
    if sought in allowed:
        kinds.append(p for p in _sets(finder, sought, "exist", rng) if answer(p, finder.facts, domain) == wanted)
    programs: list[Program] = []
    for candidates in kinds:
        programs += islice((program for program in candidates if program not in programs), 1)
    questions = worded_questions(programs, finder.facts, scene.id, "{}_h{}", domain, rng)

    if not (planned := planner.plan_any()):
        return questions, []
    text = word_edit(planned.edit, domain, rng)
    program = planned.edit.program(domain)
    return questions, [InstructionText(id=f"{scene.id}_h", text=text, source=scene.id, program=program)]


def _queries(finder: HardChainFinder, hops: int, relation: str, rng: Random) -> Iterator[Program]:
    domain = finder.domain
    for tail in islice(finder.tails(hops, relation, rng, fewest_ends=1), _TRIES):
        told = {shared_attribute(relation), *(domain.attribute_of[value] for value in tail.chain.descriptions[-1])}
        if untold := [name for name in domain.attributes if name not in told]:
            chain = finder.complete(tail, end := rng.choice(tail.ends), rng)
            if (asked := rng.choice(untold)) in finder.facts.attributes[end]:
                yield chain.program(domain, f"query_{asked}")


def _sets(finder: HardChainFinder, relation: str, function: str, rng: Random) -> Iterator[Program]:
    things = finder.facts.attributes
    for _ in range(_TRIES):
        anchor = rng.randrange(len(things))
        names = finder.names(anchor, relation) if shared_attribute(relation) in things[anchor] else []
        description = part_of(list(rng.choice(things).values()), rng.randint(0, 1), rng)
        if names and not finder.gives_away(description, relation):
            yield Chain((rng.choice(names), description), (relation,)).program(finder.domain, function, unique=False)
