"""What can be wrong with an output."""

from dataclasses import dataclass, field
from enum import StrEnum


class FaultKind(StrEnum):
    """A kind's value is its name in `examples.csv`, and the beginning of its sentence."""

    # There is no picture to judge.
    MISSING = "missing"
    RAISED = "raised"
    REFUSED = "refused"
    BLOCKED = "blocked"
    UNREADABLE = "unreadable"
    BLACK_IMAGE = "black image"

    # The picture can't be held against its source.
    SHAPE_PAST_LIMIT = "shape past the limit"
    ZOOM_PAST_LIMIT = "zoomed too far"
    SHIFT_PAST_LIMIT = "shifted too far"
    CROPPED_OBJECT = "the crop cuts an object"
    LOST_SCENE = "lost the scene"

    # The edit was not made.
    NOT_REMOVED = "did not remove"
    NOT_CHANGED = "did not change"
    NOT_ADDED = "did not add"
    REMOVED_WRONG_OBJECT = "removed the wrong object"
    CHANGED_WRONG_OBJECT = "changed the wrong object"
    MOVED_NOT_REMOVED = "moved instead of removing"
    GONE_NOT_CHANGED = "moved or removed instead of changing"
    WRONG_VALUE = "changed to the wrong value"
    SECOND_ATTRIBUTE = "changed a second attribute"
    ADDED_WRONG_OBJECT = "added the wrong object"
    WRONG_SIDE = "added on the wrong side"
    NO_ROOM = "added where there is no room"
    NOT_MOVED = "did not move"
    MOVED_WRONG_OBJECT = "moved the wrong object"
    COPIED_NOT_MOVED = "copied instead of moving"
    REMOVED_NOT_MOVED = "removed instead of moving"
    CHANGED_IN_MOVING = "changed the moved object"
    MOVED_TO_WRONG_PLACE = "moved to the wrong place"
    NOT_SWAPPED = "did not swap"
    EDITED_ANYWAY = "edited, though nothing fits the description"
    BADLY_DRAWN = "drew the edit badly"
    LEFT_TRACE = "left a trace of the removed object"

    # The rest was not kept.
    BACKGROUND = "changed the background"
    TONE_PAST_LIMIT = "changed the tone too far"
    BLURRED = "blurred the picture"
    REMOVED_OTHER = "removed another object"
    MOVED_OTHER = "moved another object"
    CHANGED_OTHER = "changed another object"
    SMEARED_OTHER = "smeared another object"
    MARKED_OTHER = "marked another object"
    MARKED_FLOOR = "left a mark on the floor"
    EXTRA_OBJECT = "added an extra object"


class Failure(StrEnum):
    """The few ways in which an edit fails, each of which stands for many kinds of fault."""

    NO_IMAGE = "gave no image"
    NOTHING = "did nothing"
    WRONG_OBJECT = "edited the wrong object"
    WRONG_EDIT = "right object, wrong edit"
    BADLY_DRAWN = "badly drawn"
    DAMAGED = "damaged the rest"


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    objects: tuple[int, ...] = ()  # those concerned, as indices into the source scene's objects
    detail: str = ""  # for people: those objects by name, or what was seen
    # Around a faulty object that the output has drawn anew, in shares of the picture's width and height.
    box: tuple[float, ...] | None = field(default=None, compare=False, repr=False)

    @property
    def sentence(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else str(self.kind)
