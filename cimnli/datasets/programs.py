"""Programs: CLEVR's node lists, and the chains that this dataset's programs spell out."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import AliasChoices, Field

from cimnli.datasets.domain import NEAREST, Domain, is_hard, shared_attribute
from cimnli.datasets.scenes import Record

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

    def program(self, domain: Domain, function: str, values: Sequence[str] = (), *, unique: bool = True) -> Program:
        """The chain, then `function` on its one object or, without `unique`, on its set."""
        nodes = [Node(function="scene")]

        def then(name: str, given: Sequence[str] = (), *further: int) -> int:
            nodes.append(Node(function=name, inputs=(len(nodes) - 1, *further), value_inputs=tuple(given)))
            return len(nodes) - 1

        for relation, description in zip((None, *self.relations), self.descriptions, strict=True):
            anchor = then("unique") if relation else 0
            if relation == NEAREST:  # it chooses among the candidates, where the others narrow them down
                nodes.append(Node(function="scene"))
            elif relation and shared_attribute(relation):
                then(relation)
            elif relation:
                then("relate", [relation])
            for value in description:
                then(f"filter_{domain.attribute_of[value]}", [value])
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
            if node.function in ("relate", "scene") or shared_attribute(node.function):
                descriptions.append(())
            if node.function == "relate":
                relations.append(node.value_inputs[0])
            elif is_hard(node.function):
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
        return any(map(is_hard, self.relations))
