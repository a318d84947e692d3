"""FID's features: pytorch-fid's Inception network, behind clean-fid's resizing."""

import hashlib
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import torch
from PIL import Image
from pytorch_fid import inception
from torch import Tensor
from torchvision.models import Inception3

from cimnli.errors import CimnliError
from cimnli.eval.features import Features
from cimnli.jobs.files import sha256, write

URL = inception.FID_WEIGHTS_URL
SHA256 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
_TIMEOUT_SECONDS = 5


def official_weights(given: Path | None) -> dict[str, Tensor]:
    """From `given`, or from where pytorch-fid keeps them, downloading them once."""
    name = URL.rpartition("/")[2]
    path = given or Path(torch.hub.get_dir()) / "checkpoints" / name
    if not given and not path.exists():
        try:
            with urlopen(URL, timeout=_TIMEOUT_SECONDS) as response:
                content = response.read()  # raises if the download is cut off
        except (OSError, HTTPException):
            raise CimnliError(
                f"the Inception weights could not be downloaded; fetch {URL} and give it as --inception-weights"
            ) from None
        if hashlib.sha256(content).hexdigest() == SHA256:
            write(path, content)
    # Any other weights would give a number that is not FID. The check also means that no stranger's pickle is opened.
    if not path.exists() or sha256(path) != SHA256:
        raise CimnliError(f"the SHA-256 differs from that of pytorch-fid's weights; replace {path} with {URL}")
    return torch.load(path, map_location="cpu", weights_only=True)


def clean_resize(image: Image.Image) -> Features:
    """[3, 299, 299] in [0, 255]: bicubic on each channel as floats, clipped but not rounded."""
    channels = [band.convert("F").resize((299, 299), Image.Resampling.BICUBIC) for band in image.split()]
    return np.stack([np.asarray(channel) for channel in channels]).clip(0, 255)


class Inception:
    name = "inception-2015"

    def __init__(self, weights: Mapping[str, Tensor], device: torch.device) -> None:
        self.device = device
        # As pytorch-fid builds it. Its own constructor takes no weights, and always asks for their download.
        network = Inception3(num_classes=1008, aux_logits=False, init_weights=False)
        network.Mixed_5b = inception.FIDInceptionA(192, pool_features=32)
        network.Mixed_5c = inception.FIDInceptionA(256, pool_features=64)
        network.Mixed_5d = inception.FIDInceptionA(288, pool_features=64)
        for name, channels in {"6b": 128, "6c": 160, "6d": 160, "6e": 192}.items():
            setattr(network, f"Mixed_{name}", inception.FIDInceptionC(768, channels_7x7=channels))
        network.Mixed_7b = inception.FIDInceptionE_1(1280)
        network.Mixed_7c = inception.FIDInceptionE_2(2048)
        network.load_state_dict(weights)
        network.fc = torch.nn.Identity()
        self.network = network.requires_grad_(False).eval().to(device)

    def __call__(self, images: Sequence[Image.Image]) -> Features:
        """[B, 2048]"""
        pixels = torch.from_numpy(np.stack([clean_resize(image) for image in images])).to(self.device)
        return self.network((pixels - 128) / 128).cpu().numpy()
