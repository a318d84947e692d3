"""Stages one of CLEVR's scenes. They don't store their camera, so it is fitted to their pixel coordinates."""

import math

import numpy as np

from cimnli.datasets.camera import CLEVR_DIRECTIONS, Camera, Floats
from cimnli.datasets.domain import Domain
from cimnli.datasets.scenes import Setup, Size, Solid, Vector
from cimnli.datasets.storage.clevr import ClevrScene, UnusableScene
from cimnli.generation import rig
from cimnli.generation.edits import EditPlanner
from cimnli.generation.layout import Floor, pixels_in_view, standing
from cimnli.generation.planning import Family, plan_family
from cimnli.generation.streams import Streams

OFFICIAL_SIZE: Size = (480, 320)
_MAX_ERROR_PIXELS = 1.5
_DEPTH_WEIGHT = 100  # depths are exact, while columns and rows are rounded
_ROUNDING = 0.01  # of a direction in a file


def fit_camera(scene: ClevrScene) -> Vector:
    """The pixel coordinates refer to the official size or, from a user's run of CLEVR's toolkit, to an unstated one."""
    from scipy.optimize import least_squares  # a second of start-up that other runs don't need

    seen = np.array([thing.pixel_coords for thing in scene.objects])

    def errors(unknowns: Floats) -> Floats:
        x, y, z, width, height, *_ = *unknowns, *OFFICIAL_SIZE
        camera = Camera((x, y, z), (width, height))
        return np.ravel(([camera.project(thing.position) for thing in scene.objects] - seen) * [1, 1, _DEPTH_WEIGHT])

    for quarter in range(4):
        start = rig.turned(rig.CAMERA, quarter * math.pi / 2)
        for guess in (start, (*start, *OFFICIAL_SIZE)):
            fit = least_squares(errors, guess, max_nfev=100)
            if np.abs(fit.fun).max() < _MAX_ERROR_PIXELS and (fit.x[2:] > 0).all():  # above the ground, not mirrored
                x, y, z = (round(float(p), 3) for p in fit.x[:3])
                return x, y, z
    raise UnusableScene("no camera that looks at the origin explains its pixel_coords")


def stated_turn(scene: ClevrScene, camera: Vector) -> float | None:
    """How far its directions are turned from CLEVR's. None if they are not the ones that the camera shows."""
    stated = {name: vector for name, vector in scene.directions.items() if name in CLEVR_DIRECTIONS}
    turns = [
        rig.angle_between(CLEVR_DIRECTIONS[name], stated[name]) for name in stated if any(CLEVR_DIRECTIONS[name][:2])
    ]
    for turn in (0, *turns):
        expected = (rig.turned(CLEVR_DIRECTIONS[name], turn) for name in stated)
        if all(np.allclose(a, b, 0, _ROUNDING) for a, b in zip(expected, stated.values(), strict=True)):
            return turn if rig.shows(camera, turn) else None
    return None


def staged(domain: Domain, scene: ClevrScene, seed: int) -> tuple[Setup, list[Solid]]:
    """The studio turns with the camera. The lamps stand unjittered: where they really stood is not recorded."""
    camera = fit_camera(scene)
    turn = stated_turn(scene, camera)
    turn = round(rig.angle_between(rig.CAMERA, camera) if turn is None else turn, 8)
    lights = {name: rig.turned(lamp.position, turn) for name, lamp in rig.LAMPS.items()}
    solids = [
        standing(domain, thing.id, thing.attributes, *(round(v, 4) for v in (*thing.position[:2], thing.rotation)))
        for thing in scene.objects
    ]
    return Setup(camera=camera, lights=lights, seed=seed, turn=turn or None), solids


def import_family(domain: Domain, streams: Streams, scene: ClevrScene, size: Size) -> Family:
    setup, solids = staged(domain, scene, streams.random("layout").randrange(2**31 - 1))
    if not all(pixels_in_view(solids, setup.camera)):
        raise UnusableScene("one of its objects is out of view")
    family = plan_family(EditPlanner(Floor(domain, setup), solids, streams), size)
    if family is None:
        raise UnusableScene("it allows no three edits")
    family.scenes[0] = family.scenes[0].model_copy(update={"clevr_image": scene.image_filename})
    return family
