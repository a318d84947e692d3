"""One run of Cycles at a time, over the whole frame or a part of it."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import bpy
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cimnli.datasets.camera import LENS_MM
from cimnli.datasets.scenes import Size
from cimnli.errors import CimnliError
from cimnli.generation.blender.stencil import Stencil
from cimnli.generation.blender.studio import Studio
from cimnli.generation.qualities import Exposure

Border = tuple[float, float, float, float]  # left, right, bottom and top, as shares of the frame

_GRID = 16  # the denoiser's, in pixels


class Cycles:
    def __init__(self, studio: Studio, most_samples: int, threads: int, gpu: int | None) -> None:
        self._studio = studio
        self._stencil = Stencil(studio)
        scene = studio.scene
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
        cycles.samples = most_samples
        cycles.use_sample_subset = True
        cycles.denoiser = "OPENIMAGEDENOISE"
        cycles.denoising_prefilter = "FAST"
        if gpu is not None:
            use_one_gpu(bpy.context.preferences.addons["cycles"].preferences, gpu)
            cycles.device = "GPU"
            cycles.denoising_use_gpu = True

    def expose(
        self, exposure: Exposure, size: Size, zoom: float = 1, opening: NDArray[np.bool_] | None = None
    ) -> Image.Image:
        """With an `opening` [H, W], only its pixels are rendered."""
        cycles = self._studio.scene.cycles
        cycles.sample_subset_length = exposure.samples
        cycles.max_bounces = exposure.bounces
        cycles.use_light_tree = exposure.light_tree
        cycles.filter_width = exposure.filter_width
        cycles.use_denoising = exposure.denoiser is not None
        if exposure.denoiser:
            cycles.denoising_quality = exposure.denoiser
        self._studio.camera.data.lens = LENS_MM * zoom

        render = self._studio.scene.render
        render.resolution_x, render.resolution_y = size
        render.use_border = opening is not None
        if opening is None:
            self._stencil.remove()
        else:
            self._stencil.cut(opening, zoom)
            render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y = _border(opening)
        try:
            return self._run()
        except (RuntimeError, OSError) as error:
            raise CimnliError(f"Blender could not render: {_cause(error, size)}") from None

    def _run(self) -> Image.Image:
        render = self._studio.scene.render
        # Blender hands a render's pixels to a script only through a file.
        with TemporaryDirectory(prefix="cimnli-") as folder:
            render.filepath = str(Path(folder) / "render.tif")
            bpy.ops.render.render(write_still=True)
            with Image.open(render.filepath) as image:
                return Image.frombytes("RGB", image.size, image.convert("RGB").tobytes())


def use_one_gpu(preferences: bpy.types.AddonPreferences, number: int) -> None:
    """Numbers past the last card start again at the first. Cycles itself would fall back to the CPU without a word."""
    cards = [device.id for device in preferences.get_devices_for_type("CUDA") if device.type == "CUDA"]
    if not cards:
        raise CimnliError("Blender finds no CUDA GPU here. Install NVIDIA's driver, or use --device cpu.")
    preferences.compute_device_type = "CUDA"
    for device in preferences.devices:
        device.use = device.id == cards[number % len(cards)]


def _cause(error: Exception, size: Size) -> str:
    """Blender's own words, unless the disk really has no room for the picture."""
    if shutil.disk_usage(gettempdir()).free < 4 * size[0] * size[1]:
        return f"the disk of {gettempdir()} is full. Free some space and run again to continue."
    return f"{' '.join(str(error).split()).rstrip('.')}. Mend that and run again to continue."


def _border(opening: NDArray[np.bool_]) -> Border:
    """Starts on the denoiser's grid, so that an object comes out alike in a source and its targets."""

    def span(used: NDArray[np.bool_]) -> tuple[float, float]:
        first, last = np.flatnonzero(used)[[0, -1]]
        # Blender rounds a border down to whole pixels.
        return (first // _GRID * _GRID + 0.25) / len(used), min(1, (last + 1.25) / len(used))

    return *span(opening.any(0)), *span(opening.any(1)[::-1])
