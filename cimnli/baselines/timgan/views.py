"""The parts of a triplet that a training step sees. A source and its target are always cut alike."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.baselines.timgan.config import STRIDE
from cimnli.datasets.scenes import Size


def zoomed(pairs: Tensor, most: float) -> Tensor:
    """[2B, 3, H, W], sources then targets: each pair enlarged by 1 to `most`, and cropped to its size."""
    if most == 1:
        return pairs
    shrink = 1 / (1 + (most - 1) * torch.rand(len(pairs) // 2, 1, 1))
    affine = torch.cat([shrink * torch.eye(2), (1 - shrink) * (2 * torch.rand(len(shrink), 2, 1) - 1)], 2)
    grid = F.affine_grid(affine.repeat(2, 1, 1).to(pairs), list(pairs.shape), align_corners=False)
    return F.grid_sample(pairs, grid, "bicubic", "border", align_corners=False).clamp(0, 1)


def windows(change: Tensor, window: Size, anywhere: float) -> Callable[[Tensor], Tensor]:
    """A window around each strongest `change` [B, 1, h, w], or by that chance anywhere.

    Returns what cuts them from a batch of feature maps or of images.
    """
    count, _, height, width = change.shape
    frame = torch.tensor([width, height])
    extent = torch.tensor(window) // STRIDE
    peaks = F.avg_pool2d(change, 5, 1, 2).flatten(1).argmax(1).cpu()
    centres = torch.stack([peaks % width, peaks // width], 1) + extent * (torch.rand(count, 2) - 0.5) / 3
    centres = torch.where(torch.rand(count, 1) < anywhere, frame * torch.rand(count, 2), centres)
    corners = (centres - extent / 2).round().long().clamp(min=0).minimum(frame - extent)

    def cut(maps: Tensor) -> Tensor:
        boxes = (torch.cat([corners, corners + extent], 1) * (maps.shape[3] // width)).tolist()
        parts = [each[:, top:bottom, left:right] for each, (left, top, right, bottom) in zip(maps, boxes, strict=True)]
        return torch.stack(parts).contiguous(memory_format=torch.channels_last)

    return cut
