"""Renders scenes with Cycles, in a studio that stays alive between them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
from PIL import Image

from cimnli.datasets.scenes import Scene
from cimnli.errors import CimnliError
from cimnli.generation.blender.studio import Studio
from cimnli.generation.qualities import Quality


class Renderer:
    def __init__(self, quality: Quality, device: str, threads: int) -> None:
        self.studio = Studio()
        scene = self.studio.scene
        scene.view_settings.view_transform = "Standard"

        render = scene.render
        render.engine = "CYCLES"
        render.threads_mode, render.threads = "FIXED", threads
        render.use_persistent_data = True
        render.use_compositing = render.use_sequencer = False
        render.dither_intensity = 0
        render.image_settings.file_format, render.image_settings.color_mode = "TIFF", "RGB"
        render.image_settings.color_depth, render.image_settings.tiff_codec = "8", "NONE"

        cycles = scene.cycles
        cycles.samples, cycles.use_adaptive_sampling = quality.samples, False
        cycles.blur_glossy, cycles.sample_clamp_indirect = 2.0, 0
        cycles.use_light_tree = quality.light_tree
        cycles.use_denoising = quality.denoiser is not None
        if quality.denoiser:
            cycles.denoiser, cycles.denoising_quality = "OPENIMAGEDENOISE", quality.denoiser
            cycles.denoising_prefilter = "FAST"
        if device == "cuda":
            _enable_cuda()
            cycles.device, cycles.denoising_use_gpu = "GPU", True

    def render(self, scene: Scene) -> Image.Image:
        self.studio.arrange(scene, scene.objects)
        settings = self.studio.scene.render
        settings.resolution_x, settings.resolution_y = scene.image_size
        # Blender hands a render's pixels to a script only through a file.
        with TemporaryDirectory(prefix="cimnli-") as folder:
            settings.filepath = str(Path(folder) / "render.tif")
            try:
                bpy.ops.render.render(write_still=True)
                with Image.open(settings.filepath) as image:
                    return Image.frombytes("RGB", image.size, image.convert("RGB").tobytes())
            except (RuntimeError, OSError) as error:
                cause = " ".join(str(error).split())
                raise CimnliError(
                    f"Blender could not render {scene.id} ({cause}). Is the disk of {folder} full?"
                ) from None


def _enable_cuda() -> None:
    """Cycles itself would fall back to the CPU without a word."""
    preferences = bpy.context.preferences.addons["cycles"].preferences
    if not any(device.type == "CUDA" for device in preferences.get_devices_for_type("CUDA")):
        raise CimnliError("Blender finds no CUDA GPU here. Install NVIDIA's driver, or use --device cpu.")
    preferences.compute_device_type = "CUDA"
    for device in preferences.devices:
        device.use = device.type == "CUDA"
