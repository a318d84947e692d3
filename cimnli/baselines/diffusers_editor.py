"""Any diffusers pipeline that takes an `image` and a `prompt`: `--model diffusers:REPO_OR_FOLDER`."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image

from cimnli.errors import CimnliError, unknown_name
from cimnli.learning.device import choose_device

_SET_HERE = {"image", "prompt", "generator", "output_type", "return_dict", "num_images_per_prompt"}


class DiffusersEditor:
    """`dtype`, `revision` and `variant` are for loading. Every other option goes to each call."""

    batch_size = 1  # several pipelines take a list of images as references for one edit

    def __init__(
        self,
        weights: str | None = None,
        device: str | None = None,
        dtype: str | None = None,
        revision: str | None = None,
        variant: str | None = None,
        **options: Any,
    ) -> None:
        if weights is None:
            raise CimnliError("Name the pipeline, as in --model diffusers:timbrooks/instruct-pix2pix.")
        try:
            from diffusers import DiffusionPipeline
        except ImportError:
            raise CimnliError("This model needs diffusers: pip install diffusers transformers accelerate") from None
        where = choose_device(device)
        dtypes = {name: getattr(torch, name) for name in ("float32", "float16", "bfloat16")}
        dtype = dtype or ("bfloat16" if where.type == "cuda" else "float32")
        if dtype not in dtypes:
            raise unknown_name("dtype", dtype, dtypes)
        try:
            # No pickles. The safety checker would turn some edits into black images.
            loading = {"use_safetensors": True, "revision": revision and str(revision), "variant": variant}
            folder = weights if Path(weights).is_dir() else str(DiffusionPipeline.download(weights, **loading))
            checked = "safety_checker" in DiffusionPipeline.load_config(folder)
            unchecked = {"safety_checker": None, "requires_safety_checker": False} if checked else {}
            self.pipeline = DiffusionPipeline.from_pretrained(folder, dtype=dtypes[dtype], **loading, **unchecked)
        except (OSError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise CimnliError(
                f"Could not load the pipeline {weights} ({cause}). Give a Hub id or a folder of safetensors."
            ) from None
        self.pipeline.to(where).set_progress_bar_config(disable=True)

        # Some pipelines swallow unknown keywords, which would run a mistyped option at its default.
        accepted = set(inspect.signature(self.pipeline.__call__).parameters) - {"kwargs"}
        if not {"image", "prompt"} <= accepted:
            raise CimnliError(f"{type(self.pipeline).__name__} takes no image and prompt. Give an editing pipeline.")
        for name in options.keys() - (accepted - _SET_HERE):
            raise unknown_name("option", name, accepted - _SET_HERE | {"dtype", "revision", "variant"})
        self.options = options
        self.card = {"pipeline": type(self.pipeline).__name__, "dtype": dtype, "diffusers": version("diffusers")}
        if folder != weights:
            self.card["revision"] = Path(folder).name  # the Hub's commit

    def edit_batch(self, images: Sequence[Image], texts: Sequence[str], seeds: Sequence[int]) -> list[Image]:
        return [self._edit(*example) for example in zip(images, texts, seeds, strict=True)]

    def _edit(self, image: Image, text: str, seed: int) -> Image:
        generator = torch.Generator().manual_seed(seed)  # on the CPU, so the noise is the same on any device
        output = self.pipeline(
            image=image.convert("RGB"), prompt=text, generator=generator, output_type="pil", **self.options
        )
        return output.images[0]
