"""What editors do to a whole picture, each at a random strength up to the judge's limit."""

import math
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

BICUBIC = Image.Resampling.BICUBIC
MEGAPIXEL = 1024 * 1024
SHAPES = [2 / 3, 3 / 4, 1, 1, 5 / 4, 3 / 2, 3 / 2, 16 / 9, 2]


class Output(NamedTuple):
    image: Image.Image
    window: tuple = (0, 0, 1, 1)  # the part of the source's frame that it shows, in shares of its width and height


def from_array(pixels):
    return Image.fromarray(np.round(pixels).clip(0, 255).astype(np.uint8))


def reframed(image, rng, *, shift=(0, 0), zoom=1, shape=None, way="stretched", area=None):
    """Beyond the picture's own edges lie bars, its last pixels or its mirror image."""
    shape, own = shape or image.width / image.height, image.width / image.height
    extent = np.ones(2)
    if way != "stretched":
        extent = np.array([shape / own, 1])
        extent /= extent.max() if way == "cropped" else extent.min()
    low, high = 0.5 - np.array(shift) - extent / zoom / 2, 0.5 - np.array(shift) + extent / zoom / 2
    margin = math.ceil(max(0, *(-low * image.size), *((high - 1) * image.size))) + 1
    padding = rng.choice([{"mode": "edge"}, {"mode": "reflect"}, *({"constant_values": c} for c in (0, 128, 255))])
    padded = Image.fromarray(np.pad(image, [(margin, margin)] * 2 + [(0, 0)], **padding))
    height = math.sqrt((area or np.prod(extent * image.size)) / shape)
    box = (*(low * image.size + margin), *(high * image.size + margin))
    return Output(padded.resize((round(height * shape), round(height)), BICUBIC, box), (*low, *high))


def _shift(rng, most=0.05):
    shift = rng.uniform(-most, most, 2)
    shift[rng.integers(2)] = rng.choice([-1, 1]) * rng.uniform(0.3, 1) * most
    return shift


def _zoom(rng):
    return 1 + rng.choice([-1, 1]) * rng.uniform(0.02, 0.15)


def _gamma(image, rng, low, high):
    return from_array(255 * (np.asarray(image) / 255) ** rng.uniform(low, high))


def _tinted(image, rng):
    return from_array(np.asarray(image) * rng.uniform(0.9, 1.1, 3) + rng.uniform(-5, 5, 3))


def _vivid(image, rng):
    contrasted = ImageEnhance.Contrast(image).enhance(rng.uniform(0.8, 1.25))
    return ImageEnhance.Color(contrasted).enhance(rng.uniform(0.8, 1.3))


def _vignetted(image, rng):
    x, y = np.meshgrid(np.linspace(-1, 1, image.width), np.linspace(-1, 1, image.height))
    light = 1 - rng.uniform(0, 0.15) * (x**2 + y**2) + rng.uniform(-0.08, 0.08) * x + rng.uniform(-0.08, 0.08) * y
    return from_array(np.asarray(image) * light[..., None])


def _jpeg(image, rng):
    image.save(buffer := BytesIO(), "JPEG", quality=int(rng.integers(60, 91)))
    return Image.open(buffer).convert("RGB")


def several(image, rng):
    """Another tone, a shift, a zoom and another shape, at a megapixel and as JPEG."""
    image = _gamma(_tinted(image, rng), rng, 0.8, 1.15)
    way = rng.choice(["stretched", "cropped", "extended"])
    shape = rng.choice([1, 5 / 4, 3 / 2, 16 / 9] if way == "cropped" else SHAPES)
    output = reframed(
        image, rng, shift=_shift(rng, 0.04), zoom=rng.uniform(0.9, 1.1), shape=shape, way=way, area=MEGAPIXEL
    )
    return output._replace(image=_jpeg(output.image, rng))


HABITS = {
    "shifted": lambda image, rng: reframed(image, rng, shift=_shift(rng)),
    "zoomed": lambda image, rng: reframed(image, rng, zoom=_zoom(rng)),
    "stretched": lambda image, rng: reframed(image, rng, shape=rng.choice(SHAPES), area=MEGAPIXEL),
    "cropped": lambda image, rng: reframed(image, rng, shape=rng.choice(SHAPES[1:]), way="cropped"),
    "extended": lambda image, rng: reframed(image, rng, shape=rng.choice(SHAPES), way="extended"),
    "brighter": lambda image, rng: Output(_gamma(image, rng, 0.7, 0.95)),
    "darker": lambda image, rng: Output(_gamma(image, rng, 1.05, 1.35)),
    "tinted": lambda image, rng: Output(_tinted(image, rng)),
    "contrast and saturation": lambda image, rng: Output(_vivid(image, rng)),
    "vignette": lambda image, rng: Output(_vignetted(image, rng)),
    "JPEG": lambda image, rng: Output(_jpeg(image, rng)),
    "softened": lambda image, rng: Output(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.1)))),
    "sharpened": lambda image, rng: Output(image.filter(ImageFilter.UnsharpMask(rng.uniform(1, 2), 100))),
    "grain": lambda image, rng: Output(from_array(rng.normal(np.asarray(image), rng.uniform(1, 4)))),
    "several at once": several,
}


def share_cut(window, scenes):
    """The largest share of any object's box that lies outside the window."""
    boxes = np.concatenate(
        [np.array([o.box for o in scene.objects]) / np.tile(scene.image_size, 2) for scene in scenes]
    )
    inside = (np.minimum(boxes[:, 2:], window[2:]) - np.maximum(boxes[:, :2], window[:2])).clip(0).prod(1)
    return float(1 - (inside / (boxes[:, 2:] - boxes[:, :2]).prod(1)).min())
