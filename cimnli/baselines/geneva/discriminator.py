"""GeNeVA's discriminator. It judges the difference between the features of an edit and of its source."""

from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from cimnli.baselines.geneva.config import Widths

_SUBTRACTED_AFTER = 3  # blocks


class DownBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, first: bool, last: bool) -> None:
        super().__init__()
        self.pool = nn.Identity() if last else nn.AvgPool2d(2)
        self.branch = nn.Sequential(
            nn.Identity() if first else nn.ReLU(),
            spectral_norm(nn.Conv2d(inputs, outputs, 3, 1, 1)),
            nn.ReLU(),
            spectral_norm(nn.Conv2d(outputs, outputs, 3, 1, 1)),
        )
        self.skip = spectral_norm(nn.Conv2d(inputs, outputs, 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.pool(self.branch(features)) + self.skip(self.pool(features))


class Discriminator(nn.Module):
    def __init__(self, widths: Widths, classes: int) -> None:
        super().__init__()
        channels = widths.discriminator
        blocks = [
            DownBlock(inputs, outputs, first=k == 0, last=k == len(channels) - 1)
            for k, (inputs, outputs) in enumerate(pairwise((3, *channels)))
        ]
        self.encoder = nn.Sequential(*blocks[:_SUBTRACTED_AFTER])
        self.trunk = nn.Sequential(*blocks[_SUBTRACTED_AFTER:])
        last = channels[-1]
        self.realism = spectral_norm(nn.Linear(last, 1))
        self.classes = nn.Linear(last, classes)
        self.projection = nn.Sequential(nn.Linear(widths.condition, last), nn.ReLU(), nn.Linear(last, last))

    def change(self, edit: Tensor, source_features: Tensor) -> Tensor:
        """[B, C], from pixels in [-1, 1] and what `encoder` makes of their sources."""
        return F.relu(self.trunk(self.encoder(edit) - source_features)).sum((2, 3))

    def forward(self, change: Tensor, condition: Tensor) -> Tensor:
        """[B]: high for a real edit that fits h."""
        return self.realism(change)[:, 0] + (change * self.projection(condition)).sum(1)
