"""The way into Blender. `draw` and `prepare` run in a worker; `render_scene` starts one."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from PIL import Image

from cimnli.datasets.domain import CLEVR, load_domain
from cimnli.datasets.scenes import Scene
from cimnli.errors import CimnliError, unknown_name
from cimnli.generation.qualities import DEVICES, QUALITIES
from cimnli.jobs.pools import cores, open_pool

if TYPE_CHECKING:
    from cimnli.generation.blender.renderer import Renderer

_LIBRARIES = "libx11-6 libxi6 libxfixes3 libxrender1 libxxf86vm1 libxkbcommon0 libsm6 libgl1"


@dataclass(frozen=True)
class RenderOptions:
    quality: str
    device: str
    threads: int

    def __post_init__(self) -> None:
        if self.quality not in QUALITIES:
            raise unknown_name("quality", self.quality, QUALITIES)
        if self.device not in DEVICES:
            raise unknown_name("device", self.device, DEVICES)


def worker_threads(workers: int) -> int:
    """For each of so many workers. Given one thread, Cycles spins on a second and takes twice the processor time."""
    return max(2, math.ceil(cores() / workers))


def render_scene(
    scene: Scene | Mapping[str, Any], quality: str = "default", device: str = "cpu", domain: str = CLEVR
) -> Image.Image:
    """Renders one line of `scenes.jsonl` again."""
    options = RenderOptions(quality, device, worker_threads(1))
    record = Scene.model_validate(scene if isinstance(scene, Scene) else dict(scene), context=load_domain(domain))
    with open_pool(1) as pool:
        [image] = pool.map(partial(draw, options), [record])
    return image


def draw(options: RenderOptions, scene: Scene) -> Image.Image:
    return _renderer(options).render(scene)


def prepare(options: RenderOptions) -> str:
    """Starts Blender, so that what is missing shows before any work is done. Returns its version."""
    _renderer(options)
    return version("bpy")


@lru_cache(maxsize=1)  # a process has one Blender scene
def _renderer(options: RenderOptions) -> "Renderer":
    if find_spec("bpy") is None:
        if sys.version_info[:2] != (3, 11):
            ours = ".".join(map(str, sys.version_info[:2]))
            raise CimnliError(
                f"Rendering needs Blender's bpy, which needs Python 3.11, not {ours}. Install cimnli there."
            )
        raise CimnliError('Rendering needs Blender. Install it with: pip install "bpy==4.5.*"')
    try:
        from cimnli.generation.blender.renderer import Renderer
    except ImportError as error:
        if "shared object" not in str(error):
            raise
        library = str(error).partition(":")[0]
        raise CimnliError(f"Blender needs {library}. On Debian or Ubuntu: apt-get install {_LIBRARIES}") from None
    if not version("bpy").startswith("4.5."):
        raise CimnliError(f'Rendering needs bpy 4.5, not {version("bpy")}. Install it with: pip install "bpy==4.5.*"')
    return Renderer(QUALITIES[options.quality], options.device, options.threads)
