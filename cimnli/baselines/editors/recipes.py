"""How each known diffusers pipeline must be called. Their own defaults would give several of them a wrong score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.padding import megapixel_size, nearest_shape


@dataclass(frozen=True)
class Recipe:
    # From the source's size, that at which to edit. The source is enlarged to it, and it is asked for if the
    # pipeline takes a width and a height. None leaves the size to the pipeline.
    size: Callable[[Size], Size] | None = megapixel_size
    defaults: Mapping[str, Any] = field(default_factory=dict)
    image_list: str | None = None  # the parameter that takes a list of images, in place of `image`
    prompt: str = "{}"


def _kontext_size(size: Size) -> Size:
    from diffusers.pipelines.flux.pipeline_flux_kontext import PREFERRED_KONTEXT_RESOLUTIONS

    return nearest_shape(size, PREFERRED_KONTEXT_RESOLUTIONS)


def _omnigen_size(size: Size) -> Size:
    """It shrinks any source whose longer side is over 1,024 pixels."""
    width, height = (round(side * 1024 / max(size) / 16) * 16 for side in size)
    return width, height


_QWEN = Recipe(size=None, defaults={"negative_prompt": " "})  # without a negative prompt, its guidance is off
_RECIPES = {
    "StableDiffusionInstructPix2PixPipeline": Recipe(size=None),  # it was trained at 256 pixels, near the source's
    "FluxKontextPipeline": Recipe(size=_kontext_size, defaults={"guidance_scale": 2.5}),
    "QwenImageEditPipeline": _QWEN,
    "QwenImageEditPlusPipeline": _QWEN,
    "Flux2Pipeline": Recipe(),
    "Flux2KleinPipeline": Recipe(),
    "OmniGenPipeline": Recipe(size=_omnigen_size, image_list="input_images", prompt="<img><|image_1|></img> {}"),
    "JoyImageEditPipeline": Recipe(size=None),
    "JoyImageEditPlusPipeline": Recipe(size=None, image_list="images"),
}
_DISTILLED = Recipe(defaults={"num_inference_steps": 4, "guidance_scale": 1.0})


def recipe_for(index: Mapping[str, Any]) -> Recipe:
    """From a pipeline's `model_index.json`."""
    if index["_class_name"] == "Flux2KleinPipeline" and index.get("is_distilled"):
        return _DISTILLED
    return _RECIPES.get(index["_class_name"], Recipe())
