"""A round trip through Stable Diffusion's autoencoder, which gives a render the texture of a diffusion model."""

from functools import cache
from typing import Any

import torch
from PIL import Image

from cimnli.errors import CimnliError
from cimnli.learning.backbones import to_image, to_tensor
from cimnli.learning.device import mixed_precision
from cimnli.learning.downloads import downloading

_REPOSITORY = "stabilityai/sd-vae-ft-mse"
_STRIDE = 8  # pixels to a latent


@torch.no_grad()
def autoencoded(image: Image.Image, device: torch.device) -> Image.Image:
    autoencoder = _autoencoder(device)
    size = (image.width // _STRIDE * _STRIDE, image.height // _STRIDE * _STRIDE)
    pixels = to_tensor([image], size, device) * 2 - 1  # [1, 3, H, W]
    with mixed_precision(device):
        latents = autoencoder.encode(pixels).latent_dist.mode()
        [decoded] = autoencoder.decode(latents).sample.float()
    return to_image((decoded + 1) / 2).resize(image.size, Image.Resampling.BICUBIC)


@cache
def _autoencoder(device: torch.device) -> Any:
    try:
        from diffusers import AutoencoderKL
    except ImportError:
        raise CimnliError('This needs diffusers. Install it with: pip install ".[diffusers]"') from None
    with downloading(_REPOSITORY):
        autoencoder = AutoencoderKL.from_pretrained(_REPOSITORY, use_safetensors=True)
    return autoencoder.to(device, memory_format=torch.channels_last).eval()
