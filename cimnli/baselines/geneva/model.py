"""GeNeVA as the harness and `cimnli edit` use it."""

from pathlib import Path

import torch
from PIL import Image

from cimnli.baselines.bert import Bert
from cimnli.baselines.geneva.config import NAME, Config
from cimnli.baselines.geneva.networks import Networks
from cimnli.baselines.seeded import SeededEditor
from cimnli.learning.backbones import to_image, to_tensor
from cimnli.learning.device import choose_device
from cimnli.learning.weights import load_weights, stored_config, weights_file


class Geneva(SeededEditor):
    def __init__(self, weights: str | Path | None = None, device: str | None = None) -> None:
        path = weights_file(weights or Path(__file__).parent, NAME)
        self.device = choose_device(device)
        self.config = stored_config(path, NAME, Config)
        self.bert = Bert(self.config.bert).to(self.device)
        self.networks = Networks(self.config, self.bert.width).requires_grad_(False).eval().to(self.device)
        self.card = load_weights(path, self.networks, NAME)

    def edit(self, image: Image.Image, text: str, noise: torch.Generator) -> Image.Image:
        source = 2 * to_tensor([image], self.config.size, self.device) - 1
        [edited], _ = self.networks(source, self.networks.text(self.bert([text])), noise)
        return to_image((edited + 1) / 2).resize(image.size, Image.Resampling.BICUBIC)
