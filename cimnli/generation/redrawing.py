"""The same scene as another artist might draw it, to show the judge that a right edit has many looks."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from random import Random

from PIL.Image import Image
from tqdm.auto import tqdm

from cimnli.datasets.domain import Domain
from cimnli.datasets.scenes import Scene, Solid
from cimnli.datasets.storage.images import png
from cimnli.generation.layout import posed
from cimnli.generation.planning import annotated_scene
from cimnli.generation.rendering import RenderOptions, draw, worker_threads
from cimnli.generation.rig import sample_setup, turned
from cimnli.generation.studios import STUDIOS
from cimnli.jobs.files import write
from cimnli.jobs.pools import cores, open_pool


def relit(domain: Domain, source: Scene, target: Scene) -> Scene:
    """The target with its lamps and its noise drawn anew, and with the edited object turned."""
    rng = Random(f"relit/{target.seed}/{target.id}")
    other = sample_setup(STUDIOS[domain.studio].lights, rng)
    lights = {name: turned(position, target.turn) for name, position in other.lights.items()}
    setup = target.setup.model_copy(update={"lights": lights, "seed": other.seed})
    unedited = [thing.solid for thing in source.objects]
    solids = [thing.solid if thing.solid in unedited else _turned(thing.solid, rng) for thing in target.objects]
    return annotated_scene(domain, f"{target.id}-relit", setup, solids, target.image_size, source.id)


def render_missing(domain: Domain, scenes: Sequence[Scene], quality: str, folder: Path) -> None:
    """Leaves each scene's image in `folder`. A killed call continues."""
    missing = [scene for scene in scenes if not (folder / scene.image_filename).exists()]
    options = RenderOptions(quality, "cpu", worker_threads(cores()), domain.studio)
    # One source's targets go to one worker, which then renders that source once.
    families = [list(family) for _, family in groupby(missing, lambda scene: scene.setup)]
    with open_pool(cores()) as pool:
        images = chain.from_iterable(pool.map(partial(_draw_all, options), families))
        for scene, image in zip(tqdm(missing, "rendering", unit="image", delay=1), images, strict=True):
            write(folder / scene.image_filename, png(image))


def _draw_all(options: RenderOptions, scenes: Sequence[Scene]) -> list[Image]:
    return [draw(options, scene) for scene in scenes]


def _turned(solid: Solid, rng: Random) -> Solid:
    return solid.model_copy(update={"rotation": posed(solid.look, round(rng.uniform(0, 360), 4))})
