"""How sharp the objects in a picture are, and the undoing of any sharpening."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy import ndimage

from cimnli.datasets.camera import Floats
from cimnli.judge.boxes import region

MARGIN = 4  # pixels around a box that count toward its sharpness
_COARSE = ImageFilter.GaussianBlur(1.5)  # what it takes out of a picture is its detail
_SHARPENED = 1.15  # the gain of detail from which an output is softened


def sharpness(image: Image.Image, boxes: Floats) -> Floats:
    """For each box: the strength of its finest edges over that of coarser ones. Contrast cancels, and blur doesn't."""
    pixels = np.asarray(image)
    ratios = []
    for box in boxes:
        part = pixels[region(box, MARGIN)].astype(np.float32)
        fine = ndimage.gaussian_filter(part, 0.7, radius=2, axes=(0, 1))  # so that grain counts less
        coarse = ndimage.gaussian_filter(fine, 2.5, radius=6, axes=(0, 1))
        ratios.append(np.sqrt(_edge_energy(fine) / _edge_energy(coarse)))
    return np.array(ratios)


def detail_of(image: Image.Image) -> NDArray[np.float32]:
    """[H, W]: the brightness, less its local mean."""
    grey = image.convert("L")
    return np.asarray(grey, np.float32) - np.asarray(grey.filter(_COARSE))


def unsharpened(output: Image.Image, source_detail: NDArray[np.float32], boxes: Floats) -> Image.Image:
    """With no more detail than the source, since sharpening draws halos that make rubber look like metal."""
    detail = detail_of(output)
    parts = [region(box, 2) for box in boxes]
    gains = [(detail[part] * source_detail[part]).sum() / ((source_detail[part] ** 2).sum() + 1) for part in parts]
    gain = float(np.median(gains))
    return Image.blend(output.filter(_COARSE), output, 1 / gain) if gain > _SHARPENED else output


def _edge_energy(pixels: Floats) -> float:
    return 1e-3 + sum(float((np.diff(pixels, axis=axis) ** 2).sum()) for axis in (0, 1))
