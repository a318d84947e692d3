"""Where in the picture an edit can show: around the object, in its shadows, and in the metal that reflects it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cimnli.datasets.camera import Camera, Floats
from cimnli.datasets.scenes import Setup, Size, Solid
from cimnli.generation.raycast import cast

Region = NDArray[np.bool_]

# In multiples of the object's half-width, from its centre.
_BOUNCE = 2.2  # as far as the light that it throws back or keeps off is worth rendering
_REFLECTION = 9  # from further off, its image in another object is a speck
_SUN_DISTANCE = 1000


class Light(NamedTuple):
    position: Floats
    side: float

    @classmethod
    def sun(cls, toward: ArrayLike, angle: float) -> "Light":
        """As a lamp that is very far away."""
        return cls(_SUN_DISTANCE * np.asarray(toward, float), _SUN_DISTANCE * angle)


def influence(
    setup: Setup,
    lights: Sequence[Light],
    solids: Sequence[Solid],
    old: Sequence[Solid],
    new: Sequence[Solid],
    size: Size,
) -> Region:
    """[H, W] of the scene of `solids`, in which the objects `new` have taken the place of `old`."""
    mask, depth = cast(solids, setup.camera, size)
    points = _points(Camera(setup.camera, size), depth)
    region = cast(old, setup.camera, size)[0] > 0
    for solid in (*old, *new):
        offsets = points - np.array(solid.position, np.float32)[:, None, None]
        region |= (offsets**2).sum(0) < (_BOUNCE * solid.look.scale) ** 2
        for label, other in enumerate(solids, 1):
            gap = math.dist(solid.position, other.position) - other.look.scale
            if other.look.reflective and gap < _REFLECTION * solid.look.scale:
                region |= mask == label
        if not (_body(solid) in map(_body, old) and _body(solid) in map(_body, new)):
            for position, side in lights:
                region |= _shadow(points, solid, position, side)
    return region


def _body(solid: Solid) -> tuple[object, ...]:
    """All that its shadows depend on."""
    return solid.position, solid.rotation, solid.look.scale, solid.look.parts


def _points(camera: Camera, depth: Floats) -> Floats:
    """[3, H, W]: the point in the world that each pixel shows."""
    height, width = depth.shape
    rays = np.stack(camera.rays(np.arange(width)[None] + 0.5, np.arange(height)[:, None] + 0.5))
    to_the_ground = camera.position[2] / np.maximum(-rays[2], 1e-3)
    return (np.reshape(camera.position, (3, 1, 1)) + rays * np.minimum(depth, to_the_ground)).astype(np.float32)


def _shadow(points: Floats, solid: Solid, light: Floats, side: float) -> Region:
    """The points whose way to the light leads through an upright cylinder around the object."""
    to_light = light.astype(np.float32)[:, None, None] - points  # [3, H, W]
    x, y = np.array(solid.position[:2], np.float32)[:, None, None] - points[:2]
    # As shares of that way: where it rises above the object, and where it comes nearest to it before that.
    above = ((2 * solid.look.scale - points[2]) / np.maximum(to_light[2], 1e-3)).clip(0, 1)
    nearest = ((x * to_light[0] + y * to_light[1]) / (to_light[0] ** 2 + to_light[1] ** 2 + 1e-6)).clip(0, above)
    miss = (x - nearest * to_light[0]) ** 2 + (y - nearest * to_light[1]) ** 2
    return miss < (solid.look.reach + nearest * side / 2) ** 2
