"""What may differ from our own render while the edit is still right."""

from dataclasses import replace
from io import BytesIO

import numpy as np
from PIL import Image, ImageFilter

from cimnli.judge.training.windows import (
    COLUMNS,
    HEIGHT,
    ROWS,
    WIDTH,
    Array,
    Mask,
    Rng,
    Subject,
    Window,
    as_image,
    blend,
    blurred,
    grown,
    hue_turned,
    noise,
    resampled,
)

_BICUBIC = Image.Resampling.BICUBIC
_TEXTURE = 10  # levels of 255: a deeper pattern on the floor is an edge, which must stay


def restyled(window: Window, rng: Rng) -> Window:
    """The edit as another editor might draw it: with less shadow, or with a slightly different object."""
    pixels = window.after
    if (window.added | window.removed).any() and rng.random() < 0.35:
        # An added object may lack its shadow. A removed one may leave only a trace of its own.
        strength = rng.uniform(-0.5, 1) if window.added.any() else rng.uniform(0.8, 1)
        outline = grown(window.added | window.removed, 0 if window.added.any() else 3)
        light = blurred(pixels - window.before, rng.uniform(0, 4)) if window.added.any() else pixels - window.before
        pixels = blend(window.before + max(0, strength) * light, pixels, blurred(outline, rng.uniform(0, 0.6)))
    if window.subject in (Subject.GONE, Subject.DRAWN) and rng.random() < 0.4:
        pixels = pixels + _other_texture(window, rng)
    if window.subject is Subject.DRAWN and rng.random() < 0.3:
        mean = pixels[window.focus].mean(0)
        other = (mean + (pixels - mean) * rng.uniform(0.85, 1.3)) * rng.uniform(0.8, 1.3)
        other = hue_turned(other, rng.uniform(-np.pi, np.pi) if rng.random() < 0.3 else rng.normal(0, 0.1))
        pixels = blend(pixels, blurred(other, rng.uniform(0, 1)).clip(0, 255), blurred(window.focus, 0.5))
    if rng.random() < 0.1:
        wobble = noise(rng, 14, 2) * rng.uniform(0.2, 0.6)
        pixels = resampled(pixels, COLUMNS + wobble[..., 0], ROWS + wobble[..., 1])
    return window.showing(pixels)


def _other_texture(window: Window, rng: Rng) -> Array:
    """What to add for other grass around the edit: nobody can know the pattern that an object was hiding."""
    detail = window.after - window.bare_floor
    plain = (np.abs(detail).sum(2) < 3 * _TEXTURE) & (window.labels == 0)
    detail = detail * plain[..., None]
    other = np.roll(detail, rng.integers(8, 40, 2), (0, 1)) * rng.uniform(0.3, 1.1)
    return (other - detail) * blurred(grown(window.focus, rng.uniform(2, 16)), 1.5)[..., None] * plain[..., None]


def degraded(window: Window, rng: Rng) -> tuple[Window, Mask]:
    """What resizing, compression and an imperfect alignment leave. Also returns where the output reaches."""
    pixels = window.after
    if rng.random() < 0.7:
        saturation, contrast = rng.uniform(0.85, 1.15), rng.uniform(0.88, 1.12)
        mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)  # [3, 3]
        offsets = 120 * (1 - contrast) + rng.normal(0, 2.5) + rng.normal(0, 1.2, 3)
        pixels = pixels @ mixing.astype(np.float32) + offsets.astype(np.float32)
        pixels = pixels * (1 + 0.02 * noise(rng, 90))
    if rng.random() < 0.27:
        pixels = pixels + noise(rng, rng.uniform(1, 1.5), rng.choice([1, 3])) * rng.uniform(0.5, 5.5)
    image = as_image(pixels)
    if rng.random() < 0.2:
        image.save(buffer := BytesIO(), "JPEG", quality=int(rng.integers(45, 96)))
        image = Image.open(buffer).convert("RGB")
    draw = rng.random()
    if draw < 0.2:
        image = _shrunk(image, rng.uniform(0.5, 0.95))
    elif draw < 0.35:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.35)))
    elif draw < 0.47:
        image = image.filter(ImageFilter.UnsharpMask(rng.uniform(0.7, 2.2), int(rng.integers(40, 170)), 2))
    if rng.random() < 0.5:
        x, y = rng.normal(0, 0.4, 2).clip(-2, 2)
        image.paste(
            image.resize((WIDTH - 4, HEIGHT - 4), _BICUBIC, (2 + x, 2 + y, WIDTH - 2 + x, HEIGHT - 2 + y)), (2, 2)
        )
    pixels = np.asarray(image, np.float32)

    before = window.before
    if rng.random() < 0.05:  # a dataset of smaller images
        factor = rng.uniform(0.3, 0.9)
        before, pixels = (np.asarray(_shrunk(as_image(each), factor), np.float32) for each in (before, pixels))
    shown = np.ones((HEIGHT, WIDTH), bool)
    if rng.random() < 0.15:  # the judge fills from the source what an output lacks
        distance = [COLUMNS, WIDTH - COLUMNS, ROWS, HEIGHT - ROWS][rng.integers(4)]
        shown = distance > rng.uniform(1, 28)
        pixels = blend(before, pixels, shown)
    return replace(window, before=before, after=pixels), shown


def _shrunk(image: Image.Image, factor: float) -> Image.Image:
    return image.resize((round(WIDTH * factor), round(HEIGHT * factor)), _BICUBIC).resize(image.size, _BICUBIC)
