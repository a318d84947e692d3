"""The same scene as another artist might draw it, to show the judge that a right edit has many looks."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random

from tqdm.auto import tqdm

from cimnli.datasets.images import png
from cimnli.datasets.scenes import Scene, Solid, Stage
from cimnli.generation import layout
from cimnli.generation.planning import photograph
from cimnli.generation.rendering import RenderOptions, draw, worker_threads
from cimnli.generation.rig import sample_stage
from cimnli.jobs.files import write
from cimnli.jobs.pools import cores, open_pool


def relit(source: Scene, target: Scene) -> Scene:
    """The target with its lamps and its noise drawn anew, and with the edited object turned."""
    rng = Random(f"relit/{target.seed}/{target.id}")
    other = sample_stage(rng)
    stage = Stage(camera=target.camera, lights=other.lights, seed=other.seed)
    unedited = [thing.solid for thing in source.objects]
    solids = [thing.solid if thing.solid in unedited else _turned(thing.solid, rng) for thing in target.objects]
    return photograph(f"{target.id}-relit", stage, solids, target.image_size, source.id)


def render_missing(scenes: Sequence[Scene], quality: str, folder: Path) -> None:
    """Leaves each scene's image in `folder`. A killed call continues."""
    missing = [scene for scene in scenes if not (folder / scene.image_filename).exists()]
    options = RenderOptions(quality, "cpu", worker_threads(cores()))
    with open_pool(cores()) as pool:
        images = pool.map(partial(draw, options), missing)
        for scene, image in zip(tqdm(missing, "rendering", unit="image", delay=1), images, strict=True):
            write(folder / scene.image_filename, png(image))


def _turned(solid: Solid, rng: Random) -> Solid:
    x, y, _ = solid.position
    return layout.standing(solid.id, solid.attributes, x, y, round(rng.uniform(0, 360), 4))
