"""Takes CLEVR's scenes as sources. They don't store their camera, so it is fitted to their pixel coordinates."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from cimnli.datasets.camera import Camera, Floats
from cimnli.datasets.domain import Domain
from cimnli.datasets.scenes import Setup, Size, Solid, Vector
from cimnli.datasets.storage.clevr import ClevrScene, read_scenes
from cimnli.errors import CimnliError
from cimnli.generation import rig
from cimnli.generation.edits import EditPlanner
from cimnli.generation.layout import pixels_in_view, standing
from cimnli.generation.planning import Family, plan_family
from cimnli.generation.streams import Streams

OFFICIAL_SIZE: Size = (480, 320)
_MAX_ERROR_PIXELS = 1.5
_DEPTH_WEIGHT = 100  # depths are exact, while columns and rows are rounded

log = logging.getLogger(__name__)


def usable_scenes(path: Path) -> list[ClevrScene]:
    """Those in which some object can be named, since every instruction starts from one."""
    usable = []
    for scene in read_scenes(path):
        if 1 in Counter(tuple(thing.attributes.values()) for thing in scene.objects).values():
            usable.append(scene)
        else:
            log.warning("Left out %s: each of its objects has a twin, so none can be named.", scene.image_filename)
    if not usable:
        raise CimnliError(f"No scene of {path} has an object that can be named. Give another file.")
    return usable


def fit_camera(scene: ClevrScene) -> Vector:
    """The pixel coordinates refer to the official size or, from a user's run of CLEVR's toolkit, to an unstated one."""
    from scipy.optimize import least_squares  # a second of start-up that other runs don't need

    seen = np.array([thing.pixel_coords for thing in scene.objects])

    def errors(unknowns: Floats) -> Floats:
        x, y, z, width, height, *_ = *unknowns, *OFFICIAL_SIZE
        camera = Camera((x, y, z), (width, height))
        return np.ravel(([camera.project(thing.position) for thing in scene.objects] - seen) * [1, 1, _DEPTH_WEIGHT])

    for guess in (rig.CAMERA, (*rig.CAMERA, *OFFICIAL_SIZE)):
        fit = least_squares(errors, guess)
        if np.abs(fit.fun).max() < _MAX_ERROR_PIXELS:
            x, y, z = (round(float(p), 3) for p in fit.x[:3])
            return x, y, z
    raise CimnliError(f"No camera explains the pixel_coords of {scene.image_filename}. Mend or remove that scene.")


def staged(domain: Domain, scene: ClevrScene, seed: int) -> tuple[Setup, list[Solid]]:
    """The lamps stand unjittered: where they really stood is not recorded."""
    setup = Setup(camera=fit_camera(scene), lights={name: lamp.position for name, lamp in rig.LAMPS.items()}, seed=seed)
    solids = [
        standing(domain, thing.id, thing.attributes, *(round(v, 4) for v in (*thing.position[:2], thing.rotation)))
        for thing in scene.objects
    ]
    if not all(pixels_in_view(solids, setup.camera)):
        raise CimnliError(f"{scene.image_filename} has an object that is out of view. Remove that scene from the file.")
    return setup, solids


def import_family(domain: Domain, streams: Streams, scene: ClevrScene, size: Size) -> Family:
    setup, solids = staged(domain, scene, streams.random("layout").randrange(2**31 - 1))
    family = plan_family(EditPlanner(domain, solids, setup.camera, streams), setup, size)
    if family is None:
        raise CimnliError(f"{scene.image_filename} allows no three edits. Remove that scene from the file.")
    family.scenes[0] = family.scenes[0].model_copy(update={"clevr_image": scene.image_filename})
    return family


def open_official(folder: Path, scene: ClevrScene, size: Size) -> Image.Image:
    path = folder / Path(scene.image_filename).name
    if not path.is_file():
        raise CimnliError(f"{folder} has no {path.name}. Give the --images folder that belongs to these scenes.")
    image = Image.open(path)
    if image.size != size:
        image.close()
        raise CimnliError(f"{path} is {image.width}x{image.height}, not {size[0]}x{size[1]}. Give that as --size.")
    return image
