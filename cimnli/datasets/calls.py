"""A program as a tree, which is easier to build and to rewrite than a list of nodes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from cimnli.datasets.domain import Domain
from cimnli.datasets.programs import Description, Node, Program


@dataclass(frozen=True)
class Call:
    function: str
    inputs: tuple["Call", ...] = ()
    values: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:  # or each lookup would walk the whole tree
        return hash((self.function, self.inputs, self.values))

    def into(self, function: str, *further: "Call | str") -> "Call":
        """`function` of this and of any further calls, with any strings as its values."""
        calls = tuple(each for each in further if isinstance(each, Call))
        return Call(function, (self, *calls), tuple(each for each in further if isinstance(each, str)))

    def filtered(self, description: Description, domain: Domain) -> "Call":
        call = self
        for value in description:
            call = call.into(f"filter_{domain.attribute_of[value]}", value)
        return call

    def parts(self) -> list["Call"]:
        """Each distinct call in it, after its own inputs. They are the nodes of `program`, in order."""
        found: dict[Call, None] = {}

        def visit(call: Call) -> Iterator[Call]:
            if call not in found:
                for each in call.inputs:
                    yield from visit(each)
                found[call] = None
                yield call

        return list(visit(self))

    def rewritten(self, rule: Callable[["Call"], "Call | None"]) -> "Call":
        """With each outermost call for which the rule gives another replaced by that."""
        return rule(self) or replace(self, inputs=tuple(each.rewritten(rule) for each in self.inputs))

    def program(self) -> Program:
        places = {call: place for place, call in enumerate(self.parts())}
        return tuple(
            Node(function=call.function, inputs=tuple(places[each] for each in call.inputs), value_inputs=call.values)
            for call in places
        )

    @classmethod
    def of(cls, program: Program) -> "Call":
        calls: list[Call] = []
        for node in program:
            calls.append(cls(node.function, tuple(calls[place] for place in node.inputs), node.value_inputs))
        return calls[-1]


SCENE = Call("scene")
