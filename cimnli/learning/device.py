"""Where networks run."""

import re

import torch

from cimnli.errors import CimnliError


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or without a name the GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name.lower()):
        raise CimnliError(f"Unknown device {name!r}: choose from cpu, cuda, cuda:N.")
    device = torch.device(name.lower())
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise CimnliError(f"PyTorch finds no GPU {name} here. Install NVIDIA's driver, or use --device cpu.")
    return device
