"""Random damage: a region, something to fill it with, and an opacity, each drawn on its own.

Do not add the kinds that `benchmarks/damage.py` keeps out of training: they measure how far this generalises.
"""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from cimnli.judge.training import regions
from cimnli.judge.training.windows import (
    COLUMNS,
    ROWS,
    Array,
    Mask,
    Rng,
    Subject,
    Window,
    blend,
    blurred,
    grown,
    hue_turned,
    log_uniform,
    noise,
    resampled,
)

T = TypeVar("T")
Region = Callable[[Window, Rng], Array | Mask]
Fill = Callable[[Window, Rng], Array]  # [HEIGHT, WIDTH, 3]


def damaged(window: Window, rng: Rng) -> Window:
    region = _choose(rng, _REGIONS[window.subject])
    if region is None:
        return window.showing(_distorted(window, rng))
    fill = _choose(rng, _FILLS_OF.get(region, _FILLS))
    opacity = 1.0 if rng.random() < 0.8 else rng.uniform(0.3, 1)
    if region in _COVERING and fill in (_unedited, _erased):  # at full strength, those are no edit and a removal
        opacity = rng.uniform(0.15, 0.5 if fill is _unedited and window.subject is Subject.GONE else 0.75)
    elif region in _COVERING and region is not regions.floor:  # a thin wash over an object is only another shade
        opacity = 1.0
    same_outline = _changed(window).sum() < 0.1 * window.focus.sum()
    if region in _COVERING and fill is _unedited and same_outline:  # so is a blend of two colours
        return window

    under = window.after
    if region in _COVERING and fill not in (_unedited, _erased) and _painted_on_source(window, region, rng):
        under = blend(under, window.before, blurred(grown(window.focus, window.radius + 8), 3))
    area = blurred(region(window, rng), 0 if rng.random() < 0.6 else log_uniform(rng, 0.4, 2))
    if region is regions.around_object and rng.random() < 0.6:  # sparing the other objects
        area *= window.focus | (window.old_labels == 0)
    pixels = blend(under, fill(window.showing(under) if fill is _blurred else window, rng), area * opacity)
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2]) if fill in (_flat, _own_colour, _graded) else 0):
        pixels = _decorated(window.showing(pixels), area, rng)
    return window.showing(pixels.clip(0, 255))


def _painted_on_source(window: Window, region: object, rng: Rng) -> bool:
    """In place of the edit, so that the light around it is still the source's."""
    edited = bool((window.focus & (window.added | window.removed)).any())
    return edited and region is not regions.floor and (region is regions.stand_in or rng.random() < 0.7)


def _decorated(window: Window, area: Array, rng: Rng) -> Array:
    """An outline, a darker or lighter facet, or a further mark, as a drawing has."""
    draw = rng.random()
    if draw < 0.35:
        outline = area * (1 - ndimage.minimum_filter(area, rng.choice([3, 3, 5])))
        return blend(window.after, window.after * rng.uniform(0, 0.6) if draw < 0.28 else _flat(window, rng), outline)
    if draw < 0.75 and window.focus.any():
        facet = area * regions.part_of_object(window, rng)
        return blend(window.after, window.after * rng.choice([rng.uniform(0.55, 0.85), rng.uniform(1.15, 1.5)]), facet)
    return blend(window.after, _flat(window, rng), area * regions.figure(window, rng))


def _choose(rng: Rng, weights: Mapping[T, float]) -> T:
    chances = np.array(list(weights.values()))
    return list(weights)[rng.choice(len(chances), p=chances / chances.sum())]


def _colour(rng: Rng) -> Array:
    """Any colour, any grey, or black or white."""
    choices: list[ArrayLike] = [
        rng.uniform(0, 255, 3),
        rng.uniform(0, 255, 3),
        rng.uniform(0, 255),
        rng.choice([0, 255]),
    ]
    return np.broadcast_to(choices[rng.integers(len(choices))], 3).astype(np.float32)


def _flat(window: Window, rng: Rng) -> Array:
    return np.broadcast_to(_colour(rng), window.after.shape)


def _own_colour(window: Window, rng: Rng) -> Array:
    """The object's mean colour, or a more vivid one."""
    colour = (window.after if window.standing else window.before)[window.focus].mean(0)
    if rng.random() < 0.4:
        colour = (colour.mean() + (colour - colour.mean()) * rng.uniform(1, 1.5)) * rng.uniform(0.8, 1.7)
    return np.broadcast_to(colour.clip(0, 255), window.after.shape)


def _floor_coloured(window: Window, rng: Rng) -> Array:
    """That of the floor at the focus, or nearly."""
    x, y = window.centre
    return np.broadcast_to(window.bare_floor[int(y), int(x)] + rng.normal(0, rng.choice([1, 3, 8])), window.after.shape)


def _graded(window: Window, rng: Rng) -> Array:
    x, y = (COLUMNS - window.centre[0]) / window.radius, (ROWS - window.centre[1]) / window.radius
    across, down = rng.normal(0, 0.2, 2)
    colour = _own_colour(window, rng) if window.standing and rng.random() < 0.5 else _colour(rng)
    return colour * (1 + across * x + down * y).clip(0.3, 1.8)[..., None]


def _textured(window: Window, rng: Rng) -> Array:
    ground = window.after if rng.random() < 0.7 else _flat(window, rng)
    return ground + noise(rng, log_uniform(rng, 1, 7), rng.choice([1, 3])) * log_uniform(rng, 13, 70)


def _blurred(window: Window, rng: Rng) -> Array:
    if rng.random() < 0.7:
        return blurred(window.after, log_uniform(rng, 2.2, 9))
    return ndimage.uniform_filter1d(window.after, int(rng.integers(9, 25)), axis=int(rng.integers(2)))  # in motion


def _unedited(window: Window, rng: Rng) -> Array:
    return window.before


def _erased(window: Window, rng: Rng) -> Array:
    return window.bare_floor


def _cloned(window: Window, rng: Rng) -> Array:
    angle = rng.uniform(0, 2 * np.pi)
    distance = window.radius * rng.uniform(0.35, 1.1)
    return resampled(window.after, COLUMNS + distance * np.cos(angle), ROWS + distance * np.sin(angle))


def _recoloured(window: Window, rng: Rng) -> Array:
    if rng.random() < 0.5:
        return hue_turned(window.after, rng.uniform(0.6, 2 * np.pi - 0.6))
    colour = rng.uniform(10, 255, 3) if rng.random() < 0.8 else np.ones(3)
    return window.after.mean(2, keepdims=True) * colour / colour.mean()


def _relit(window: Window, rng: Rng) -> Array:
    return window.after * (rng.uniform(0.1, 0.55) if rng.random() < 0.5 else rng.uniform(1.5, 2.5))


def _distorted(window: Window, rng: Rng) -> Array:
    """The object melted, squashed or stretched."""
    x, y = COLUMNS - window.centre[0], ROWS - window.centre[1]
    draw = rng.random()
    if draw < 0.6:
        strength = max(2.2, window.radius * rng.uniform(0.13, 0.35))
        across, down = (noise(rng, window.radius * rng.uniform(0.25, 0.9), 2) * strength).transpose(2, 0, 1)
    else:
        angle = rng.integers(2) * np.pi / 2 if rng.random() < 0.5 else rng.uniform(0, np.pi)
        along = (x * np.cos(angle) + y * np.sin(angle)) * (rng.uniform(0.6, 1.3) if draw < 0.85 else -0.42)
        across, down = along * np.cos(angle), along * np.sin(angle)
    reach = np.clip(2.6 - np.hypot(x, y) / window.radius, 0, 1)
    return resampled(window.after, COLUMNS + across * reach, ROWS + down * reach)


def _changed(window: Window) -> Mask:
    """Where an object's outline has changed."""
    return (window.old_labels > 0) != (window.labels > 0)


# The weights favour what is hard to see. None stands for a distortion.
_MARKS: dict[Region | None, float] = {
    regions.blob: 0.3,
    regions.figure: 0.7,
    regions.stroke: 0.7,
    regions.lettering: 0.3,
}
_REGIONS: dict[Subject, dict[Region | None, float]] = {
    Subject.DRAWN: _MARKS | {
        regions.whole_object: 4,
        regions.part_of_object: 6,
        regions.stand_in: 2,
        regions.around_object: 0.8,
        regions.rim_of_object: 0.5,
        None: 1.3,
    },
    Subject.GONE: _MARKS | {
        regions.whole_object: 1,
        regions.part_of_object: 1.5,
        regions.around_object: 6,
        regions.rim_of_object: 0.5,
    },
    Subject.KEPT: _MARKS | {
        regions.stroke: 3,
        regions.whole_object: 1,
        regions.part_of_object: 2.5,
        regions.around_object: 0.7,
        regions.rim_of_object: 0.4,
        regions.floor: 0.7,
        None: 1,
    },
    Subject.FLOOR: _MARKS | {regions.floor: 0.3},
}  # fmt: skip
_COVERING = (regions.whole_object, regions.stand_in, regions.around_object, regions.floor)
_FILLS: dict[Fill, float] = {_flat: 6, _floor_coloured: 0.5, _graded: 0.5, _textured: 1, _recoloured: 0.5, _relit: 0.7}
_FILLS_OF: dict[Region, dict[Fill, float]] = {
    regions.whole_object: {_own_colour: 5, _flat: 0.4, _graded: 0.5, _textured: 1.3, _unedited: 1, _erased: 1.3},
    regions.stand_in: {_own_colour: 6, _flat: 1, _graded: 1},
    regions.around_object: {_floor_coloured: 4, _flat: 0.5, _textured: 0.7, _blurred: 2, _unedited: 2, _cloned: 0.4},
    regions.part_of_object: {
        _unedited: 3.5, _recoloured: 3.5, _erased: 1.5, _flat: 1,
        _textured: 0.7, _cloned: 0.7, _blurred: 0.4, _relit: 0.5,
    },
    regions.rim_of_object: {_flat: 3, _unedited: 1.5, _textured: 0.5, _relit: 0.5},
    regions.floor: {_flat: 1, _floor_coloured: 1, _graded: 1, _textured: 1},
}  # fmt: skip
