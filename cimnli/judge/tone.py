"""Undoes a smooth change of tone: brightness, contrast, tint, saturation, and a gentle gradient or vignette.

One correction serves the whole picture, and it has 13 numbers. That is too few to turn one object's colour
into another's, so an object that was recoloured is an outlier of the fit, and stays recoloured.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[np.float32]

_CELL = 4  # pixels that are averaged into a sample, each way, so that blur and grain don't count
_FLOOR_SPACING = 3  # cells between the floor's samples
_ROUNDS = 6
_OUTLIER = 8 / 255  # a sample's residual at which its weight halves
_GREY = 0.47  # about the floor's level
_COLOURFUL = 0.15  # between a floor's channels, from which it is not grey
# How firmly each term is held at zero: offsets, gains, curvature, saturation, and the five of the gradient.
_RIDGE = np.diag([1e-6] * 3 + [6e-4] * 3 + [3e-5, 6e-4] + [2e-4] * 5)


@dataclass(frozen=True)
class Tone:
    """How the output's floor differs from the source's, in levels of 255."""

    change: float  # the mean size of the difference
    brightness: float  # on average; positive is brighter
    tint: float  # between the channel that rose most and the one that rose least
    gradient: float  # between the part of the floor that rose most and the part that rose least
    shared: float  # how much of that change the objects show too: about 1 for a change of tone, 0 for a new floor


@dataclass(frozen=True)
class ToneCorrection:
    numbers: tuple[float, ...]  # one for each of `_terms`
    tone: Tone  # what they undo

    def applied(self, frame: Image.Image, shown: NDArray[np.bool_]) -> Image.Image:
        planes = np.stack([np.asarray(band, np.float32) for band in frame.split()]) / 255  # [3, H, W]
        levels = (_applied(planes, np.array(self.numbers, np.float32)) * 255 + 0.5).clip(0, 255).astype(np.uint8)
        image = Image.merge("RGB", [Image.fromarray(plane) for plane in levels])
        return Image.composite(image, frame, Image.fromarray(shown))


def fit_tone(
    source: Image.Image, frame: Image.Image, mask: NDArray[np.uint8], shown: NDArray[np.bool_]
) -> ToneCorrection:
    """`frame` is the aligned output, `mask` the source's, and `shown` [H, W] where the output reaches."""
    cells = _sample_labels(mask, shown)  # [h, w]
    sampled = cells >= 0
    labels = cells[sampled]  # [S]
    before, after = (np.asarray(image.reduce(_CELL), np.float32)[sampled] / 255 for image in (source, frame))
    terms = _terms(after, _place_terms(*cells.shape)[sampled])  # [S, 3, 13]
    fitted = _fit(terms, before - after, labels).astype(np.float32)

    change = -np.einsum("sci,i->sc", terms, fitted)  # [S, 3]
    floor_change = 255 * change[labels == 0]
    by_channel = floor_change.mean(0)
    low, high = np.percentile(floor_change.mean(1), [5, 95])
    tone = Tone(
        change=float(np.abs(floor_change).mean()),
        brightness=float(by_channel.mean()),
        tint=float(np.ptp(by_channel)),
        gradient=float(high - low),
        shared=_shared(before, after, labels, by_channel / 255, change),
    )
    return ToneCorrection(tuple(fitted.tolist()), tone)


def _sample_labels(mask: NDArray[np.uint8], shown: NDArray[np.bool_]) -> NDArray[np.int16]:
    """For each cell: its label in the mask, or -1 where it is no sample."""
    pixels = np.where(shown, mask.astype(np.int16), -1)
    pixels = np.pad(pixels, [(0, -side % _CELL) for side in pixels.shape], constant_values=-1)
    cells = np.stack([pixels[row::_CELL, column::_CELL] for row in range(_CELL) for column in range(_CELL)])
    lowest = cells.min(0)
    highest = cells.max(0)
    spaced = np.zeros(lowest.shape, bool)
    spaced[1::_FLOOR_SPACING, 1::_FLOOR_SPACING] = True
    return np.where((lowest == highest) & (spaced | (lowest > 0)), lowest, -1)


@cache
def _place_terms(height: int, width: int) -> Array:
    """[H, W, 5]: x, y, x², y² and xy, with x and y from -1 to 1."""
    x, y = np.meshgrid(*((np.arange(n, dtype=np.float32) + 0.5) / n * 2 - 1 for n in (width, height)))
    return np.stack([x, y, x * x, y * y, x * y], -1)


def _terms(colours: Array, places: Array) -> Array:
    """[S, 3, 13]: what each of the correction's numbers adds to each sample's channels."""
    centred = colours[..., None] - _GREY
    by_channel = np.broadcast_to(np.eye(3, dtype=np.float32), (len(colours), 3, 3))
    chroma = centred - centred.mean(1, keepdims=True)
    gradient = colours[..., None] * places[:, None]
    return np.concatenate([by_channel, by_channel * centred, centred**2, chroma, gradient], 2)


def _applied(planes: Array, fitted: Array) -> Array:
    """`colours + _terms(colours) @ fitted` for a whole frame [3, H, W], without building the terms."""
    offsets, gains, (curvature, saturation), gradient = np.split(fitted, [3, 6, 8])
    centred = planes - _GREY
    light = 1 + np.einsum("yxk,k->yx", _place_terms(*planes.shape[1:]), gradient)
    curve = offsets[:, None, None] + (gains[:, None, None] + curvature * centred) * centred
    return planes * light + curve + saturation * (centred - centred.mean(0))


def _fit(terms: Array, wanted: Array, labels: NDArray[np.int16]) -> Array:
    """Ridge regression with Cauchy's weights. The floor has half of the say, and the objects share the rest evenly."""
    counts = np.bincount(labels)
    objects = max(1, np.count_nonzero(counts[1:]))
    balance = 0.5 / counts[labels] / np.where(labels == 0, 1, objects)
    # It starts from the floor's offset alone, so that the edited object stands out before it can sway the rest.
    fitted = np.concatenate([np.median(wanted[labels == 0], axis=0), np.zeros(terms.shape[2] - 3)])
    # With einsum, since `@` would wake BLAS's threads, which then spin on the cores that other outputs need.
    columns = np.ascontiguousarray(terms.reshape(-1, len(fitted)).T, float)  # [13, 3S]
    targets = wanted.ravel()
    for tolerance in np.geomspace(3 * _OUTLIER, _OUTLIER, _ROUNDS):
        errors = ((np.einsum("is,i->s", columns, fitted) - targets) ** 2).reshape(-1, 3).mean(1)
        object_errors = (np.bincount(labels, errors) / counts.clip(1))[labels] * (labels > 0)
        weights = balance / (1 + errors / tolerance**2) / (1 + object_errors / (2 * tolerance) ** 2)
        weighted = columns * weights.repeat(3)
        normal = np.einsum("is,js->ij", weighted, columns) + _RIDGE
        fitted = np.linalg.solve(normal, np.einsum("is,s->i", weighted, targets))
    return fitted


def _shared(before: Array, after: Array, labels: NDArray[np.int16], floor_change: Array, fitted_change: Array) -> float:
    """How far the objects follow the floor's change [3], taken as a gain of each channel.

    A coloured floor also changes with saturation and contrast. There they may follow the whole fit [S, 3] instead.
    """
    floor = before[labels == 0].mean(0)
    expectations = [before * floor_change / floor.clip(1e-3)]
    if np.ptp(floor) > _COLOURFUL:
        expectations.append(fitted_change)
    return max(_followed(expected, after - before, labels) for expected in expectations)


def _followed(expected: Array, found: Array, labels: NDArray[np.int16]) -> float:
    """Over the objects, the median slope of the change that is found against the expected one."""
    agreement = np.bincount(labels, (expected * found).sum(1))[1:]
    energy = np.bincount(labels, (expected**2).sum(1))[1:]
    return float(np.median(agreement[energy > 0] / energy[energy > 0])) if (energy > 0).any() else 1.0
