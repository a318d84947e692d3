"""Where CLEVR's camera and lamps stand, and how far each scene moves them."""

from random import Random
from typing import NamedTuple

from cimnli.datasets.camera import CLEVR_DIRECTIONS
from cimnli.datasets.domain import Domain
from cimnli.datasets.scenes import Setup, Vector


class Lamp(NamedTuple):
    """A square area light that faces the origin."""

    position: Vector
    watts: float
    side: float
    color: Vector


CAMERA: Vector = (7.481, -6.508, 5.344)
CAMERA_JITTER = 0.5
DIRECTIONS = CLEVR_DIRECTIONS
LAMPS = {
    "key": Lamp((6.447, -2.905, 4.258), 78.54, 0.5, (1.0, 0.932, 0.817)),
    "fill": Lamp((-4.671, -4.014, 3.011), 23.56, 0.5, (0.762, 0.818, 1.0)),
    "back": Lamp((-1.169, 2.646, 5.816), 39.27, 1.0, (1.0, 1.0, 1.0)),
}
LAMP_JITTER = 1.0
SUN_DIRECTION: Vector = (-0.414, 0.195, -0.889)
SUN_STRENGTH = 0.45
SUN_ANGLE = 0.199


def directions_of(domain: Domain) -> dict[str, Vector]:
    """Of each of its relations."""
    return {relation: DIRECTIONS[relation] for relation in domain.relations}


def sample_setup(rng: Random) -> Setup:
    def jitter(position: Vector, reach: float) -> Vector:
        x, y, z = (round(p + rng.uniform(-reach, reach), 4) for p in position)
        return x, y, z

    return Setup(
        camera=jitter(CAMERA, CAMERA_JITTER),
        lights={name: jitter(lamp.position, LAMP_JITTER) for name, lamp in LAMPS.items()},
        seed=rng.randrange(2**31 - 1),
    )
