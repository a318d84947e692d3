"""The cascaded refinement network, narrow enough for a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.neurosim.renderer.layout import LAYOUT_STRIDE

WIDTHS = (48, 48, 32, 16)  # from the coarsest module to the finest


class CascadedRefinement(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.cascade = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels + previous, width, 3, padding=1),
                nn.LeakyReLU(0.2, inplace=True),
                nn.Conv2d(width, width, 3, padding=1),
                nn.LeakyReLU(0.2, inplace=True),
            )
            for previous, width in zip((0, *WIDTHS), WIDTHS, strict=False)
        )
        self.head = nn.Sequential(
            nn.Conv2d(WIDTHS[-1], 3 * LAYOUT_STRIDE**2, 3, padding=1), nn.PixelShuffle(LAYOUT_STRIDE)
        )

    def forward(self, layout: Tensor) -> Tensor:
        """[B, C, h, w] to [B, 3, 2h, 2w]."""
        pyramid = [layout.contiguous(memory_format=torch.channels_last)]
        for _ in WIDTHS[1:]:
            pyramid.append(F.avg_pool2d(pyramid[-1], 2))
        x = self.cascade[0](pyramid.pop())
        for module in self.cascade[1:]:
            x = module(torch.cat([pyramid.pop(), F.interpolate(x, scale_factor=2)], 1))
        return self.head(x)
