"""What an object's attributes amount to for a renderer: a body of boxes, and its surface."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, TypeAdapter

Span = tuple[float, float]


class Paint(NamedTuple):
    rgb: tuple[int, int, int]  # in sRGB
    grain: float = 0  # how much the brightness varies from voxel to voxel


class Part(NamedTuple):
    """A box, in a body that fits between -1 and 1 along each axis."""

    corner: float = 0  # its rounding as seen from above: 1 makes it round
    rim: float = 0  # its rounding at the top and the bottom, up to `corner`
    centre: tuple[float, float, float] = (0, 0, 0)
    halves: tuple[float, float, float] = (1, 1, 1)  # of its length, width and height
    paint: Paint | None = None  # in place of the whole body's `rgb`


class VoxelBox(NamedTuple):
    """A part as one writes it: counted in voxels, with x toward the face and z up from the ground."""

    paint: str
    x: Span
    y: Span  # a box that lies wholly to one side has a twin on the other
    z: Span


class Look(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scale: float
    parts: tuple[Part, ...]
    rgb: tuple[int, int, int] = (255, 255, 255)
    reflective: bool = False
    voxel: float | None = None  # the side of one, in the world's units
    heading: str | None = None  # the direction in which its x axis points. Without one it may be turned any way.

    @classmethod
    def of(cls, stated: Mapping[str, Any], paints: Mapping[str, Paint]) -> "Look":
        """From a domain's file, which gives a body as `scale` and `parts`, or as `voxel` and `boxes`."""
        fields = dict(stated)
        if boxes := fields.pop("boxes", None):
            fields |= _voxel_body(TypeAdapter(list[VoxelBox]).validate_python(boxes), fields["voxel"], paints)
        return cls(**fields)

    @cached_property
    def reach(self) -> float:
        """The radius of a circle around its footprint."""
        radii = []
        for corner, _, (x, y, _), (half_x, half_y, _), _ in self.parts:
            to_the_rounding = math.hypot(abs(x) + half_x * (1 - corner), abs(y) + half_y * (1 - corner))
            radii.append(to_the_rounding + corner * max(half_x, half_y))
        return self.scale * max(radii)

    @cached_property
    def girth(self) -> float:
        """Half of its footprint's shorter side."""
        return self.scale * min(max(abs(p.centre[axis]) + p.halves[axis] for p in self.parts) for axis in (0, 1))

    @cached_property
    def lift(self) -> float:
        """The height of its centre when it stands on the ground."""
        return round(self.scale * max(part.halves[2] - part.centre[2] for part in self.parts), 6)


def _voxel_body(boxes: Sequence[VoxelBox], voxel: float, paints: Mapping[str, Paint]) -> dict[str, Any]:
    twins = [box._replace(y=(-box.y[1], -box.y[0])) for box in boxes if box.y[0] > 0]
    boxes = [*boxes, *twins]
    axes = zip(*((box.x, box.y, box.z) for box in boxes), strict=True)
    bounds = [(min(low for low, _ in spans), max(high for _, high in spans)) for spans in axes]
    unit = max(high - low for low, high in bounds) / 2  # voxels, from the centre to the farthest side
    parts = []
    for box in boxes:
        spans = (box.x, box.y, box.z)
        x, y, z = ((sum(span) - sum(whole)) / 2 / unit for span, whole in zip(spans, bounds, strict=True))
        length, width, height = ((high - low) / 2 / unit for low, high in spans)
        parts.append(Part(centre=(x, y, z), halves=(length, width, height), paint=paints[box.paint]))
    return {"scale": round(unit * voxel, 6), "parts": parts}
