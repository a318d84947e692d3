"""Where networks run."""

import re

import torch

from cimnli.errors import CimnliError


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or without a name the GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name.lower()):
        raise CimnliError(f"Unknown device {name!r}: choose from cpu, cuda, cuda:N, mps.")
    device = torch.device(name.lower())
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise CimnliError(f"PyTorch finds no GPU {name} here. Install NVIDIA's driver, or use --device cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise CimnliError("PyTorch finds no Apple GPU here. Use --device cpu.")
    return device


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it, which is about twice as fast. Emulated, it would be many times slower."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(False))
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())
