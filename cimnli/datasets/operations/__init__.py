"""The operations. Each is one module: how it runs, how it is worded, and how it is drawn at random."""

from cimnli.datasets.domain import Domain
from cimnli.datasets.operations.add import Add
from cimnli.datasets.operations.change import Change
from cimnli.datasets.operations.edit import Edit
from cimnli.datasets.operations.remove import Remove
from cimnli.datasets.programs import Chain, Program

OPERATIONS: dict[str, type[Edit]] = {operation.name: operation for operation in (Add, Remove, Change)}


def edit_of(program: Program, domain: Domain) -> Edit:
    last = program[-1]
    name = last.function.partition("_")[0]
    if name not in OPERATIONS:
        raise ValueError(f"the program ends in {last.function}, which is not an edit")
    return OPERATIONS[name].from_node(Chain.of(program), last, domain)
