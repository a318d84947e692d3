"""Brings a source to the size that an editor works at, without cropping or distorting it."""

import math
import re
from collections.abc import Iterable

import numpy as np
from PIL import Image

from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.images import MAX_SIDE
from cimnli.errors import CimnliError

MEGAPIXEL = 1024 * 1024
_MULTIPLE = 32  # what latent diffusion models divide an image by
_LEAST_SIDE = 64


def padded(image: Image.Image, size: Size) -> Image.Image:
    """Scaled to fit, and centred. Its edges repeat outward, which looks like more floor. Bars would invite edits."""
    scale = min(size[0] / image.width, size[1] / image.height)
    width, height = round(image.width * scale), round(image.height * scale)
    pixels = np.asarray(image.resize((width, height), Image.Resampling.LANCZOS))
    margins = [(spare // 2, spare - spare // 2) for spare in (size[1] - height, size[0] - width)]
    return Image.fromarray(np.pad(pixels, [*margins, (0, 0)], "edge"))


def nearest_shape(size: Size, offered: Iterable[Size]) -> Size:
    return min(offered, key=lambda other: round(abs(math.log(other[0] / other[1] * size[1] / size[0])), 6))


def megapixel_size(shape: Size) -> Size:
    """The largest that is nearest to the shape, among sizes of up to a megapixel whose sides are multiples of 32."""
    sides = range(4096, 0, -_MULTIPLE)
    sizes = [(width, height) for width in sides for height in sides if 0.85 * MEGAPIXEL <= width * height <= MEGAPIXEL]
    return nearest_shape(shape, sizes)


def parse_size(text: str | int, option: str) -> Size:
    """From "1536x1024", or from "1024" for a square."""
    found = re.fullmatch(r"\s*(\d+)\s*(?:[x*,\N{MULTIPLICATION SIGN}]\s*(\d+)\s*)?", str(text).lower())
    width, height = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not _LEAST_SIDE <= min(width, height) <= max(width, height) <= MAX_SIDE:
        raise CimnliError(
            f"{option} can't be {text}. Give one like 1024x1024, with sides of {_LEAST_SIDE} to {MAX_SIDE}."
        )
    return width, height
