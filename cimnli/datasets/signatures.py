"""The functions that the datasets' instructions use, with their types, to validate a program from outside."""

from collections.abc import Collection
from dataclasses import dataclass

from cimnli.datasets.calls import Call
from cimnli.datasets.domain import Domain
from cimnli.datasets.outcome import BETWEEN

SET, OBJECT, NUMBER, TRUTH, EDIT = "objects", "object", "number", "truth", "edit"
EITHER = "object or objects"


@dataclass(frozen=True)
class Signature:
    inputs: tuple[str, ...]
    output: str
    values: tuple[Collection[str], ...] = ()
    queried: str | None = None  # the type of a further input that may stand for its one value

    def __str__(self) -> str:
        return f"({', '.join([*self.inputs, *('|'.join(options) for options in self.values)])}) -> {self.output}"


def signatures(domain: Domain) -> dict[str, Signature]:
    directions = list(domain.relations)
    counts = [str(number) for number in range(10)]
    table = {
        "scene": Signature((), SET),
        "unique": Signature((SET,), OBJECT),
        "relate": Signature((OBJECT,), SET, (directions,)),
        "related": Signature((SET, OBJECT), SET, (directions,)),
        "rank": Signature((SET,), SET, (directions, counts[1:])),
        **dict.fromkeys(("nearest", "farthest"), Signature((SET, OBJECT), SET)),
        **dict.fromkeys(("largest", "smallest"), Signature((SET,), SET)),
        **dict.fromkeys(("union", "intersect", "except"), Signature((EITHER, EITHER), SET)),
        "count": Signature((SET,), NUMBER),
        "number": Signature((), NUMBER, (counts,)),
        "exist": Signature((SET,), TRUTH),
        **dict.fromkeys(("greater_than", "less_than", "equal_integer"), Signature((NUMBER, NUMBER), TRUTH)),
        "add": Signature((OBJECT,), EDIT, (directions, *(list(each.values) for each in domain.attributes.values()))),
        "remove": Signature((EITHER,), EDIT),
        "move": Signature((EITHER, EITHER), EDIT, ([*directions, BETWEEN],)),
        "swap_places": Signature((SET,), EDIT),
        "if": Signature((TRUTH, EDIT, EDIT), EDIT),
        "after": Signature((EDIT,), SET),
    }
    for name, attribute in domain.attributes.items():
        values = (list(attribute.values),)
        table |= {
            f"filter_{name}": Signature((SET,), SET, values),
            f"same_{name}": Signature((OBJECT,), SET),
            f"query_{name}": Signature((OBJECT,), name),
            f"equal_{name}": Signature((name, name), TRUTH),
            f"change_{name}": Signature((EITHER,), EDIT, values, queried=name),
            f"swap_{name}": Signature((SET,), EDIT),
        }
    return table


def problem_with(call: Call, domain: Domain) -> str | None:
    """None if it is well typed, and ends in an edit."""
    table = signatures(domain)
    for part in call.parts():  # inputs come first, so theirs are known to be in the table
        if not (signature := table.get(part.function)):
            return f"there is no function {part.function[:40]!r}"
        inputs, values = signature.inputs, signature.values
        if part.function == "add" and part.values:  # it states only the attributes that its noun has
            values = (values[0], *(domain.attributes[name].values for name in domain.attributes_of(part.values[-1])))
        if signature.queried and not part.values:
            inputs, values = (*inputs, signature.queried), ()
        given = [table[each.function].output for each in part.inputs]
        if (len(given), len(part.values)) != (len(inputs), len(values)):
            return f"{part.function} takes {signature}"
        typed = (
            found == kind or (kind == EITHER and found in (SET, OBJECT))
            for found, kind in zip(given, inputs, strict=True)
        )
        if not all(typed) or any(value not in options for value, options in zip(part.values, values, strict=True)):
            return f"{part.function} takes {signature}"
    return None if table[call.function].output == EDIT else f"it ends in {call.function}, which is no edit"
