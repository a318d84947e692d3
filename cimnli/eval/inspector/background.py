"""Whether the floor and the backdrop are still the source's."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from cimnli.datasets.camera import Floats

Pixels = NDArray[np.uint8]

# In levels of 255.
MAX_CAST = 16  # of the whole floor, in any channel
MAX_SHIFT = 14  # of a pixel's neighbourhood, beyond the cast
MAX_SHIFTED_SHARE = 0.04
MAX_GRAIN = 4  # mean fine detail, beyond the source's


def background_kept(source: Pixels, output: Pixels, objects: Iterable[Floats], edited: Iterable[Floats]) -> bool:
    """Leaves out the boxes of `objects`, and a wide berth around those of `edited`, whose shadows come and go."""
    floor = np.ones(source.shape[:2], bool)
    for box in objects:
        floor[_region(box, 6)] = False
    beyond_shadows = floor.copy()
    for box in edited:
        beyond_shadows[_region(box, max(box[2:] - box[:2]))] = False
    if not floor.any():
        return False
    (before, fine_before), (after, fine_after) = _coarse_and_fine(source), _coarse_and_fine(output)
    cast = np.median((after - before)[floor], axis=0)
    shifted = (np.abs(after - before - cast).max(2) > MAX_SHIFT) & beyond_shadows
    grain = (fine_after - fine_before)[floor].mean()
    return bool(
        np.abs(cast).max() <= MAX_CAST and shifted.sum() <= MAX_SHIFTED_SHARE * floor.sum() and grain <= MAX_GRAIN
    )


def box_change(source: Pixels, output: Pixels, box: Floats) -> float:
    """The mean difference inside a box."""
    region = _region(box, 0)
    return float(np.abs(source[region].astype(float) - output[region]).mean())


def _coarse_and_fine(pixels: Pixels) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    coarse = uniform_filter(pixels.astype(np.float32), (5, 5, 1))
    return coarse, np.abs(pixels - coarse)


def _region(box: Floats, margin: float) -> tuple[slice, slice]:
    left, top, right, bottom = (box + margin * np.array([-1, -1, 1, 1])).round().clip(min=0).astype(int)
    return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))
