"""Whether the floor and the backdrop are still the source's."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from cimnli.datasets.camera import Floats
from cimnli.eval.inspector.network import Reading

Pixels = NDArray[np.uint8]

# In levels of 255.
MAX_CAST = 16  # of the whole floor, in any channel
MAX_SHIFT = 14  # of a pixel's neighbourhood, beyond the cast
MAX_SHIFTED_SHARE = 0.04
MAX_GRAIN = 4  # mean fine detail, beyond the source's
# Around the edit, where shadows and reflected colour come and go.
MAX_TINT = 16
LIGHT_RANGE = (0.55, 1.7)  # brightness, against the source's floor
MAX_MARKED_SHARE = 0.25  # of the edited object's box
MIN_MARK = 100  # pixels


def background_kept(source: Reading, output: Reading, objects: Iterable[Floats], edited: Iterable[Floats]) -> bool:
    """Leaves out the boxes of `objects`, and a wide berth around those of `edited`, whose shadows come and go."""
    floor = ~_covered(source.pixels, objects, 6)
    beyond_shadows = floor & ~_covered(source.pixels, edited, None)
    if not floor.any():
        return False
    before, after = source.coarse, output.coarse
    cast = np.median((after - before)[floor], axis=0)
    shifted = (np.abs(after - before - cast).max(2) > MAX_SHIFT) & beyond_shadows
    grain = (output.fine - source.fine)[floor].mean()
    return bool(
        np.abs(cast).max() <= MAX_CAST and shifted.sum() <= MAX_SHIFTED_SHARE * floor.sum() and grain <= MAX_GRAIN
    )


def floor_marked(
    source: Reading, output: Reading, objects: Iterable[Floats], standing: Iterable[Floats], edited: Floats
) -> bool:
    """Whether something other than floor, shadow or an object lies at or around the edit: a smear, a patch, a ghost.

    `objects` are the boxes of both images, and `standing` those that still hold an object in the output.
    """
    floor = (~_covered(source.pixels, objects, 3)).astype(np.float32)
    zone = _covered(source.pixels, [edited], None) & ~_covered(source.pixels, standing, 3)
    before, after = source.coarse, output.coarse
    before = before + (np.median((after - before)[floor > 0], axis=0) if floor.any() else 0)
    # The floor that an object hid is taken to be like the floor around it.
    floor_share = uniform_filter(floor, 61)[..., None]
    around = uniform_filter(before * floor[..., None], (61, 61, 1)) / floor_share.clip(1e-3)
    around = np.where(floor_share > 0.02, around, np.median(before, axis=(0, 1)))
    expected, found = np.where(floor[..., None] > 0, before, around)[zone].clip(1), after[zone]
    light = found.mean(1) / expected.mean(1)
    tint = np.abs(found - expected * light[:, None]).max(1)
    odd = (tint > MAX_TINT) | (light < LIGHT_RANGE[0]) | (light > LIGHT_RANGE[1])
    return bool(odd.sum() > max(MIN_MARK, MAX_MARKED_SHARE * np.prod(edited[2:] - edited[:2])))


def box_change(source: Pixels, output: Pixels, box: Floats) -> float:
    """The mean difference inside a box."""
    region = _region(box, 0)
    return float(np.abs(source[region].astype(float) - output[region]).mean())


def _covered(image: Pixels, boxes: Iterable[Floats], margin: float | None) -> NDArray[np.bool_]:
    """The pixels in or near any box. A margin of None is the box's longer side: as far as its shadows reach."""
    covered = np.zeros(image.shape[:2], bool)
    for box in boxes:
        covered[_region(box, max(box[2:] - box[:2]) if margin is None else margin)] = True
    return covered


def _region(box: Floats, margin: float) -> tuple[slice, slice]:
    left, top, right, bottom = (box + margin * np.array([-1, -1, 1, 1])).round().clip(min=0).astype(int)
    return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))
