"""Sorts a verdict into one of the few ways in which an edit fails."""

from cimnli.judge.faults import Failure, Fault, FaultKind
from cimnli.judge.verdict import Verdict

_NOT_BEGUN = {FaultKind.NOT_REMOVED, FaultKind.NOT_CHANGED, FaultKind.NOT_ADDED, FaultKind.NOT_MOVED}
_NOT_BEGUN |= {FaultKind.NOT_SWAPPED}
_OF_ANOTHER = {FaultKind.REMOVED_OTHER, FaultKind.MOVED_OTHER, FaultKind.CHANGED_OTHER, FaultKind.EXTRA_OBJECT}
_KINDS = {
    Failure.WRONG_OBJECT: {
        FaultKind.REMOVED_WRONG_OBJECT, FaultKind.CHANGED_WRONG_OBJECT, FaultKind.MOVED_WRONG_OBJECT,
        FaultKind.EDITED_ANYWAY,
    },
    Failure.WRONG_EDIT: {
        FaultKind.MOVED_NOT_REMOVED, FaultKind.GONE_NOT_CHANGED, FaultKind.WRONG_VALUE, FaultKind.SECOND_ATTRIBUTE,
        FaultKind.ADDED_WRONG_OBJECT, FaultKind.WRONG_SIDE, FaultKind.NO_ROOM, FaultKind.COPIED_NOT_MOVED,
        FaultKind.REMOVED_NOT_MOVED, FaultKind.CHANGED_IN_MOVING, FaultKind.MOVED_TO_WRONG_PLACE,
    },
    Failure.BADLY_DRAWN: {FaultKind.BADLY_DRAWN, FaultKind.LEFT_TRACE},
}  # fmt: skip


def failure_of(verdict: Verdict) -> Failure | None:
    """By its first fault, which explains most. None for a success."""
    if verdict.success:
        return None
    if verdict.alignment is None:
        return Failure.NO_IMAGE
    first = verdict.faults[0].kind
    if first not in _NOT_BEGUN:
        return next((failure for failure, kinds in _KINDS.items() if first in kinds), Failure.DAMAGED)
    if any(fault.kind in _OF_ANOTHER for fault in verdict.faults):
        return Failure.WRONG_OBJECT
    if verdict.score > 0:  # a part of it was done, or something else happened to the right object
        return Failure.WRONG_EDIT
    return Failure.NOTHING if verdict.rest_kept else Failure.DAMAGED


def main_fault(verdict: Verdict) -> Fault | None:
    """The one that `failure_of` rests on. Where an edit was not begun, that is whatever happened instead."""
    failure = failure_of(verdict)
    if failure is None:
        return None
    first = verdict.faults[0]
    if first.kind not in _NOT_BEGUN or failure not in (Failure.WRONG_OBJECT, Failure.DAMAGED):
        return first
    instead = [fault for fault in verdict.faults if fault.kind not in _NOT_BEGUN]
    return next((fault for fault in instead if fault.kind in _OF_ANOTHER), instead[0])
