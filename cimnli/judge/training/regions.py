"""Where random damage falls. Each function gives an opacity [HEIGHT, WIDTH]."""

import string
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cimnli.judge.training.windows import (
    COLUMNS,
    HEIGHT,
    ROWS,
    WIDTH,
    Array,
    Mask,
    Rng,
    Window,
    grown,
    log_uniform,
    noise,
)

_SUPERSAMPLING = 2


def whole_object(window: Window, rng: Rng) -> Mask:
    return window.focus


def part_of_object(window: Window, rng: Rng) -> Mask:
    """Cut off by a line, a ragged line or a circle, or in patches."""
    x, y = COLUMNS - window.centre[0], ROWS - window.centre[1]
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
    along = (x * np.cos(angle) + y * np.sin(angle)) / window.radius
    ragged = noise(rng, window.radius * rng.uniform(0.3, 1.2))[..., 0]
    spot = rng.uniform(-window.radius, window.radius, 2)
    field = [along, along, along + 0.4 * ragged, ragged, np.hypot(x - spot[0], y - spot[1])][rng.integers(5)]
    area = grown(window.focus, rng.choice([0, 0, 1, 2]))
    return area & (field < np.quantile(field[area], rng.uniform(0.15, 0.7))) if area.any() else area


def around_object(window: Window, rng: Rng) -> Mask:
    """The object with a margin, or its box, or an ellipse about it."""
    margin = log_uniform(rng, 1, 12)
    draw = rng.random()
    if draw < 0.4 or not window.focus.any():
        return grown(window.focus, margin)
    x, y = (
        np.abs(axis - (axis[window.focus].min() + axis[window.focus].max()) / 2)
        / (np.ptp(axis[window.focus]) / 2 + margin)
        for axis in (COLUMNS, ROWS)
    )
    return np.maximum(x, y) < 1 if draw < 0.8 else np.hypot(x, y) < 1.2


def stand_in(window: Window, rng: Rng) -> Array:
    """A simple figure that fills the object's box."""
    columns, rows = COLUMNS[window.focus], ROWS[window.focus]
    box = _points(np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]]))
    (left, top), (right, bottom) = box
    draw = rng.random()
    inset = (bottom - top) * rng.uniform(0.08, 0.28)
    if draw < 0.35:
        return _drawn(lambda pen: pen.ellipse(box, fill=255))
    if draw < 0.65:
        rounding = int(min(right - left, bottom - top) * rng.choice([0, 0.1, 0.25]))
        return _drawn(lambda pen: pen.rounded_rectangle(box, rounding, fill=255))
    middle = left + (right - left) * rng.uniform(0.3, 0.7)
    sides = [(left, top + inset), (middle, top), (right, top + inset), (right, bottom - inset), (middle, bottom)]
    return _drawn(lambda pen: pen.polygon([*sides, (left, bottom - inset)], fill=255))


def rim_of_object(window: Window, rng: Rng) -> Mask:
    return grown(window.focus, log_uniform(rng, 1, 7)) & grown(~window.focus, rng.uniform(0, 2))


def floor(window: Window, rng: Rng) -> Mask:
    """All of it, or all to one side of a line."""
    angle = rng.uniform(0, 2 * np.pi)
    along = (COLUMNS - WIDTH / 2) * np.cos(angle) + (ROWS - HEIGHT / 2) * np.sin(angle)
    return (window.labels == 0) & (along < (np.inf if rng.random() < 0.7 else rng.uniform(-40, 30)))


def blob(window: Window, rng: Rng) -> Mask:
    x, y = _near(window, rng)
    radius = log_uniform(rng, 5, 35)
    return np.hypot(COLUMNS - x, ROWS - y) / radius + 0.3 * noise(rng, radius)[..., 0] < 1


def figure(window: Window, rng: Rng) -> Array:
    """An ellipse, a rectangle or a polygon, filled or in outline."""
    centre = _near(window, rng)
    reach = log_uniform(rng, 4, 34) * np.exp(rng.normal(0, 0.3, 2))
    corners = rng.choice([40, 40, 4, 4, 4, 3, 5, 6, 10])
    turn = np.pi / 4 if rng.random() < 0.6 else rng.uniform(0, np.pi)
    angles = turn + np.arange(corners) * 2 * np.pi / corners
    spikes = np.where(np.arange(corners) % 2, 0.5, 1) if corners == 10 else np.ones(corners)
    points = _points(centre + reach * spikes[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1))
    if rng.random() < 0.7:
        return _drawn(lambda pen: pen.polygon(points, fill=255))
    width = round(_SUPERSAMPLING * log_uniform(rng, 1, 4))
    return _drawn(lambda pen: pen.line([*points, points[0]], fill=255, width=width))


def stroke(window: Window, rng: Rng) -> Array:
    """A straight or bent line, which may end at the object's outline."""
    angle = rng.integers(4) * np.pi / 4 if rng.random() < 0.6 else rng.uniform(0, np.pi)
    along = np.array([np.cos(angle), np.sin(angle)]) * window.radius * log_uniform(rng, 0.7, 4)
    steps = np.linspace(-1, 1, rng.choice([2, 2, 3, 6]))[:, None]
    bends = rng.normal(0, 5, (len(steps), 2)) * (len(steps) > 2)
    points = _points(_near(window, rng, 0.35) + steps * along + bends)
    width = round(_SUPERSAMPLING * log_uniform(rng, 1, 9))
    line = _drawn(lambda pen: pen.line(points, fill=255, width=width))
    return line * window.focus if window.standing and rng.random() < 0.5 else line


def lettering(window: Window, rng: Rng) -> Array:
    letters = "".join(rng.choice(list(string.ascii_letters + string.digits + "   .!"), rng.integers(2, 18)))
    font = _font(round(_SUPERSAMPLING * log_uniform(rng, 7, 30)))
    [place] = _points(_near(window, rng, 1.5)[None])
    bold = int(rng.choice([0, 0, 1]))
    return _drawn(lambda pen: pen.text(place, letters, fill=255, font=font, anchor="mm", stroke_width=bold))


def _near(window: Window, rng: Rng, spread: float = 0.8) -> Array:
    return (window.centre + rng.normal(0, spread * window.radius, 2)).clip(2, (WIDTH - 2, HEIGHT - 2))


def _points(points: Array) -> list[tuple[float, float]]:
    return [(x * _SUPERSAMPLING, y * _SUPERSAMPLING) for x, y in points.tolist()]


def _drawn(draw: Callable[[ImageDraw.ImageDraw], None]) -> Array:
    canvas = Image.new("L", (WIDTH * _SUPERSAMPLING, HEIGHT * _SUPERSAMPLING))
    draw(ImageDraw.Draw(canvas))
    return np.asarray(canvas.reduce(_SUPERSAMPLING), np.float32) / 255


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
