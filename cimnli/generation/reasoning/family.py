"""One scene with an instruction of each kind, as records."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cimnli.datasets.calls import Call
from cimnli.datasets.choices import ANYTHING, Choices
from cimnli.datasets.domain import NEAREST, Domain, shared_attribute
from cimnli.datasets.executor import is_edit, outcome_of
from cimnli.datasets.facts import FARTHEST, Facts, ProgramError
from cimnli.datasets.kinds import IMPOSSIBLE, kinds_in_scene
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.records import Instruction
from cimnli.datasets.scenes import Size, Solid
from cimnli.errors import CimnliError
from cimnli.generation import rig
from cimnli.generation.chains import ChainFinder
from cimnli.generation.planning import Family, annotated_scene, family_ids, target_scene
from cimnli.generation.questions import sample_questions, worded_questions
from cimnli.generation.reasoning import view
from cimnli.generation.reasoning.author import Author, Phrase, require
from cimnli.generation.reasoning.borrow import write_borrow
from cimnli.generation.reasoning.chain import hops_of, write_chain
from cimnli.generation.reasoning.clarity import ClearFacts
from cimnli.generation.reasoning.condition import write_condition
from cimnli.generation.reasoning.direct import direct_text
from cimnli.generation.reasoning.impossible import write_impossible
from cimnli.generation.reasoning.moves import write_move, write_swap
from cimnli.generation.reasoning.rank import write_rank
from cimnli.generation.reasoning.sequence import write_sequence
from cimnli.generation.reasoning.sets import write_set
from cimnli.generation.streams import Streams, shuffled
from cimnli.generation.studios import STUDIOS
from cimnli.generation.targets import TargetBuilder

# Each with its draws on one layout. Those that fail most often come first.
_WRITERS: dict[str, tuple[Callable[[Author], Phrase], int]] = {
    "chain": (write_chain, 6),
    "condition": (write_condition, 60),
    "set": (write_set, 80),
    "rank": (write_rank, 40),
    "sequence": (write_sequence, 20),
    "swap": (write_swap, 80),
    "borrow": (write_borrow, 80),
    "move": (write_move, 80),
    IMPOSSIBLE: (write_impossible, 60),
}
_LAYOUTS = 2000
_LAYOUTS_PER_COUNT = 15  # after which the scene gets another object, since few allow some forms only rarely
_SPARE_OBJECTS = 3  # beyond a chain's hops, so that it could end elsewhere


@dataclass(frozen=True)
class _Written:
    kind: str
    phrase: Phrase
    direct: str | None
    outcome: Outcome
    result: list[Solid]


def sample_reasoning_family(
    domain: Domain,
    streams: Streams,
    objects: tuple[int, int],
    size: Size,
    *,
    questions: bool = False,
    choices: Choices = ANYTHING,
    layouts: int = _LAYOUTS,
) -> Family:
    rng = streams.random("layout")
    fewest = max(objects[0], min(objects[1], hops_of(streams) + _SPARE_OBJECTS))
    count = rng.randint(fewest, objects[1])
    for attempt in range(1, layouts + 1):
        if attempt % _LAYOUTS_PER_COUNT == 0:
            count = min(count + 1, objects[1])
        floor = view.CloseFloor(
            domain, rig.sample_setup(STUDIOS[domain.studio].lights, rng, view.CAMERA), size, choices
        )
        facts = ClearFacts.on(floor, floor.sample_layout(count, rng))
        if written := _write_all(facts, streams):
            return _family(facts, written, streams, size, questions)
    raise CimnliError(f"Found no scene of {count} objects with an instruction of every kind. Allow more objects.")


def hops_in(call: Call) -> int:
    """How many times its program goes from one object or set to another."""
    functions = [part.function for part in call.parts()]
    return sum(
        f in (NEAREST, FARTHEST, "related", "rank", "add", "move") or bool(shared_attribute(f)) for f in functions
    )


def operation_of(call: Call) -> str:
    names = {part.function.partition("_")[0] for part in call.parts() if is_edit(part.function)}
    return names.pop() if len(names) == 1 else "several"


def _write_all(facts: ClearFacts, streams: Streams) -> list[_Written] | None:
    targets = TargetBuilder(facts.floor, facts.solids)
    written: list[_Written] = []
    for kind in (kind for kind in _WRITERS if kind in kinds_in_scene(streams.index)):
        author = Author(facts, streams, streams.random(f"{kind} on {facts.floor.setup.seed}"))
        if not (found := _write(kind, author, targets, [each.result for each in written])):
            return None
        written.append(found)
    return written


def _write(kind: str, author: Author, targets: TargetBuilder, taken: Sequence[list[Solid]]) -> _Written | None:
    writer, draws = _WRITERS[kind]
    for _ in range(draws):
        with suppress(ProgramError):
            phrase = writer(author)
            if kind == IMPOSSIBLE:
                return _Written(kind, phrase, None, Outcome(), list(author.source.solids))
            outcome = outcome_of(phrase.call.program(), author.source, author.domain)
            result = targets.build(outcome, author.rng)
            require(result and result not in taken)
            for branch in phrase.call.inputs[1:] if kind == "condition" else ():  # or room would tell which is meant
                require(targets.build(outcome_of(branch.program(), author.source, author.domain), author.rng))
            return _Written(kind, phrase, direct_text(author, outcome), outcome, result or [])
    return None


def _family(facts: ClearFacts, written: list[_Written], streams: Streams, size: Size, questions: bool) -> Family:
    domain = facts.floor.domain
    source_id, *target_ids = family_ids(streams.split, streams.index, len(written))
    scenes = [annotated_scene(domain, source_id, facts.floor.setup, facts.solids, size)]
    instructions = []
    # In a random order, so that an id doesn't tell the kind.
    for target, each in zip(target_ids, shuffled(written, streams.random("order")), strict=True):
        scenes.append(target_scene(domain, target, scenes[0], each.result))
        call = each.phrase.call
        instructions.append(
            Instruction(
                id=target,
                text=each.phrase.text,
                kind=each.kind,
                operation=operation_of(call),
                hops=hops_in(call),
                source=source_id,
                target=target,
                program=call.program(),
                direct_text=each.direct,
            )
        )
    plain = Facts.of(scenes[0])
    programs = sample_questions(domain, ChainFinder(plain), facts.floor.choices, streams) if questions else []
    asked = worded_questions(programs, plain, source_id, "{}_q{:02d}", domain, streams.random("question wording"))
    return Family(scenes, instructions, asked)
