"""The box and mask networks, and the scene layout that they make together."""

import torch
from torch import Tensor, nn

from cimnli.learning.detector import IMAGE_SIZE
from cimnli.neurosim.visual import FOOT

LAYOUT_STRIDE = 2  # pixels of the image to one of the layout
CHANNELS = 10  # of an object's map; the first three are its colour
_SIDE = 32
_MARGIN = 1.15  # a map covers a little more than its box


class BoxNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, 4))

    def forward(self, vectors: Tensor, places: Tensor) -> Tensor:
        """Boxes [B, N, 4] in pixels, around the places [B, N, 2] that the nodes carry."""
        shift, scale = self.layers(vectors).chunk(2, -1)
        foot, extent = (places + 1) / 2 * places.new_tensor(IMAGE_SIZE) + 2 * shift, 36 * (scale / 4).clamp(-2, 2).exp()
        corner = foot - extent * places.new_tensor([0.5, FOOT])
        return torch.cat([corner, corner + extent], -1)


class MaskNetwork(nn.Module):
    """Draws a map of features with each mask. sg2im repeats one vector instead, which needs a far wider refiner."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width + 2, 256), nn.GELU(), nn.Linear(256, 48 * 4 * 4), nn.Unflatten(1, (48, 4, 4)), nn.GELU(),
            nn.Upsample(scale_factor=2), nn.Conv2d(48, 48, 3, padding=1), nn.GELU(),
            nn.Upsample(scale_factor=2), nn.Conv2d(48, 32, 3, padding=1), nn.GELU(),
            nn.Conv2d(32, 4 * (1 + CHANNELS), 3, padding=1), nn.PixelShuffle(2),
        )  # fmt: skip

    def forward(self, vectors: Tensor, boxes: Tensor) -> Tensor:
        """Vectors [M, D] and boxes [M, 4] to [M, 1 + CHANNELS, 32, 32]: the mask, then the map."""
        maps = self.layers(torch.cat([vectors, ((boxes[:, 2:] - boxes[:, :2]) / 36).log() * 3], 1))
        return torch.cat([(4 * maps[:, :1]).sigmoid(), maps[:, 1:]], 1)


def place_maps(maps: Tensor, boxes: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """Maps [M, C, 32, 32] stretched over their boxes, sampled at the image's columns [M, w] and rows [M, h]."""

    def weights(points: Tensor, low: Tensor, high: Tensor) -> Tensor:  # [M, 1, n, 32]: bilinear, along one axis
        position = ((points - (low + high)[:, None] / 2) / ((high - low)[:, None] * _MARGIN) + 0.5) * _SIDE - 0.5
        return (1 - (position[..., None] - torch.arange(_SIDE, device=points.device)).abs()).clamp(min=0)[:, None]

    return weights(rows, boxes[:, 1], boxes[:, 3]) @ (maps @ weights(columns, boxes[:, 0], boxes[:, 2]).mT)


def stack_by_depth(placed: Tensor, depths: Tensor) -> tuple[Tensor, Tensor]:
    """One scene's placed maps [N, 1 + CHANNELS, h, w], nearer objects hiding farther ones.

    Returns the layout [CHANNELS, h, w], and each object's visible share [N, h, w].
    """
    order = depths.argsort()
    masks = placed[order, 0].clamp(max=0.999)
    visible = (masks * (1 - masks).cumprod(0) / (1 - masks))[order.argsort()]
    return (visible[:, None] * placed[:, 1:]).sum(0), visible
