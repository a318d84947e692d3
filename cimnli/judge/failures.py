"""Sorts an output's faults into one of the few ways in which an edit fails."""

from collections.abc import Sequence

from cimnli.judge.faults import Failure, Fault, FaultKind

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


def sort_failure(faults: Sequence[Fault], score: float, *, rest_kept: bool) -> tuple[Failure, Fault]:
    """The way, and the main fault that it rests on. Where an edit was not begun, that is whatever happened instead.

    The edit's own faults come before those of the rest, unless the whole picture is at fault.
    """
    first = faults[0]
    if first.kind not in _NOT_BEGUN:
        return next((failure for failure, kinds in _KINDS.items() if first.kind in kinds), Failure.DAMAGED), first
    if astray := [fault for fault in faults if fault.kind in _OF_ANOTHER]:
        return Failure.WRONG_OBJECT, astray[0]
    if score > 0:  # a part of it was done, or something else happened to the right object
        return Failure.WRONG_EDIT, first
    if rest_kept:
        return Failure.NOTHING, first
    return Failure.DAMAGED, next(fault for fault in faults if fault.kind not in _NOT_BEGUN)
