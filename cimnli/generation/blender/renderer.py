"""Renders scenes with Cycles, in a studio that stays alive between them."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import bpy
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import distance_transform_edt

from cimnli.datasets.camera import LENS_MM
from cimnli.datasets.scenes import Scene, Size
from cimnli.errors import CimnliError
from cimnli.generation.blender.stencil import Stencil
from cimnli.generation.blender.studio import Studio
from cimnli.generation.qualities import Exposure, Quality
from cimnli.generation.raycast import cast_mask

Border = tuple[float, float, float, float]  # left, right, bottom and top, as shares of the frame

# In pixels.
_OVERSCAN = 4  # the denoiser stains the edge of its frame, so that much is cut off
_RING, _FADE = 5, 3  # an object's surroundings, and their outer part that blends
_MARGIN = 1.5  # keeps the stencil out of the ring's pixel filter
_GRID = 16


class Renderer:
    def __init__(self, quality: Quality, device: str, threads: int) -> None:
        self.studio = Studio()
        self._quality = quality
        self._stencil = Stencil(self.studio)
        scene = self.studio.scene
        scene.view_settings.view_transform = "Standard"

        render = scene.render
        render.engine = "CYCLES"
        render.threads_mode = "FIXED"
        render.threads = threads
        render.use_persistent_data = True
        render.use_compositing = render.use_sequencer = False
        render.dither_intensity = 0
        render.image_settings.file_format = "TIFF"
        render.image_settings.color_mode = "RGB"
        render.image_settings.color_depth = "8"
        render.image_settings.tiff_codec = "NONE"

        cycles = scene.cycles
        cycles.use_adaptive_sampling = False
        cycles.blur_glossy = 2.0
        cycles.sample_clamp_indirect = 0
        # Cycles keeps the last run's noise pattern if `samples` changes, so an exposure takes a part of one pattern.
        cycles.samples = max(each.samples for each in quality if each)
        cycles.use_sample_subset = True
        cycles.denoiser = "OPENIMAGEDENOISE"
        cycles.denoising_prefilter = "FAST"
        if device == "cuda":
            _enable_cuda()
            cycles.device = "GPU"
            cycles.denoising_use_gpu = True

    def render(self, scene: Scene) -> Image.Image:
        self.studio.arrange(scene, scene.objects)
        try:
            if self._quality.ground is None:
                return self._expose(self._quality.objects, scene.image_size)
            return self._objects_on(self._ground(self._quality.ground, scene.image_size), scene)
        except (RuntimeError, OSError) as error:
            cause = " ".join(str(error).split())
            raise CimnliError(
                f"Blender could not render {scene.id} ({cause}). Is the disk of {gettempdir()} full?"
            ) from None

    def _ground(self, exposure: Exposure, size: Size) -> Image.Image:
        """The whole scene at half the resolution, enlarged."""
        width, height = (side / 2 for side in size)
        wide, high = (math.ceil(side) + 2 * _OVERSCAN for side in (width, height))
        self._stencil.remove()
        image = self._expose(exposure, (wide, high), zoom=width / wide)
        inside = ((wide - width) / 2, (high - height) / 2, (wide + width) / 2, (high + height) / 2)
        return image.resize(size, Image.Resampling.BICUBIC, box=inside)

    def _objects_on(self, ground: Image.Image, scene: Scene) -> Image.Image:
        """Renders the objects and a ring around them, across which they fade into `ground`."""
        mask = cast_mask(scene.objects, scene.camera, scene.image_size)
        if not mask.any():
            return ground
        distance = distance_transform_edt(mask == 0)
        opening = distance <= _RING + _MARGIN
        self._stencil.cut(opening)
        image = self._expose(self._quality.objects, scene.image_size, border=_border(opening))
        weight = np.clip((_RING + 0.5 - distance) / _FADE, 0, 1)
        return Image.composite(image, ground, Image.fromarray((weight * 255).round().astype(np.uint8)))

    def _expose(self, exposure: Exposure, size: Size, zoom: float = 1, border: Border | None = None) -> Image.Image:
        cycles, render = self.studio.scene.cycles, self.studio.scene.render
        cycles.sample_subset_length = exposure.samples
        cycles.max_bounces = exposure.bounces
        cycles.use_light_tree = exposure.light_tree
        cycles.filter_width = exposure.filter_width
        cycles.use_denoising = exposure.denoiser is not None
        if exposure.denoiser:
            cycles.denoising_quality = exposure.denoiser
        self.studio.camera.data.lens = LENS_MM * zoom
        render.resolution_x, render.resolution_y = size
        render.use_border = border is not None
        if border:
            render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y = border
        # Blender hands a render's pixels to a script only through a file.
        with TemporaryDirectory(prefix="cimnli-") as folder:
            render.filepath = str(Path(folder) / "render.tif")
            bpy.ops.render.render(write_still=True)
            with Image.open(render.filepath) as image:
                return Image.frombytes("RGB", image.size, image.convert("RGB").tobytes())


def _border(opening: NDArray[np.bool_]) -> Border:
    """Starts on the denoiser's grid, so that an object comes out alike in a source and its targets."""

    def span(used: NDArray[np.bool_]) -> tuple[float, float]:
        first, last = np.flatnonzero(used)[[0, -1]]
        # Blender rounds a border down to whole pixels.
        return (first // _GRID * _GRID + 0.25) / len(used), min(1, (last + 1.25) / len(used))

    return *span(opening.any(0)), *span(opening.any(1)[::-1])


def _enable_cuda() -> None:
    """Cycles itself would fall back to the CPU without a word."""
    preferences = bpy.context.preferences.addons["cycles"].preferences
    if not any(device.type == "CUDA" for device in preferences.get_devices_for_type("CUDA")):
        raise CimnliError("Blender finds no CUDA GPU here. Install NVIDIA's driver, or use --device cpu.")
    preferences.compute_device_type = "CUDA"
    for device in preferences.devices:
        device.use = device.type == "CUDA"
