"""Runs a symbolic program on a scene's true attributes and relations."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cimnli.datasets.domain import NEAREST, Domain
from cimnli.datasets.facts import Facts
from cimnli.datasets.operations import OPERATIONS, edit_of
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.programs import Node, Program

__all__ = ["Facts", "ProgramError", "answer", "execute", "outcome_of"]


class ProgramError(ValueError):
    """The program has no result on this scene."""


_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "union": lambda a, b: sorted({*a, *b}),
    "intersect": lambda a, b: sorted({*a} & {*b}),
    "less_than": operator.lt,
    "greater_than": operator.gt,
    "equal_integer": operator.eq,
    "equal_object": operator.eq,
}


def execute(program: Iterable[Node | Mapping[str, Any]], facts: Facts) -> list[Any]:
    """Every node's output. An edit's is the object that its chain selects."""
    outputs: list[Any] = []
    for given in program:
        node = Node.model_validate(given)
        try:
            outputs.append(_apply(node, [outputs[i] for i in node.inputs], facts))
        except (IndexError, KeyError, TypeError) as error:
            raise ProgramError(f"node {len(outputs)} ({node.function}) has the wrong inputs") from error
    return outputs


def answer(program: Iterable[Node | Mapping[str, Any]], facts: Facts) -> str:
    """The last output as CLEVR's released files spell it: "yes", "3", "cube"."""
    result = execute(program, facts)[-1]
    return ("yes" if result else "no") if isinstance(result, bool) else str(result)


def outcome_of(program: Program, facts: Facts, domain: Domain) -> Outcome:
    """What an instruction's program asks to become of the scene."""
    selected = execute(program, facts)[-1]
    return edit_of(program, domain).outcome(selected, facts)


def _apply(node: Node, inputs: list[Any], facts: Facts) -> Any:
    things = facts.attributes

    def is_attribute(name: str) -> bool:
        return all(name in thing for thing in things)

    if node.function in _BINARY:
        return _BINARY[node.function](*inputs)
    match node.function.split("_", 1):
        case ["scene"]:
            return list(range(len(things)))
        case ["unique"]:
            if len(inputs[0]) != 1:
                raise ProgramError(f"a description matches {len(inputs[0])} objects, not one")
            return inputs[0][0]
        case ["relate"]:
            return sorted(facts.relationships[node.value_inputs[0]][inputs[0]])
        case ["count"]:
            return len(inputs[0])
        case ["exist"]:
            return len(inputs[0]) > 0
        case ["filter", name] if is_attribute(name):
            return [i for i in inputs[0] if things[i][name] == node.value_inputs[0]]
        case ["query", name] if is_attribute(name):
            return things[inputs[0]][name]
        case ["equal", name] if is_attribute(name):
            return operator.eq(*inputs)
        case ["same", name] if is_attribute(name):
            return facts.reached(node.function, operator.index(inputs[0]), range(len(things)))
        case ["nearest"]:
            return facts.reached(NEAREST, operator.index(inputs[1]), inputs[0])
        case [operation, *names] if operation in OPERATIONS and all(map(is_attribute, names)):
            return operator.index(inputs[0])
    raise ProgramError(f"unknown function {node.function!r}")
