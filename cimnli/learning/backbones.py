"""Frozen pretrained networks from the Hugging Face Hub, and images as their input."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from cimnli.datasets.scenes import Size
from cimnli.learning.downloads import downloading


def frozen_backbone(name: str, device: torch.device, **options: Any) -> nn.Module:
    import timm  # takes seconds

    with downloading(f"timm/{name}"), torch.random.fork_rng(devices=[]):
        network = timm.create_model(name, pretrained=True, **options)
    return network.requires_grad_(False).eval().to(device)


def to_tensor(images: Sequence[Image.Image], size: Size, device: torch.device) -> Tensor:
    """[B, 3, H, W] in [0, 1], resized bicubically."""
    pixels = np.stack([np.asarray(image.resize(size, Image.Resampling.BICUBIC)) for image in images])
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255


def to_image(pixels: Tensor) -> Image.Image:
    """From [3, H, W] in [0, 1]."""
    return Image.fromarray((pixels.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy())


def imagenet_normalised(pixels: Tensor) -> Tensor:
    mean, deviation = pixels.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (pixels - mean) / deviation
