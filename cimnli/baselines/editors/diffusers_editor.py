"""A diffusers pipeline that edits an image by a prompt: `--model diffusers:REPO_OR_FOLDER`."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from cimnli.baselines.editors.pipelines import Loading, fetch, load_pipeline, read_index
from cimnli.baselines.editors.recipes import recipe_for
from cimnli.baselines.seeded import SeededEditor
from cimnli.datasets.storage.padding import padded
from cimnli.errors import CimnliError, unknown_name
from cimnli.jobs.settings import validated
from cimnli.learning.device import choose_device

_SET_HERE = {"self", "image", "prompt", "generator", "output_type", "return_dict", "num_images_per_prompt"}
_RECORDED = ("num_inference_steps", "guidance_scale", "true_cfg_scale", "image_guidance_scale", "img_guidance_scale")


class DiffusersEditor(SeededEditor):
    """The options of `Loading` apply to loading. Every other goes to each call."""

    incidental_options = ("offload", "device_map")  # they change no picture, so changing them costs no predictions

    def __init__(self, weights: str | None = None, device: str | None = None, **options: Any) -> None:
        if weights is None:
            raise CimnliError("Name the pipeline, as in --model diffusers:Qwen/Qwen-Image-Edit.")
        try:
            import diffusers
        except ImportError:
            raise CimnliError('This model needs diffusers. Install it with: pip install ".[diffusers]"') from None
        where = choose_device(device)
        loading = validated(Loading, {k: v for k, v in options.items() if k in Loading.model_fields}, "--option ")
        loading.check(where)
        called_with = {name: value for name, value in options.items() if name not in Loading.model_fields}

        index = read_index(weights, loading)
        name = str(index.get("_class_name"))
        if not hasattr(diffusers, name):
            raise CimnliError(f"{weights} is a {name}, which diffusers {diffusers.__version__} lacks. Upgrade it.")
        self._recipe = recipe_for(index)
        self._parameters = inspect.signature(getattr(diffusers, name).__call__).parameters
        self._check(name, called_with)
        self.options = {**self._recipe.defaults, **called_with}

        folder = fetch(weights, loading)
        self.pipeline = load_pipeline(folder, index, loading, where)
        own_defaults = {key: self._parameters[key].default for key in _RECORDED if key in self._parameters}
        self.card: dict[str, Any] = {
            "pipeline": name,
            "dtype": loading.dtype_on(where),
            "diffusers": diffusers.__version__,
        }
        self.card["call"] = own_defaults | self.options
        commit = Path(folder).name if folder != weights else None
        self.card["revision"] = " with the LoRA ".join(filter(None, [commit, loading.lora_stamp])) or None

    def edit(self, image: Image.Image, text: str, noise: torch.Generator) -> Image.Image:
        call = {"prompt": self._recipe.prompt.format(text), "generator": noise, "output_type": "pil"}
        if self._recipe.size:
            size = (self.options["width"], self.options["height"]) if "width" in self.options else None
            image = padded(image, size or self._recipe.size(image.size))
            if {"width", "height"} <= self._parameters.keys():
                call |= {"width": image.width, "height": image.height}
        call |= {self._recipe.image_list: [image]} if self._recipe.image_list else {"image": image}
        return self.pipeline(**call | self.options).images[0]

    def _check(self, name: str, options: Mapping[str, Any]) -> None:
        """Some pipelines swallow unknown keywords, which would run a mistyped option at its default."""
        if not {self._recipe.image_list or "image", "prompt"} <= self._parameters.keys():
            raise CimnliError(f"{name} takes no image and prompt. Give an editing pipeline.")
        accepted = self._parameters.keys() - _SET_HERE - {"kwargs", self._recipe.image_list}
        for option, value in options.items():
            if option not in accepted:
                raise unknown_name("option", option, {*accepted, *Loading.model_fields})
            wants_number = option in ("width", "height") or type(self._parameters[option].default) in (int, float)
            if wants_number and not isinstance(value, int | float | list):
                raise CimnliError(f"The option {option} can't be {value!r}. Give a number.")
        if len(options.keys() & {"width", "height"}) == 1:
            raise CimnliError("Give both the options width and height, or neither.")
