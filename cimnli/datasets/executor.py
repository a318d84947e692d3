"""Runs a symbolic program on a scene's attributes and relations. docs/reference/formats.md lists the functions."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cimnli.datasets.domain import CLEVR, NEAREST, Domain, load_domain
from cimnli.datasets.facts import FARTHEST, Facts, ProgramError
from cimnli.datasets.kinds import IMPOSSIBLE
from cimnli.datasets.operations import OPERATIONS
from cimnli.datasets.operations.move import constraints_on, moved, placed
from cimnli.datasets.operations.swap import PLACES, swapped
from cimnli.datasets.outcome import BETWEEN, Outcome
from cimnli.datasets.programs import Chain, Node, Program
from cimnli.datasets.records import Instruction

__all__ = ["Facts", "ProgramError", "answer", "execute", "outcome_of"]

_OTHER_EDITS = ("put", "move", "swap", "keep")
_NUMBERS = ("count", "number")
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "union": lambda a, b: sorted({*objects_in(a), *objects_in(b)}),
    "intersect": lambda a, b: sorted({*objects_in(a)} & {*objects_in(b)}),
    "except": lambda a, b: sorted({*objects_in(a)} - {*objects_in(b)}),
    "less_than": operator.lt,
    "greater_than": operator.gt,
    "equal_integer": operator.eq,
    "equal_object": operator.eq,
}


@dataclass(frozen=True)
class Step:
    """One node, run."""

    output: Any  # objects, one object, a value or a ProgramError. An edit's is what it selects.
    facts: Facts  # the scene that it saw, which an earlier edit may have changed
    done: tuple[Outcome, ...] = ()  # the edits so far, with its own
    is_number: bool = False

    @property
    def of_objects(self) -> bool:
        return type(self.output) in (list, int) and not self.is_number

    @property
    def failed(self) -> bool:
        return isinstance(self.output, ProgramError)


def run(program: Iterable[Node | Mapping[str, Any]], facts: Facts, domain: Domain) -> list[Step]:
    """A node that fails passes its error on, since an `if` may never need it."""
    steps: list[Step] = []
    for node in map(Node.model_validate, program):
        try:
            steps.append(_step(node, [steps[i] for i in node.inputs], facts, domain))
        except ProgramError as error:
            steps.append(Step(error, facts))
        except (LookupError, TypeError, ValueError):
            steps.append(Step(ProgramError(f"node {len(steps)} ({node.function}) has the wrong inputs"), facts))
    return steps


def execute(program: Iterable[Node | Mapping[str, Any]], facts: Facts, domain: Domain | None = None) -> list[Any]:
    """Every node's output. An edit's is what it selects. The domain is CLEVR's unless another is given."""
    return [step.output for step in _finished(run(program, facts, domain or load_domain(CLEVR)))]


def answer(program: Iterable[Node | Mapping[str, Any]], facts: Facts, domain: Domain | None = None) -> str:
    """The last output as CLEVR's released files spell it: "yes", "3", "cube"."""
    result = execute(program, facts, domain)[-1]
    return ("yes" if result else "no") if isinstance(result, bool) else str(result)


def outcome_of(program: Program, facts: Facts, domain: Domain) -> Outcome:
    """What an instruction's program asks to become of the scene."""
    return outcome_from(program, run(program, facts, domain), facts)


def outcome_from(program: Program, steps: list[Step], facts: Facts) -> Outcome:
    """The same, from the steps that `run` gave."""
    done = _finished(steps)[-1].done
    if not done:
        raise ProgramError(f"the program ends in {program[-1].function}, which is not an edit")
    outcome = done[0]
    for later in done[1:]:
        outcome = outcome.then(later, len(facts.attributes))
    return outcome


def right_outcome(instruction: Instruction, facts: Facts, domain: Domain) -> Outcome:
    """An impossible instruction leaves the scene as it is."""
    return Outcome() if instruction.kind == IMPOSSIBLE else outcome_of(instruction.program, facts, domain)


def objects_in(output: Any) -> list[int]:
    """Of a set, or of one object."""
    return output if isinstance(output, list) else [operator.index(output)]


def is_edit(function: str) -> bool:
    return function.partition("_")[0] in (*OPERATIONS, *_OTHER_EDITS)


def _finished(steps: list[Step]) -> list[Step]:
    if steps and steps[-1].failed:
        raise steps[-1].output
    return steps


def _step(node: Node, given: Sequence[Step], source: Facts, domain: Domain) -> Step:
    if node.function == "if" and not given[0].failed:
        return given[1 if given[0].output else 2]
    if failure := next((step for step in given if step.failed), None):
        return failure
    latest = max(given, key=lambda step: len(step.done), default=Step(None, source))
    inputs = [step.output for step in given]
    if node.function == "after":
        facts = latest.facts.after(latest.done[-1])
        return Step(facts.present, facts, latest.done)
    if is_edit(node.function):
        outcome = _edit(node, inputs, latest.facts, domain)
        latest.facts.require_placed(a for each in outcome.placed for c in each.constraints for a in c.anchors)
        if any(index >= len(source.attributes) for index in outcome.gone):
            raise ProgramError("it removes an object that it has only just added")
        concerns_an_object = outcome.touched or any(each.constraints for each in outcome.placed)
        return Step(inputs[0] if concerns_an_object else [], latest.facts, (*latest.done, outcome))
    return Step(_apply(node, inputs, latest.facts, domain), latest.facts, latest.done, node.function in _NUMBERS)


def _edit(node: Node, inputs: list[Any], facts: Facts, domain: Domain) -> Outcome:
    name, _, what = node.function.partition("_")
    subjects = objects_in(inputs[0])
    if what not in ("", PLACES) and not _is_attribute(what, facts, domain):
        raise ProgramError(f"unknown function {node.function!r}")
    if name == "keep":
        return Outcome()
    if name == "put":  # an add that may leave attributes open, or have several anchors or none
        relation, *values = list(node.value_inputs) + inputs[1:]
        attributes = {domain.attribute_of[value]: value for value in sorted(values, key=domain.concepts.index)}
        return Outcome(placed=(placed(attributes, relation, subjects),))
    if not subjects:
        raise ProgramError("a description matches no object")
    if name in OPERATIONS:
        stated = node.model_copy(update={"value_inputs": (*node.value_inputs, *inputs[1:])})  # a value may be queried
        edit = OPERATIONS[name].from_node(Chain(((),)), stated, domain)
        outcome, *others = (edit.outcome(subject, facts) for subject in subjects)
        for other in others:
            outcome = outcome.then(other, len(facts.attributes))
        return outcome
    if name == "move":
        return moved(subjects, node.value_inputs[0], objects_in(inputs[1]) if inputs[1:] else [], facts)
    return swapped(subjects, what, facts)


def _apply(node: Node, inputs: list[Any], facts: Facts, domain: Domain) -> Any:
    things = facts.attributes
    if node.function in _BINARY:
        return _BINARY[node.function](*inputs)
    match node.function.split("_", 1):
        case ["scene"]:
            return facts.present
        case ["unique"]:
            if len(inputs[0]) != 1:
                raise ProgramError(f"a description matches {len(inputs[0])} objects, not one")
            return inputs[0][0]
        case ["exactly" | "some" as which]:
            found, wanted = objects_in(inputs[0]), int(node.value_inputs[0])
            if len(found) < wanted or (which == "exactly" and len(found) > wanted):
                raise ProgramError(f"a description matches {len(found)} objects, not {wanted}")
            return found[:wanted]
        case ["between"]:
            [constraint] = constraints_on(BETWEEN, objects_in(inputs[1]))
            return facts.meeting(constraint, inputs[0])
        case ["within"]:
            return facts.within(node.value_inputs[0], inputs[0])
        case ["toward"]:
            return facts.toward(node.value_inputs[0], inputs[0])
        case ["larger" | "smaller" as which]:
            sign = 1 if which == "larger" else -1
            limit = sign * domain.look(things[inputs[1]]).scale
            return [index for index in inputs[0] if sign * domain.look(things[index]).scale > limit]
        case ["alike"]:
            return all(len({facts.value(index, name) for index in inputs[0]}) == 1 for name in node.value_inputs)
        case ["not"]:
            return not inputs[0]
        case ["relate"]:
            return facts.reached(node.value_inputs[0], operator.index(inputs[0]), facts.present)
        case ["related"]:
            return facts.reached(node.value_inputs[0], operator.index(inputs[1]), inputs[0])
        case ["rank"]:
            return facts.ranked(node.value_inputs[0], int(node.value_inputs[1]), inputs[0])
        case ["largest" | "smallest" as which]:
            scales = {index: domain.look(things[index]).scale for index in inputs[0]}
            extreme = (max if which == "largest" else min)(scales.values(), default=None)
            return [index for index, scale in scales.items() if scale == extreme]
        case ["count"]:
            return len(inputs[0])
        case ["number"]:
            return int(node.value_inputs[0])
        case ["exist"]:
            return len(inputs[0]) > 0
        case ["filter", name] if _is_attribute(name, facts, domain):
            return [i for i in inputs[0] if things[i].get(name) == node.value_inputs[0]]
        case ["query", name] if _is_attribute(name, facts, domain):
            return facts.value(inputs[0], name)
        case ["equal", name] if _is_attribute(name, facts, domain):
            return operator.eq(*inputs)
        case ["same", name] if _is_attribute(name, facts, domain):
            return facts.reached(node.function, operator.index(inputs[0]), facts.present)
        case [relation] if relation in (NEAREST, FARTHEST):
            return facts.reached(relation, operator.index(inputs[1]), inputs[0])
    raise ProgramError(f"unknown function {node.function!r}")


def _is_attribute(name: str, facts: Facts, domain: Domain) -> bool:
    """The facts count too, since a caller may give no domain."""
    return name in domain.attributes or not facts.attributes or any(name in thing for thing in facts.attributes)
