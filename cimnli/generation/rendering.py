"""The way into Blender. `draw` and `prepare` run in a worker; `render_scene` starts one."""

import json
import math
import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from PIL import Image
from pydantic import ValidationError

from cimnli.datasets.domain import CLEVR, Domain, load_domain
from cimnli.datasets.scenes import Scene, Setup
from cimnli.datasets.storage.clevr import UnusableScene, clevr_scene
from cimnli.errors import CimnliError, first_problem, unknown_name
from cimnli.generation.official import OFFICIAL_SIZE, staged
from cimnli.generation.planning import annotated_scene
from cimnli.generation.qualities import DEVICES, QUALITIES
from cimnli.generation.studios import STUDIOS
from cimnli.jobs.caches import machine_slot
from cimnli.jobs.pools import cores, open_pool

if TYPE_CHECKING:
    from cimnli.generation.blender.renderer import Renderer

_BPY = {"3.11": "bpy==4.5.*", "3.13": "bpy>=5.1,<6"}  # by Python
_LIBRARIES = "libx11-6 libxi6 libxfixes3 libxrender1 libxxf86vm1 libxkbcommon0 libsm6 libgl1"


@dataclass(frozen=True)
class RenderOptions:
    quality: str
    device: str
    threads: int
    studio: str = CLEVR

    def __post_init__(self) -> None:
        if self.quality not in QUALITIES:
            raise unknown_name("quality", self.quality, QUALITIES)
        if self.device not in DEVICES:
            raise unknown_name("device", self.device, DEVICES)


def worker_threads(workers: int) -> int:
    """For each of so many workers. Given one thread, Cycles spins on a second and takes twice the processor time."""
    return max(2, math.ceil(cores() / workers))


def render_scene(
    scene: Scene | Mapping[str, Any] | str, quality: str = "default", device: str = "cpu", domain: str = CLEVR
) -> Image.Image:
    """Renders one line of `scenes.jsonl` again, or one of CLEVR's own scenes at 480x320."""
    world = load_domain(domain)
    options = RenderOptions(quality, device, worker_threads(1), world.studio)
    record = scene if isinstance(scene, Scene) else _scene_of(scene, world)
    if record.lights.keys() - STUDIOS[world.studio].lights.keys() or not record.lights:
        raise CimnliError(f"This scene's lights are not those of {world.name}. Give its domain, as in domain=...")
    with open_pool(1) as pool:
        [image] = pool.map(partial(draw, options), [record])
    return image


def _scene_of(given: Mapping[str, Any] | str, domain: Domain) -> Scene:
    try:
        record = dict(json.loads(given) if isinstance(given, str) else given)
        if record.keys() & Setup.model_fields:
            return Scene.model_validate(record, context=domain)
        official = clevr_scene({"image_filename": ""} | record, domain)
        return annotated_scene(domain, "official", *staged(domain, official, 0), OFFICIAL_SIZE)
    except ValidationError as error:
        reason = first_problem(error)
    except UnusableScene as error:
        reason = str(error)
    except (TypeError, ValueError):
        reason = "it is no record"
    raise CimnliError(f"This scene can't be rendered: {reason}. Give a line of scenes.jsonl, or one of CLEVR's scenes.")


def draw(options: RenderOptions, scene: Scene) -> Image.Image:
    return _renderer(options).render(scene)


def prepare(options: RenderOptions) -> str:
    """Starts Blender, so that what is missing shows before any work is done. Returns its version."""
    _renderer(options)
    return version("bpy")


def require_blender() -> None:
    if find_spec("bpy") is not None:
        return
    python = ".".join(map(str, sys.version_info[:2]))
    elsewhere = "Everything else works here, as with --no-images or a dataset from another machine."
    if sys.platform == "linux" and platform.machine() != "x86_64":
        raise CimnliError(
            f"Rendering needs Blender's bpy, which is not built for {platform.machine()} Linux. {elsewhere}"
        )
    if python not in _BPY:
        raise CimnliError(
            f"Rendering needs Blender's bpy, which needs Python {' or '.join(_BPY)}, not {python}. "
            f"Install cimnli under one of those. {elsewhere}"
        )
    raise CimnliError(f'Rendering needs Blender. Install it with: pip install "{_BPY[python]}"')


@lru_cache(maxsize=1)  # a process has one Blender scene
def _renderer(options: RenderOptions) -> "Renderer":
    require_blender()
    try:
        from cimnli.generation.blender.renderer import Renderer
    except ImportError as error:
        if "shared object" not in str(error):
            raise
        library = str(error).partition(":")[0]
        raise CimnliError(f"Blender needs {library}. On Debian or Ubuntu: apt-get install {_LIBRARIES}") from None
    if not version("bpy").startswith(("4.5.", "5.")):
        raise CimnliError(f"Rendering needs bpy 4.5 or 5, not {version('bpy')}. Install cimnli again to get it.")
    gpu = machine_slot("gpu") if options.device == "cuda" else None
    studio = STUDIOS[options.studio]
    return Renderer(resolve_name(studio.builder)(), studio.qualities[options.quality], options.threads, gpu)
