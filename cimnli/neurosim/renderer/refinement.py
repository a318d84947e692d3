"""The cascaded refinement network: from a layout to pixels, coarse to fine."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.neurosim.renderer.layout import LAYOUT_STRIDE


class CascadedRefinement(nn.Module):
    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.cascade = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels + previous, width, 3, padding=1),
                nn.LeakyReLU(0.2, inplace=True),
                nn.Conv2d(width, width, 3, padding=1),
                nn.LeakyReLU(0.2, inplace=True),
            )
            for previous, width in pairwise((0, *widths))
        )
        self.head = nn.Sequential(
            nn.Conv2d(widths[-1], 3 * LAYOUT_STRIDE**2, 3, padding=1), nn.PixelShuffle(LAYOUT_STRIDE)
        )

    def forward(self, layout: Tensor) -> Tensor:
        """[B, C, h, w] to [B, 3, 2h, 2w]."""
        pyramid = [layout.contiguous(memory_format=torch.channels_last)]
        for _ in self.cascade[1:]:
            pyramid.append(F.avg_pool2d(pyramid[-1], 2))
        x = self.cascade[0](pyramid.pop())
        for module, level in zip(self.cascade[1:], reversed(pyramid), strict=True):
            x = module(torch.cat([level, F.interpolate(x, level.shape[2:])], 1))
        return self.head(x)
