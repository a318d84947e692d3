"""Where CLEVR's camera and lamps stand, and how far each scene moves them."""

import math
from collections.abc import Iterable, Mapping
from random import Random
from typing import NamedTuple

from cimnli.datasets.camera import CLEVR_DIRECTIONS
from cimnli.datasets.scenes import Setup, Vector


class Lamp(NamedTuple):
    """A square area light that faces the origin."""

    position: Vector
    watts: float
    side: float
    color: Vector


CAMERA: Vector = (7.481, -6.508, 5.344)
CAMERA_JITTER = 0.5
LAMPS = {
    "key": Lamp((6.447, -2.905, 4.258), 78.54, 0.5, (1.0, 0.932, 0.817)),
    "fill": Lamp((-4.671, -4.014, 3.011), 23.56, 0.5, (0.762, 0.818, 1.0)),
    "back": Lamp((-1.169, 2.646, 5.816), 39.27, 1.0, (1.0, 1.0, 1.0)),
}
LAMP_JITTER = 1.0
SUN_DIRECTION: Vector = (-0.414, 0.195, -0.889)
SUN_STRENGTH = 0.45
SUN_ANGLE = 0.199
# Between a scene's "right" and its picture's. CLEVR's own jitter of the camera parts them by up to 4 degrees.
_MAX_SKEW = math.radians(8)


def turned(vector: Vector, radians: float | None) -> Vector:
    """About z."""
    if not radians:
        return vector
    x, y, z = vector
    cos, sin = math.cos(radians), math.sin(radians)
    return round(x * cos - y * sin, 8), round(x * sin + y * cos, 8), z


def angle_between(first: Vector, second: Vector) -> float:
    """On the ground, from -pi to pi."""
    return math.remainder(math.atan2(second[1], second[0]) - math.atan2(first[1], first[0]), math.tau)


def shows(camera: Vector, turn: float | None) -> bool:
    """Whether a picture from there has left and right where a studio with this turn has them."""
    return abs(angle_between(turned(CAMERA, turn), camera)) <= _MAX_SKEW


def directions(setup: Setup) -> dict[str, Vector]:
    return {name: turned(direction, setup.turn) for name, direction in CLEVR_DIRECTIONS.items()}


def directions_of(setup: Setup, relations: Iterable[str]) -> dict[str, Vector]:
    return {relation: turned(CLEVR_DIRECTIONS[relation], setup.turn) for relation in relations}


def sample_setup(lights: Mapping[str, Vector], rng: Random, camera: Vector = CAMERA) -> Setup:
    def jitter(position: Vector, reach: float) -> Vector:
        x, y, z = (round(p + rng.uniform(-reach, reach), 4) for p in position)
        return x, y, z

    return Setup(
        camera=jitter(camera, CAMERA_JITTER),
        lights={name: jitter(position, LAMP_JITTER) for name, position in lights.items()},
        seed=rng.randrange(2**31 - 1),
    )
