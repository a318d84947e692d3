"""Any diffusers pipeline that takes an `image` and a `prompt`: `--model diffusers:REPO_OR_FOLDER`."""

import inspect
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image

from cimnli.baselines.seeded import SeededEditor
from cimnli.errors import CimnliError, unknown_name
from cimnli.learning.device import choose_device

_SET_HERE = {"image", "prompt", "generator", "output_type", "return_dict", "num_images_per_prompt"}


class UnavailablePipeline(CimnliError):
    """It is neither on disk nor to be had from the Hub."""


class DiffusersEditor(SeededEditor):
    """`dtype`, `revision` and `variant` are for loading. Every other option goes to each call."""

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
        loading = {"use_safetensors": True, "revision": revision and str(revision), "variant": variant}  # no pickles
        folder = weights if Path(weights).is_dir() else _downloaded(weights, loading)
        try:
            # The safety checker would turn some edits into black images.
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
        self.card: dict[str, Any] = {"pipeline": type(self.pipeline).__name__, "dtype": dtype}
        self.card["diffusers"] = version("diffusers")
        if folder != weights:
            self.card["revision"] = Path(folder).name  # the Hub's commit

    def edit(self, image: Image, text: str, noise: torch.Generator) -> Image:
        return self.pipeline(image=image, prompt=text, generator=noise, output_type="pil", **self.options).images[0]


def _downloaded(repo: str, loading: dict[str, Any]) -> str:
    from diffusers import DiffusionPipeline
    from diffusers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # it would say over several lines what the error says in one
    try:
        return str(DiffusionPipeline.download(repo, **loading))
    except (OSError, ValueError) as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UnavailablePipeline(
            f"Could not load the pipeline {repo} ({cause}). Give a Hub id or a folder of safetensors."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
