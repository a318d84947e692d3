"""The close view's square, set in the networks' 4:3 frame with its edge columns repeated to each side."""

import numpy as np
from PIL import Image

from cimnli.learning.detector import IMAGE_SIZE


def margin_of(width: int) -> int:
    """In pixels, on each side of an image that wide."""
    return round(width * (IMAGE_SIZE[0] / IMAGE_SIZE[1] - 1) / 2)


def widened(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image)
    margin = margin_of(image.width)
    return Image.fromarray(np.pad(pixels, [(0, 0), (margin, margin), (0, 0)][: pixels.ndim], "edge"))
