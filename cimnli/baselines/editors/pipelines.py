"""Fetches and loads a diffusers pipeline, in whichever way makes it fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import torch

from cimnli.errors import CimnliError
from cimnli.jobs.files import stamp
from cimnli.jobs.settings import Table
from cimnli.learning.downloads import downloading

_QUANTIZED = ("transformer", "unet", "text_encoder", "text_encoder_2")  # the large parts; a VAE would lose detail


class Loading(Table):
    """The options that apply to loading. None of it opens a pickle."""

    dtype: Literal["float32", "float16", "bfloat16"] | None = None
    revision: str | int | None = None
    variant: str | None = None
    offload: Literal["model", "sequential"] | None = None
    device_map: str | None = None
    quantize: Literal["4bit", "8bit"] | None = None
    lora: str | None = None
    lora_scale: float = 1.0

    def check(self, device: torch.device) -> None:
        if self.offload and (self.device_map or device.type == "cpu"):
            raise CimnliError("offload moves parts between a GPU and memory. It needs a GPU, and no device_map.")
        if self.quantize and device.type == "cpu":
            raise CimnliError("diffusers quantises only on a GPU. Drop the option quantize.")
        for option, package in ((self.quantize and "quantize", "bitsandbytes"), (self.lora and "lora", "peft")):
            if option and not find_spec(package):
                raise CimnliError(f"The option {option} needs {package}. Install it with: pip install {package}")
        if self.lora and Path(self.lora).suffix in (".bin", ".pt", ".pth", ".ckpt"):
            raise CimnliError(f"{self.lora} is a pickle, which could run any code. Give the LoRA as safetensors.")
        if self.lora and self.lora.endswith(".safetensors") and not Path(self.lora).is_file():
            raise CimnliError(f"There is no file {self.lora}. Check the option lora.")

    def dtype_on(self, device: torch.device) -> str:
        return self.dtype or ("float32" if device.type == "cpu" else "bfloat16")

    @property
    def lora_stamp(self) -> str | None:
        return stamp(Path(self.lora)) if self.lora and Path(self.lora).exists() else self.lora

    @property
    def from_hub(self) -> dict[str, Any]:
        return {"use_safetensors": True, "revision": self.revision and str(self.revision), "variant": self.variant}


def read_index(source: str, loading: Loading) -> dict[str, Any]:
    """Its `model_index.json`, which is all that is downloaded until the options have been checked."""
    from diffusers import DiffusionPipeline

    read = partial(DiffusionPipeline.load_config, source, revision=loading.from_hub["revision"])
    if not Path(source).exists():
        return dict(_from_hub_or_cache(source, loading, read))
    with _loading(source), _quietly():
        return dict(read())


def fetch(source: str, loading: Loading) -> str:
    """The folder that holds it."""
    if Path(source).is_dir():
        return source
    from diffusers import DiffusionPipeline

    return str(_from_hub_or_cache(source, loading, partial(DiffusionPipeline.download, source, **loading.from_hub)))


def _from_hub_or_cache(source: str, loading: Loading, download: Callable[..., Any]) -> Any:
    """One quick question finds out whether the Hub answers: diffusers would wait for ever on a stalled connection."""
    from huggingface_hub import constants, model_info

    with downloading(source), _quietly():
        try:
            model_info(source, revision=loading.from_hub["revision"], timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
        except Exception:
            with suppress(OSError):
                return download(local_files_only=True)
            raise
        return download()


def load_pipeline(folder: str, index: dict[str, Any], loading: Loading, device: torch.device) -> Any:
    from diffusers import DiffusionPipeline

    dtype = getattr(torch, loading.dtype_on(device))
    given = loading.from_hub | {"dtype": dtype}
    if "safety_checker" in index:  # it would turn some edits into black images
        given |= {"safety_checker": None, "requires_safety_checker": False}
    if loading.device_map:
        given["device_map"] = loading.device_map
    if loading.quantize:
        given["quantization_config"] = _quantization(loading.quantize, dtype, [p for p in _QUANTIZED if p in index])
    with _loading(folder):
        pipeline = DiffusionPipeline.from_pretrained(folder, **given)
    if loading.lora:
        _add_lora(pipeline, loading.lora, loading.lora_scale)
    if loading.offload:
        getattr(pipeline, f"enable_{loading.offload}_cpu_offload")(device=device)
    elif not loading.device_map:
        pipeline.to(device)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def _quantization(bits: str, dtype: torch.dtype, parts: list[str]) -> Any:
    from diffusers import PipelineQuantizationConfig

    four_bits = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": dtype}
    settings: dict[str, Any] = four_bits if bits == "4bit" else {"load_in_8bit": True}
    return PipelineQuantizationConfig(f"bitsandbytes_{bits}", settings, components_to_quantize=parts)


def _add_lora(pipeline: Any, lora: str, scale: float) -> None:
    if not hasattr(pipeline, "load_lora_weights"):
        raise CimnliError(f"{type(pipeline).__name__} takes no LoRA. Drop the option lora.")
    path = Path(lora)
    place = {"pretrained_model_name_or_path_or_dict": str(path.parent) if path.is_file() else lora}
    place |= {"weight_name": path.name} if path.is_file() else {}
    with _loading(lora) if path.exists() else downloading(lora):
        pipeline.load_lora_weights(**place, adapter_name="given", use_safetensors=True)
    if not any(pipeline.get_list_adapters().values()):  # diffusers only warns, and the base model would be scored
        raise CimnliError(f"No weight in {lora} fits {type(pipeline).__name__}. Give a LoRA of this pipeline.")
    pipeline.set_adapters("given", scale)


@contextmanager
def _loading(source: str) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, ValueError, RuntimeError, NotImplementedError, ImportError, SafetensorError) as error:
        cause = str(error).strip().splitlines()[0]
        raise CimnliError(f"Could not load the pipeline {source} ({cause}). Give a Hub id or safetensors.") from None


@contextmanager
def _quietly() -> Iterator[None]:
    """diffusers would say over several lines what the error says in one."""
    from diffusers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
