"""All of GeNeVA that edits: what one weights file holds."""

import torch
from torch import Tensor, nn

from cimnli.baselines.geneva.config import Config
from cimnli.baselines.geneva.generator import Generator, ImageEncoder
from cimnli.baselines.geneva.text import TextEncoder


class Networks(nn.Module):
    def __init__(self, config: Config, token_width: int) -> None:
        super().__init__()
        self.text = TextEncoder(token_width, config.widths)
        self.image = ImageEncoder(config.widths.image)
        self.generator = Generator(config)

    def forward(self, source: Tensor, condition: Tensor, noise: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """Pixels are in [-1, 1]. Also returns the KL loss."""
        return self.generator(self.image(source), condition, noise)
