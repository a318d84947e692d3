"""Instructions and questions, as the lines of their files."""

from cimnli.datasets.programs import Program
from cimnli.datasets.scenes import Record


class Instruction(Record):
    id: str
    text: str
    operation: str
    hops: int
    source: str
    target: str
    program: Program
    direct_text: str | None  # the same edit with the fewest hops; None where the object has no name of its own


class InstructionText(Record):
    """An instruction with no target, for a parser to learn from."""

    id: str
    text: str
    source: str
    program: Program


class Question(Record):
    id: str
    scene: str
    text: str
    answer: str
    program: Program
