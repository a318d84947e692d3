"""Fits an output to its source, within stated limits, and says how far it had to be moved."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cimnli.datasets.scenes import Size
from cimnli.judge.faults import Fault, FaultKind
from cimnli.judge.registration import WHOLE, Placement, Registration

MAX_SHIFT = 5  # percent of the width, and of the height
MAX_ZOOM = 15  # percent, in or out
TALLEST = 2 / 3  # width over height
WIDEST = 2
RULE = (
    f"fitted to the source by a shift of up to {MAX_SHIFT}% and a zoom of up to {MAX_ZOOM}%, in any shape from 2:3 to "
    "2:1; resampled bicubically, and filled from the source where it doesn't reach; past those limits, stretched whole"
)
_ERROR = 0.75  # of measuring, in percent: an output right at a limit is within it
_RIM = 1 / 160  # of the width, which a moved frame leaves out all round, since any padding beside them bleeds in


@dataclass(frozen=True)
class Alignment:
    """Where the source's frame lies in an output."""

    placement: Placement
    output_shape: float  # width over height
    source_shape: float

    @property
    def zoom(self) -> float:
        """In percent, and negative for a zoom out. Cropping or extending to another shape is no zoom."""
        return 100 * (self._scale - 1)

    @property
    def shift(self) -> float:
        """In percent, along the axis where it is larger. A crop or an extension may lie off centre without one."""
        found = self.placement
        shifts = []
        for start, length in ((found.left, found.width), (found.top, found.height)):
            off_centre = abs(start + length / 2 - 0.5)
            room = abs(length - self._scale) / 2  # what the other shape leaves along this axis
            shifts.append(max(0, off_centre - room) / max(1, length))
        return 100 * max(shifts)

    @cached_property
    def fault(self) -> Fault | None:
        """The limit that it is past, if any."""
        shown_shape = self.source_shape * self.placement.height / self.placement.width  # before any stretching
        for shape in (self.output_shape, shown_shape):
            if not TALLEST / (1 + 2 * _ERROR / 100) <= shape <= WIDEST * (1 + 2 * _ERROR / 100):
                return Fault(FaultKind.SHAPE_PAST_LIMIT, detail=f"{shape:.2f}:1, where the judge takes 2:3 to 2:1")
        if abs(self.zoom) > MAX_ZOOM + _ERROR:
            way = "in" if self.zoom > 0 else "out"
            return Fault(FaultKind.ZOOM_PAST_LIMIT, detail=f"{way} by {abs(self.zoom):.0f}%, past {MAX_ZOOM}%")
        if self.shift > MAX_SHIFT + _ERROR:
            return Fault(FaultKind.SHIFT_PAST_LIMIT, detail=f"by {self.shift:.0f}%, past {MAX_SHIFT}%")
        return None

    def frame(self, output: Image.Image, source: Image.Image) -> Image.Image:
        """The output at the source's size, with the source showing where it doesn't reach.

        Past a limit, the whole output is only stretched to that size.
        """
        if self.fault or self.placement == WHOLE:
            return output if output.size == source.size else output.resize(source.size, Image.Resampling.BICUBIC)
        return self.placement.pasted(output, source, math.ceil(_RIM * source.width))

    def shown(self, size: Size, *, with_rim: bool = False) -> NDArray[np.bool_]:
        """[H, W]: the pixels of a frame of this size that come from the output."""
        margin = 0 if with_rim or self.placement == WHOLE else math.ceil(_RIM * size[0])
        left, top, right, bottom = self.placement.covered(size, margin)
        shown = np.zeros(size[::-1], bool)
        shown[top:bottom, left:right] = True
        return shown

    @property
    def _scale(self) -> float:
        """1 if either axis is cropped or extended no more than the other shape needs."""
        return float(median([self.placement.width, self.placement.height, 1]))


def align(output: Image.Image, registration: Registration) -> Alignment:
    shape = output.width / output.height
    whole = Alignment(WHOLE, shape, registration.shape)
    return whole if whole.fault else Alignment(registration.place(output), shape, registration.shape)
