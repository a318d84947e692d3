"""Instructions and questions, as the lines of their files."""

from pydantic import Field

from cimnli.datasets.programs import Program
from cimnli.datasets.scenes import Record

WORDINGS = ("original", "direct")


def _is_none(value: object) -> bool:
    return value is None


class Instruction(Record):
    id: str
    text: str
    operation: str
    hops: int
    source: str
    target: str
    program: Program
    direct_text: str | None  # the same edit with the fewest hops; None where the object has no name of its own
    kind: str | None = Field(None, exclude_if=_is_none)  # in a reasoning split
    canary: str | None = Field(None, exclude_if=_is_none)  # in a frozen benchmark

    def text_in(self, wording: str) -> str | None:
        return self.direct_text if wording == "direct" else self.text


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
