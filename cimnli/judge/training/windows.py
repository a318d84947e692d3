"""A training window: the same part of two pictures of one scene, before and after an edit."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

WIDTH, HEIGHT = 112, 96
Array = NDArray[np.float32]
Mask = NDArray[np.bool_]
Rng = np.random.Generator
_FEWEST_VISIBLE = 170  # pixels: a little less than the generator leaves of any object
_OCCLUDER = 255  # its label

ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


class Subject(Enum):
    """What a window is about."""

    DRAWN = auto()  # an object that the edit added or changed
    GONE = auto()  # the place of one that it removed
    KEPT = auto()
    FLOOR = auto()


@dataclass(frozen=True)
class Picture:
    """One of a scene's renders. Among them, objects have the same label if they have the same id and state."""

    pixels: NDArray[np.uint8]  # [H, W, 3]
    labels: NDArray[np.uint8]  # [H, W], and 0 on the floor
    boxes: dict[int, Array]  # by label


@dataclass(frozen=True)
class Window:
    before: Array  # [HEIGHT, WIDTH, 3] in levels of 255
    after: Array
    old_labels: NDArray[np.uint8]  # [HEIGHT, WIDTH]
    labels: NDArray[np.uint8]
    focus: Mask  # the object that the window is about, where it was or is; empty for a piece of floor
    subject: Subject
    added: Mask  # the one new object, if nothing else differs
    removed: Mask  # likewise

    def showing(self, pixels: Array) -> "Window":
        return replace(self, after=pixels)

    @property
    def standing(self) -> bool:
        """Whether the focus is an object of `after`."""
        return self.subject in (Subject.DRAWN, Subject.KEPT)

    @cached_property
    def centre(self) -> tuple[float, float]:
        """Of the focus, as x and y."""
        if not self.focus.any():
            return WIDTH / 2, HEIGHT / 2
        return float(COLUMNS[self.focus].mean()), float(ROWS[self.focus].mean())

    @cached_property
    def radius(self) -> float:
        """About half the focus's width."""
        return max(6.0, float(np.sqrt(self.focus.sum() / np.pi))) if self.focus.any() else 18.0

    @cached_property
    def bare_floor(self) -> Array:
        """`after` as if no object stood in it."""
        floor = (ndimage.maximum_filter(self.labels, 5) == 0)[::4, ::4, None].astype(np.float32)
        weighted = np.concatenate([self.after[::4, ::4] * floor, floor], 2)
        spread = blurred(weighted, 1.5) + 1e-2 * blurred(weighted, 6) + 1e-6 * np.array([120, 120, 120, 1], np.float32)
        return enlarged(spread[..., :3] / spread[..., 3:])


def cut_window(before: Picture, after: Picture, rng: Rng) -> Window:
    """Mostly around the edit, since that is where a verdict is hardest."""
    new, gone = sorted(after.boxes.keys() - before.boxes.keys()), sorted(before.boxes.keys() - after.boxes.keys())
    height, width = after.labels.shape
    draw = rng.random()
    if draw < 0.1:
        label = 0
        centre = rng.uniform((0, 0), (width, height))
    else:
        label = int(rng.choice((new or gone) if draw < 0.78 and new + gone else sorted(after.boxes)))
        box = (before.boxes | after.boxes)[label]
        centre = (box[:2] + box[2:]) / 2 + rng.uniform(-18, 18, 2)
    left, top = (centre - (WIDTH / 2, HEIGHT / 2)).clip(0, (width - WIDTH, height - HEIGHT)).astype(int)
    mirror = 1 if rng.random() < 0.5 else -1
    channels = rng.permutation(3) if rng.random() < 0.25 else np.arange(3)

    def cut(values: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return values[top : top + HEIGHT, left : left + WIDTH][:, ::mirror]

    old_labels, labels = cut(before.labels), cut(after.labels)
    focus = ((old_labels if label in gone else labels) == label) & (label > 0)
    subject = Subject.DRAWN if label in new else Subject.GONE if label in gone else Subject.KEPT
    return Window(
        before=cut(before.pixels)[..., channels].astype(np.float32),
        after=cut(after.pixels)[..., channels].astype(np.float32),
        old_labels=old_labels,
        labels=labels,
        focus=focus,
        subject=subject if focus.any() else Subject.FLOOR,
        added=np.isin(labels, new if len(new) == 1 and not gone else []),
        removed=np.isin(old_labels, gone if len(gone) == 1 and not new else []),
    )


def occluded(window: Window, other: Window, rng: Rng) -> Window:
    """With another window's object standing in front of the focus, before and after: few scenes hide much."""
    if not (window.focus.any() and other.standing):
        return window
    angle = rng.uniform(0, np.pi)
    distance = (window.radius + other.radius) * rng.uniform(0.45, 0.9)
    across, down = np.subtract(window.centre, other.centre) + distance * np.array([np.cos(angle), np.sin(angle)])
    pixels = np.roll(other.after, (round(down), round(across)), (0, 1))
    body = np.roll(other.focus, (round(down), round(across)), (0, 1))
    if (window.focus & ~body).sum() < _FEWEST_VISIBLE:
        return window
    opacity = blurred(body, 0.5)
    return replace(
        window,
        before=blend(window.before, pixels, opacity),
        after=blend(window.after, pixels, opacity),
        old_labels=np.where(body, _OCCLUDER, window.old_labels),
        labels=np.where(body, _OCCLUDER, window.labels),
        **{name: getattr(window, name) & ~body for name in ("focus", "added", "removed")},
    )


def blend(under: Array, over: Array, opacity: Array | Mask) -> Array:
    """`opacity` is [HEIGHT, WIDTH]."""
    return under + (over - under) * opacity[..., None]


def blurred(values: Array | Mask, sigma: float) -> Array:
    return ndimage.gaussian_filter(values.astype(np.float32), sigma, truncate=3, axes=(0, 1))


def grown(mask: Mask, pixels: float) -> Mask:
    return ndimage.distance_transform_edt(~mask) <= pixels if mask.any() else mask


def enlarged(values: Array) -> Array:
    """From [h, w, C] to the window's size."""
    planes = (Image.fromarray(np.ascontiguousarray(plane, np.float32)) for plane in values.transpose(2, 0, 1))
    return np.stack([np.asarray(plane.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)) for plane in planes], 2)


def noise(rng: Rng, grain: float, channels: int = 1) -> Array:
    """[HEIGHT, WIDTH, channels] with a deviation of about 1, and features about `grain` pixels wide."""
    return enlarged(rng.standard_normal((round(HEIGHT / grain) + 1, round(WIDTH / grain) + 1, channels), np.float32))


def resampled(pixels: Array, columns: Array, rows: Array) -> Array:
    planes = pixels.transpose(2, 0, 1)
    return np.stack([ndimage.map_coordinates(plane, [rows, columns], order=1, mode="nearest") for plane in planes], 2)


def hue_turned(pixels: Array, radians: float) -> Array:
    """A rotation about the grey axis."""
    grey = pixels.mean(2, keepdims=True)
    across = (np.roll(pixels, 1, 2) - np.roll(pixels, -1, 2)) / 3**0.5
    return grey + (pixels - grey) * float(np.cos(radians)) + across * float(np.sin(radians))


def as_image(pixels: Array) -> Image.Image:
    return Image.fromarray((pixels + 0.5).clip(0, 255).astype(np.uint8))


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
