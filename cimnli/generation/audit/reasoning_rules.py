"""The rules of a reasoning split, beyond those that every scene keeps. Each function yields what is wrong."""

from collections.abc import Iterator, Sequence

from cimnli.datasets.calls import Call
from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import execute, is_edit, outcome_of
from cimnli.datasets.facts import ProgramError
from cimnli.datasets.kinds import IMPOSSIBLE, kinds_in_scene
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.records import Instruction
from cimnli.datasets.scenes import Scene
from cimnli.generation.audit.rules import outcome_faults
from cimnli.generation.reasoning.clarity import ClearFacts, Unclear
from cimnli.generation.reasoning.family import hops_in, operation_of
from cimnli.generation.reasoning.sequence import on_the_source
from cimnli.generation.reasoning.view import CloseFloor


def clear_facts(domain: Domain, scene: Scene) -> ClearFacts:
    return ClearFacts.on(CloseFloor(domain, scene.setup, scene.image_size), [thing.solid for thing in scene.objects])


def source_faults(facts: ClearFacts, index: int, instructions: Sequence[Instruction]) -> Iterator[str]:
    if not facts.floor.suits_a_source(facts.solids):
        yield "its objects have twins, hide each other or don't fill the frame"
    if sorted(str(instruction.kind) for instruction in instructions) != sorted(kinds_in_scene(index)):
        yield "it has not one instruction of each kind"


def instruction_faults(facts: ClearFacts, instruction: Instruction, source: Scene, target: Scene) -> Iterator[str]:
    call = Call.of(instruction.program)
    if (operation_of(call), hops_in(call)) != (instruction.operation, instruction.hops):
        yield "its operation or hops are not its program's"
    if (instruction.direct_text is None) != (instruction.kind == IMPOSSIBLE):
        yield "it has a direct wording only if it is possible"
    outcome = _outcome(facts, call)
    if instruction.kind == IMPOSSIBLE:
        yield from _impossible_faults(facts, call, outcome)
        outcome = Outcome()
    elif isinstance(outcome, ProgramError):
        yield f"its program fails: {outcome}"
        return
    elif not (outcome.touched or outcome.placed):
        yield "it changes nothing"
    yield from outcome_faults(outcome, source, target)
    if not facts.floor.in_view([thing.solid for thing in target.objects]):
        yield "its target hides an object"
    if instruction.kind == "sequence":
        subjects = [part.inputs[0] for part in call.parts() if is_edit(part.function)][1:]
        if not subjects or any(_selected(facts, s) == _selected(facts, on_the_source(s)) for s in subjects):
            yield "a later step finds the object that it would have found in the source"


def _outcome(facts: ClearFacts, call: Call) -> Outcome | ProgramError:
    try:
        return outcome_of(call.program(), facts, facts.floor.domain)
    except ProgramError as error:
        return error


def _selected(facts: ClearFacts, call: Call) -> int | None:
    try:
        return execute(call.program(), facts, facts.floor.domain)[-1]
    except ProgramError:
        return None


def _impossible_faults(facts: ClearFacts, call: Call, outcome: Outcome | ProgramError) -> Iterator[str]:
    """A near miss is an object that would do, but for one word."""
    first = next((part for part in call.parts() if part.function == "unique" and _selected(facts, part) is None), None)
    if first is None or isinstance(outcome, Unclear) or _selected(facts, first.inputs[0].into("count")) != 0:
        yield "it is not plainly impossible"
    elif not _selected(facts, first.inputs[0].inputs[0].into("count")):
        yield "it has no near miss"
