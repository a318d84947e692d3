"""The examples of one evaluation."""

from dataclasses import dataclass

from cimnli.datasets.records import Instruction
from cimnli.datasets.split import Split
from cimnli.errors import CimnliError, unknown_name

WORDINGS = ("original", "direct")


@dataclass(frozen=True)
class Example:
    instruction: Instruction
    text: str  # as the model gets it

    @property
    def id(self) -> str:
        return self.instruction.id


def choose_examples(split: Split, limit: int | None, wording: str) -> list[Example]:
    """The first `limit` instructions; in direct wording, those among them that have one."""
    if wording not in WORDINGS:
        raise unknown_name("wording", wording, WORDINGS)
    if limit is not None and limit < 1:
        raise CimnliError("--limit must be 1 or more.")
    texts = ((i, i.text if wording == "original" else i.direct_text) for i in split.instructions[:limit])
    examples = [Example(instruction, text) for instruction, text in texts if text is not None]
    if not examples:
        raise CimnliError("None of these instructions has a direct wording. Raise --limit.")
    return examples
