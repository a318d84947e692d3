"""Instructions and questions, as the lines of their files."""

from itertools import count

from pydantic import Field

from cimnli.datasets.kinds import IMPOSSIBLE, KINDS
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


def first_instructions(limit: int | None, instructions: list[Instruction]) -> list[Instruction]:
    """One of each kind in turn, where there are kinds. They stay in the split's order."""
    kinds = [None, *KINDS, IMPOSSIBLE]
    counters = {kind: count() for kind in kinds}
    turns = [(next(counters[i.kind]), kinds.index(i.kind), place) for place, i in enumerate(instructions)]
    return [instructions[place] for place in sorted(place for *_, place in sorted(turns)[:limit])]
