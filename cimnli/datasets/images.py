"""Images as people save them, brought to 8-bit RGB."""

import warnings
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cimnli.errors import CimnliError

FORMATS = ("PNG", "JPEG", "WEBP")
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
MAX_SIDE = 8192
UNREADABLE = (OSError, SyntaxError, ValueError)  # what Pillow raises on a damaged file


def open_image(path: Path) -> Image.Image:
    """Reads the header alone, and refuses an image past the limit."""
    too_large = CimnliError(f"{path} is more than {MAX_SIDE} pixels wide or high. Save it smaller.")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    if max(image.size) > MAX_SIDE:
        image.close()
        raise too_large
    return image


def read_image(image: str | Path | Image.Image) -> Image.Image:
    """What a user gives as one image."""
    if isinstance(image, Image.Image):
        return to_rgb(image)
    if not Path(image).is_file():
        raise CimnliError(f"There is no image {image}. Check the path.")
    try:
        with open_image(Path(image)) as opened:
            return to_rgb(opened)
    except UNREADABLE:
        raise CimnliError(
            f"{image} is damaged, or is not a PNG, JPEG or WebP image. Save it as one of those."
        ) from None


def to_rgb(image: Image.Image) -> Image.Image:
    """Upright, and without its alpha channel or metadata."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    return Image.fromarray(np.asarray(image.convert("RGBA"))[..., :3])


def png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "PNG", compress_level=3)  # higher levels take several times as long
    return buffer.getvalue()
