"""What must be true of each object after an instruction. The generator, `check`, the judge and NeuroSIM read it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cimnli.datasets.scenes import Vector

# Beside the directions, a constraint's relation may be one of these.
AT, BETWEEN, NEAR = "at", "between", "near"
ANYWHERE = "anywhere"
# The parts of the picture, each with the column and the row that it lies toward. None leaves that axis open.
PARTS: dict[str, tuple[float | None, float | None]] = {
    "left side": (0, None), "right side": (1, None), "top": (None, 0), "bottom": (None, 1), "middle": (0.5, 0.5),
    "top left": (0, 0), "top right": (1, 0), "bottom left": (0, 1), "bottom right": (1, 1),
}  # fmt: skip
# In the world's units, where a small object is 0.7 wide.
_RADII = {AT: 0.6, NEAR: 2.6}
_NARROWEST_LANE = 0.9  # to each side of the line between two objects. It is a quarter of a longer line.

Point = Sequence[float]  # on the ground


class Constraint(NamedTuple):
    relation: str
    anchor: int  # as it stands in the source
    second_anchor: int | None = None  # of BETWEEN

    @property
    def anchors(self) -> tuple[int, ...]:
        return (self.anchor,) if self.second_anchor is None else (self.anchor, self.second_anchor)

    def slack(self, point: Point, places: Sequence[Point], directions: Mapping[str, Vector]) -> float:
        """How far the point lies inside the region that meets it. Outside, that is negative."""
        x, y = point[0] - places[self.anchor][0], point[1] - places[self.anchor][1]
        if self.relation in _RADII:
            return _RADII[self.relation] - math.hypot(x, y)
        if self.second_anchor is None:
            return x * directions[self.relation][0] + y * directions[self.relation][1]
        line_x, line_y = (places[self.second_anchor][axis] - places[self.anchor][axis] for axis in (0, 1))
        length = math.hypot(line_x, line_y)
        along = (x * line_x + y * line_y) / length
        aside = abs(x * line_y - y * line_x) / length
        return min(along, length - along, max(_NARROWEST_LANE, length / 4) - aside)


@dataclass(frozen=True)
class Placed:
    """An object that may stand on any free ground that meets the constraints."""

    attributes: Mapping[str, str]  # one that is left out may have any value
    constraints: tuple[Constraint, ...]
    origin: int | None = None  # the source's object that moves there, or None for a new one
    part: str | None = None  # of the picture, among PARTS

    @property
    def replaces(self) -> int | None:
        """The object whose very place it takes."""
        return next((constraint.anchor for constraint in self.constraints if constraint.relation == AT), None)


@dataclass(frozen=True)
class Outcome:
    """Objects are indices into the source's. One that is not named is kept as it is."""

    gone: tuple[int, ...] = ()
    changed: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # the new values, by attribute
    placed: tuple[Placed, ...] = ()

    @property
    def vacated(self) -> tuple[int, ...]:
        """The objects that no longer stand in their place."""
        return (*self.gone, *(placed.origin for placed in self.placed if placed.origin is not None))

    @property
    def touched(self) -> set[int]:
        return {*self.vacated, *self.changed}

    def placed_by_index(self, count: int) -> dict[int, Placed]:
        """In a source of `count` objects. New ones are numbered on from there."""
        new = iter(range(count, count + len(self.placed)))
        return {next(new) if placed.origin is None else placed.origin: placed for placed in self.placed}

    def then(self, later: "Outcome", count: int) -> "Outcome":
        """Both in turn. `later` may name the objects that this one adds, as `placed_by_index` numbers them."""
        changed = dict(self.changed)
        placed = self.placed_by_index(count)
        for index, values in later.changed.items():
            if index in placed:
                placed[index] = replace(placed[index], attributes={**placed[index].attributes, **values})
            else:
                changed[index] = {**changed.get(index, {}), **values}
        for each in later.placed:
            if each.origin is not None:
                placed[each.origin] = replace(each, origin=each.origin if each.origin < count else None)
        return Outcome(
            gone=tuple(sorted({*self.gone, *later.gone})),
            changed={index: values for index, values in changed.items() if index not in later.vacated},
            placed=(
                *(each for index, each in placed.items() if index not in later.gone),
                *(each for each in later.placed if each.origin is None),
            ),
        )
