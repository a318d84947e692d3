"""Which object each pixel sees, found without Blender, so that records never depend on a render."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cimnli.datasets.bodies import Part
from cimnli.datasets.camera import Camera, Floats
from cimnli.datasets.scenes import Size, Solid, Vector

Mask = NDArray[np.uint8]
Window = tuple[slice, slice]

_STEPS = 16
_TOUCH = 1e-4


def cast_mask(solids: Sequence[Solid], camera: Vector, size: Size) -> Mask:
    """[H, W]: 0 for the ground, and 1 + its index in `solids` for an object."""
    return cast(solids, camera, size)[0]


def cast(solids: Sequence[Solid], camera: Vector, size: Size) -> tuple[Mask, Floats]:
    """The mask, and the objects' depth [H, W], which is infinite on the ground."""
    nearest = np.full(size[::-1], np.inf)
    mask = np.zeros(size[::-1], np.uint8)
    for label, solid in enumerate(solids, 1):
        window, depth = _cast(solid.position, solid.rotation, solid.look.scale, solid.look.parts, camera, size)
        mask[window][depth < nearest[window]] = label
        np.minimum(nearest[window], depth, out=nearest[window])
    return mask, nearest


@lru_cache(maxsize=64)  # a source and its targets share all objects but one
def _cast(
    position: Vector, rotation: float, scale: float, parts: tuple[Part, ...], eye: Vector, size: Size
) -> tuple[Window, Floats]:
    """A window around one object, and its depth there: infinite where the ray misses."""
    camera = Camera(eye, size)
    cos = math.cos(rotation)
    sin = math.sin(rotation)
    px, py, pz = position
    corners = [
        camera.project((px + x * cos - y * sin, py + x * sin + y * cos, pz + z))
        for x, y, z in product((-scale, scale), repeat=3)
    ]
    low = np.floor(np.min(corners, axis=0))
    high = np.ceil(np.max(corners, axis=0))
    left, right = (int(np.clip(edge[0], 0, size[0])) for edge in (low, high))
    top, bottom = (int(np.clip(edge[1], 0, size[1])) for edge in (low, high))
    x, y, z = camera.rays(np.arange(left, right)[None] + 0.5, np.arange(top, bottom)[:, None] + 0.5)

    # Into the object's frame, where it fits the box from -1 to 1.
    ox, oy, oz = (e - p for e, p in zip(eye, position, strict=True))
    origin = np.array([[ox * cos + oy * sin], [oy * cos - ox * sin], [oz]]) / scale
    rays = np.stack([x * cos + y * sin, y * cos - x * sin, z]).reshape(3, -1) / scale
    depth = np.full(rays.shape[1], np.inf)
    if sharp := [part for part in parts if not part.corner]:
        depth = _box_hits(origin, rays, sharp)
    for part in (part for part in parts if part.corner):
        centre, halves = np.array([part.centre, part.halves])[..., None]  # [3, 1] each
        hits = _first_hits((origin - centre) / halves, rays / halves, float(low[2]), part.corner, part.rim)
        depth = np.minimum(depth, hits)
    return (slice(top, bottom), slice(left, right)), depth.reshape(x.shape)


def _box_hits(origin: Floats, rays: Floats, parts: Sequence[Part]) -> Floats:
    """[N]: a ray is inside a box from its last entry between two opposite faces to its first exit."""
    with np.errstate(divide="ignore"):
        steps = (1 / rays).clip(-1e12, 1e12)  # [3, N]
    lengths = np.abs(steps)
    hits = np.full(rays.shape[1], np.inf)
    for part in parts:
        centre, halves = np.array([part.centre, part.halves])[..., None]  # [3, 1] each
        middle, half = (centre - origin) * steps, halves * lengths
        enters, leaves = (middle - half).max(0), (middle + half).min(0)
        np.minimum(hits, enters, out=hits, where=enters <= leaves)
    return hits


def _first_hits(origin: Floats, rays: Floats, start: float, corner: float, rim: float) -> Floats:
    """Secant steps on the distance to the shape. It is convex, so they never pass the first hit."""
    hits = np.full(rays.shape[1], np.inf)
    alive = np.arange(rays.shape[1])
    last_t, t = np.full(len(alive), start - 0.2), np.full(len(alive), start - 0.1)
    last_gap = _distance(origin + rays * last_t, corner, rim)
    for _ in range(_STEPS):
        gap = _distance(origin + rays * t, corner, rim)
        touching = gap < _TOUCH
        hits[alive[touching]] = t[touching]
        nearing = np.flatnonzero(~touching & (gap < last_gap))
        if not len(nearing):
            break
        alive, rays = alive[nearing], rays[:, nearing]
        t, last_t, gap, last_gap = t[nearing], last_t[nearing], gap[nearing], last_gap[nearing]
        t, last_t, last_gap = t + gap * (t - last_t) / (last_gap - gap), t, gap
    return hits


def _distance(points: Floats, corner: float, rim: float) -> Floats:
    """From points [3, N] to a rounded box that runs from -1 to 1."""
    x, y, z = np.abs(points)
    x, y = np.maximum(x - (1 - corner), 0), np.maximum(y - (1 - corner), 0)
    out = np.maximum(np.sqrt(x * x + y * y) - (corner - rim), 0)
    up = np.maximum(z - (1 - rim), 0)
    return np.sqrt(out * out + up * up) - rim
