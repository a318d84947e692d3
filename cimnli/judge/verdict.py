"""What the judge says of one output."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cimnli.judge.alignment import Alignment
from cimnli.judge.faults import Failure, Fault, FaultKind
from cimnli.judge.tone import Tone

VERSION = 2  # of the judge: raise it whenever a verdict or an alignment could change

# The share of the score that each fault of the rest leaves. A kind that is not listed wrecks the scene.
_LEFT_AFTER = {
    FaultKind.REMOVED_OTHER: 0.4,
    FaultKind.MOVED_OTHER: 0.5,
    FaultKind.CHANGED_OTHER: 0.5,
    FaultKind.EXTRA_OBJECT: 0.5,
    FaultKind.SMEARED_OTHER: 0.6,
    FaultKind.MARKED_OTHER: 0.6,
    FaultKind.MARKED_FLOOR: 0.6,
}


@dataclass(frozen=True)
class Verdict:
    edit_made: bool
    rest_kept: bool
    score: float  # 1 only for a success; 0 for an unedited source or a wrecked scene
    faults: tuple[Fault, ...]  # the one that explains most comes first
    alignment: Alignment | None = None  # None if there was no image
    tone: Tone | None = None  # None if the output could not be aligned
    failure: Failure | None = None  # None for a success

    @property
    def success(self) -> bool:
        return self.edit_made and self.rest_kept

    @property
    def reason(self) -> str:
        """Empty for a success."""
        return self.faults[0].sentence if self.faults else ""

    @classmethod
    def unjudged(cls, fault: Fault, alignment: Alignment | None = None, tone: Tone | None = None) -> "Verdict":
        """Of an output that can't be held against its source."""
        return cls(False, False, 0.0, (fault,), alignment, tone, Failure.DAMAGED if alignment else Failure.NO_IMAGE)


def preserved(damage: Sequence[Fault]) -> float:
    """From 0 to 1: what these faults leave of the rest of the scene."""
    return math.prod(_LEFT_AFTER.get(fault.kind, 0.0) for fault in damage)
