"""Boxes as parts of an array."""

import numpy as np

from cimnli.datasets.camera import Floats


def region(box: Floats, margin: float = 0) -> tuple[slice, slice]:
    """The rows and columns of a box and its margin."""
    left, top, right, bottom = (box + margin * np.array([-1, -1, 1, 1])).round().clip(min=0).astype(int)
    return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))
