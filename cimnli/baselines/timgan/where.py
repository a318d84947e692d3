"""The where module: which cells of the feature map the text is about."""

import torch
from torch import Tensor, nn

from cimnli.baselines.timgan.blocks import Residual, convolution


class Where(nn.Module):
    def __init__(self, channels: int, width: int, text: int) -> None:
        super().__init__()
        self.image = nn.Sequential(
            nn.BatchNorm2d(channels + 2), convolution(channels + 2, width), nn.ReLU(), convolution(width, width)
        )
        self.text = nn.Sequential(nn.BatchNorm1d(text), nn.Linear(text, text), nn.ReLU(), nn.Linear(text, width))
        self.mask = nn.Sequential(Residual(width, "instance"), Residual(width, "instance"), nn.Conv2d(width, 1, 1))

    def forward(self, features: Tensor, where: Tensor) -> Tensor:
        """From [B, C, h, w] and [B, D] to the logits of the mask M [B, 1, h, w]."""
        axes = (torch.linspace(-1, 1, side, device=features.device) for side in features.shape[:1:-1])
        places = torch.stack(torch.meshgrid(*axes, indexing="xy")).expand(len(features), -1, -1, -1)
        placed = torch.cat([features, places], 1).contiguous(memory_format=torch.channels_last)
        return self.mask(self.image(placed) * self.text(where)[..., None, None])
