"""Images as people save them and as models return them, brought to 8-bit sRGB."""

import os
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms, ImageOps

from cimnli.errors import CimnliError

SUFFIX_OF = {"PNG": ".png", "JPEG": ".jpg", "WEBP": ".webp", "TIFF": ".tif", "BMP": ".bmp", "AVIF": ".avif"}
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp", ".avif")
MAX_SIDE = 8192
_FLOOR = (120, 120, 120)  # what shows through a transparent image that has no source
_OVERSHOOT = 0.5  # of a float image beyond 0 to 1, as an unclamped decoder leaves it


class UnreadableImage(CimnliError):
    """A damaged file, or one that is no image."""


def open_image(file: Path | bytes, name: object = None) -> Image.Image:
    """Reads the header alone, and refuses an image past the limit or with several frames."""
    name = name or (file if isinstance(file, Path) else "The image")
    too_large = CimnliError(f"{name} is more than {MAX_SIDE} pixels wide or high. Save it smaller.")
    try:
        image = Image.open(file if isinstance(file, Path) else BytesIO(file), formats=list(SUFFIX_OF))
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError):
        raise _unreadable(name) from None
    if max(image.size) > MAX_SIDE:
        image.close()
        raise too_large
    if _animated(image):
        image.close()
        raise _several_frames(name)
    return image


def read_image(image: str | Path | bytes | Image.Image, under: Image.Image | None = None) -> Image.Image:
    """What a user gives as one image. `under` is what its transparent parts lie over."""
    if isinstance(image, Image.Image):
        if _animated(image):
            raise _several_frames("The image")
        return to_rgb(image, under)
    if not isinstance(image, bytes) and not os.path.isfile(image):  # noqa: PTH113 - any text, however long
        raise CimnliError(f"There is no image {str(image)[:200]}. Check the path.")
    with open_image(image if isinstance(image, bytes) else Path(image)) as opened:
        try:
            return to_rgb(opened, under)
        except (OSError, SyntaxError, ValueError):
            raise _unreadable("The image" if isinstance(image, bytes) else image) from None


def as_image(given: Any, under: Image.Image | None = None) -> Image.Image:
    """From whatever holds one image: also an array, a tensor, or a list or batch of one."""
    if isinstance(given, Image.Image | str | Path | bytes):
        return read_image(given, under)
    if isinstance(given, list | tuple):
        if len(given) != 1:
            raise CimnliError(f"A {type(given).__name__} of {len(given)} things is not one image.")
        return as_image(given[0], under)
    if hasattr(given, "detach"):  # a tensor, on any device
        given = given.detach().cpu()
        given = (given.float() if given.is_floating_point() else given).numpy()
    if not isinstance(given, np.ndarray):
        raise CimnliError(f"A {type(given).__name__} is not an image. Give a PIL image, an array, a tensor or a file.")
    return to_rgb(_from_array(given), under)


def to_rgb(image: Image.Image, under: Image.Image | None = None) -> Image.Image:
    """Upright, opaque, in sRGB, and without metadata."""
    image = ImageOps.exif_transpose(image)  # a copy
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        image = _from_array(np.asarray(image))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    colours = _in_srgb(image, profile) if profile else image.convert("RGBA") if alpha else image
    colours = colours if colours.mode == "RGB" else colours.convert("RGB")  # which would copy it again
    if alpha:
        behind = under.resize(image.size, Image.Resampling.BICUBIC) if under else Image.new("RGB", image.size, _FLOOR)
        colours = Image.composite(colours, behind, alpha)
    colours.info = {}
    return colours


def png(image: Image.Image) -> bytes:
    buffer = BytesIO()
    image.save(buffer, "PNG", compress_level=3)  # higher levels take several times as long
    return buffer.getvalue()


def _in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        embedded = ImageCms.ImageCmsProfile(BytesIO(profile))
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(embedded.profile.xcolor_space.strip(), "RGB")
        transform = ImageCms.buildTransform(embedded, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        raise UnreadableImage("The image's colour profile is damaged. Save it again, in sRGB.") from None
    return transform.point(image.convert(mode))


def _from_array(pixels: np.ndarray) -> Image.Image:
    """Channels may come first or last. Floats run from 0 to 1 or to 255, and integers to 255."""
    shape = pixels.shape
    pixels = pixels[0] if pixels.ndim == 4 and len(pixels) == 1 else pixels
    if pixels.ndim == 3 and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not min(pixels.shape[:2]) > 4:
        raise CimnliError(f"An array of shape {list(shape)} is not one image. Give [H, W, 3] or [3, H, W].")
    if max(pixels.shape) > MAX_SIDE:
        raise CimnliError(f"The image is more than {MAX_SIDE} pixels wide or high. Make it smaller.")
    if pixels.dtype != np.uint8:
        low, high = float(pixels.min()), float(pixels.max())
        full = 65535 if pixels.dtype == np.uint16 else 1 if pixels.dtype.kind == "f" and high <= 2 else 255
        if not -_OVERSHOOT * full <= low <= high <= 2 * full:  # also if any is NaN
            raise CimnliError(f"The image's values run from {low:.3g} to {high:.3g}. Give them from 0 to 1.")
        pixels = (pixels * np.float32(255 / full) + np.float32(0.5)).clip(0, 255).astype(np.uint8)
    if pixels.shape[2] == 1:
        return Image.fromarray(pixels[..., 0])
    if pixels.flags.c_contiguous:
        return Image.fromarray(pixels)
    planes = [Image.fromarray(plane) for plane in pixels.transpose(2, 0, 1)]  # much quicker than interleaving them
    return Image.merge("RGBA"[: len(planes)], planes)


def _animated(image: Image.Image) -> bool:
    """A camera's JPEG may carry a preview or a gain map as a further frame, and is still one picture."""
    return getattr(image, "n_frames", 1) > 1 and image.format != "MPO"


def _several_frames(name: object) -> CimnliError:
    return CimnliError(f"{name} has several frames. Save the one to be judged as an image of its own.")


def _unreadable(name: object) -> UnreadableImage:
    return UnreadableImage(
        f"{name} is damaged, or is not a PNG, JPEG, WebP, TIFF, BMP or AVIF image. Save it as one of those."
    )
