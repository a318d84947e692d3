"""How sharp the objects in a picture are."""

import numpy as np
from PIL import Image
from scipy import ndimage

from cimnli.datasets.camera import Floats
from cimnli.judge.boxes import region


def sharpness(image: Image.Image, boxes: Floats) -> Floats:
    """For each box: the strength of its finest edges over that of coarser ones. Contrast cancels, and blur doesn't."""
    pixels = np.asarray(image)
    ratios = []
    for box in boxes:
        part = pixels[region(box, 4)].astype(np.float32)
        fine = ndimage.gaussian_filter(part, 0.7, radius=2, axes=(0, 1))  # so that grain counts less
        coarse = ndimage.gaussian_filter(fine, 2.5, radius=6, axes=(0, 1))
        ratios.append(np.sqrt(_edge_energy(fine) / _edge_energy(coarse)))
    return np.array(ratios)


def _edge_energy(pixels: Floats) -> float:
    return 1e-3 + sum(float((np.diff(pixels, axis=axis) ** 2).sum()) for axis in (0, 1))
