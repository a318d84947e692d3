"""Programs: CLEVR's node lists, and the chains and edits that this dataset's programs spell out."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import AliasChoices, Field

from cimnli.datasets.scenes import Record
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, HARD_RELATIONS, NEAREST, SHARED

OPERATIONS = ("add", "remove", "change")

Description = tuple[str, ...]  # attribute values; () is "the thing"


class Node(Record):
    # CLEVR's released files say `function`; its generator says `type`, and `side_inputs` in templates.
    function: str = Field(validation_alias=AliasChoices("function", "type"))
    inputs: tuple[int, ...] = ()
    value_inputs: tuple[str, ...] = Field((), validation_alias=AliasChoices("value_inputs", "side_inputs"))


Program = tuple[Node, ...]


@dataclass(frozen=True)
class Chain:
    """In the order of reasoning: `relations[k]` leads from `descriptions[k]` to `descriptions[k + 1]`."""

    descriptions: tuple[Description, ...]
    relations: tuple[str, ...] = ()

    def program(self, function: str, values: Sequence[str] = (), *, unique: bool = True) -> Program:
        """The chain, then `function` on its one object or, without `unique`, on its set."""
        nodes = [Node(function="scene")]

        def then(name: str, given: Sequence[str] = (), *further: int) -> int:
            nodes.append(Node(function=name, inputs=(len(nodes) - 1, *further), value_inputs=tuple(given)))
            return len(nodes) - 1

        for relation, description in zip((None, *self.relations), self.descriptions, strict=True):
            anchor = then("unique") if relation else 0
            if relation == NEAREST:  # it chooses among the candidates, where the others narrow them down
                nodes.append(Node(function="scene"))
            elif relation in SHARED:
                then(relation)
            elif relation:
                then("relate", [relation])
            for value in description:
                then(f"filter_{ATTRIBUTE_OF[value]}", [value])
            if relation == NEAREST:
                then(NEAREST, (), anchor)
        if unique:
            then("unique")
        then(function, values)
        return tuple(nodes)

    @classmethod
    def of(cls, program: Program) -> "Chain":
        """The chain that leads to a program's last node."""
        descriptions: list[Description] = [()]
        relations = []
        for node in program[1:-1]:
            if node.function in ("relate", "scene", *SHARED):
                descriptions.append(())
            if node.function == "relate":
                relations.append(node.value_inputs[0])
            elif node.function in HARD_RELATIONS:
                relations.append(node.function)
            elif node.function.startswith("filter_"):
                descriptions[-1] += node.value_inputs
            elif node.function not in ("scene", "unique"):
                raise ValueError(f"{node.function} has no place in a chain")
        if len(descriptions) != len(relations) + 1:
            raise ValueError("it is not one chain")
        return cls(tuple(descriptions), tuple(relations))

    @property
    def hard(self) -> bool:
        return any(relation in HARD_RELATIONS for relation in self.relations)


@dataclass(frozen=True)
class Edit:
    operation: str
    chain: Chain  # finds the object to remove or change, or the reference of an add
    values: Description = ()  # change: the new value; add: every attribute of the new object
    placement: str | None = None  # add: the new object's relation to the reference

    @property
    def hops(self) -> int:
        return len(self.chain.relations) + (self.placement is not None)

    def program(self) -> Program:
        if self.operation == "change":
            return self.chain.program(f"change_{ATTRIBUTE_OF[self.values[0]]}", self.values)
        return self.chain.program(self.operation, (self.placement, *self.values) if self.placement else ())

    @classmethod
    def of(cls, program: Program) -> "Edit":
        operation, values = program[-1].function.partition("_")[0], program[-1].value_inputs
        if operation not in OPERATIONS:
            raise ValueError(f"the program ends in {program[-1].function}, which is not an edit")
        if operation == "add":
            return cls(operation, Chain.of(program), values[1:], values[0])
        return cls(operation, Chain.of(program), values)
