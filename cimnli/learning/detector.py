"""A small object detector. Every cell that shows an object votes for that object's box.

Voting copes with occlusion: an object needs a few visible cells, not a visible centre.
"""

from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from cimnli.datasets.scenes import Size

IMAGE_SIZE: Size = (320, 240)
STRIDE = 4
MAX_OBJECTS = 32

Widths = tuple[int, int, int, int]  # channels at the strides 2, 4, 8 and 16

_MIN_VOTE = 0.3  # a cell's own estimate of its box's IoU
_MIN_LEADER = 0.55
_MIN_SUPPORT = 2.5  # summed votes; the least visible object has 12 cells
_MIN_FILL = 0.12  # of its box's cells: those along a border vote for a blend of two boxes, but they are few
_SAME_OBJECT = 0.55  # IoU


@dataclass(frozen=True)
class Detections:
    boxes: Tensor  # [N, 4] in pixels, best supported first
    extras: Tensor  # [N, E]: the further outputs, averaged over each object's cells


def convolution(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    linear = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(linear, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Level(nn.Module):
    def __init__(self, inputs: int, outputs: int, dilations: list[int]) -> None:
        super().__init__()
        self.down = convolution(inputs, outputs, stride=2)
        self.blocks = nn.ModuleList(convolution(outputs, outputs, dilation=dilation) for dilation in dilations)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        for block in self.blocks:
            x = x + block(x)
        return x


class FeaturePyramid(nn.Module):
    """Down to a stride of 16 and back up to STRIDE, with so many outputs for each cell."""

    def __init__(self, inputs: int, widths: Widths, outputs: int) -> None:
        super().__init__()
        w2, w4, w8, w16 = widths
        self.fine = nn.Sequential(convolution(inputs, w2, stride=2), _Level(w2, w4, [1]))
        self.middle = _Level(w4, w8, [1, 1])
        self.coarse = _Level(w8, w16, [1, 2])
        self.lateral = nn.ModuleList([nn.Conv2d(w16, w8, 1), nn.Conv2d(w8, w4, 1)])
        self.merge = nn.ModuleList([convolution(w8, w8), convolution(w4, w4)])
        self.head = nn.Sequential(nn.Conv2d(w4, w8, 1), nn.ReLU(inplace=True), nn.Conv2d(w8, outputs, 1))

    def cells(self, x: Tensor) -> Tensor:
        """From [B, inputs, H, W], whose sides are multiples of 16, to [B, outputs, H / STRIDE, W / STRIDE]."""
        fine = self.fine(x.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        x = self.coarse(middle)
        for skip, lateral, merge in zip((middle, fine), self.lateral, self.merge, strict=True):
            x = merge(skip + F.interpolate(lateral(x), scale_factor=2))
        return self.head(x)

    def freeze(self, device: torch.device) -> None:
        """For inference alone. Each batch norm is folded into its convolution, which saves a pass over memory."""
        for block in list(self.eval().modules()):
            if not isinstance(block, nn.Sequential):
                continue
            linear, norm = block[0], block[1]
            if isinstance(linear, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[0] = fuse_conv_bn_eval(linear, norm)
                del block[1]
        self.to(device).to(memory_format=torch.channels_last)


class Detector(FeaturePyramid):
    def __init__(self, widths: Widths = (16, 32, 64, 96), extras: int = 0) -> None:
        super().__init__(5, widths, 5 + extras)

    def forward(self, images: Tensor, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Images [B, 3, H, W], and where their pixels lie in the whole frame [B, 2, H, W].

        Returns, for each of the C cells: a vote's logit [B, C], a box [B, C, 4] and the extras [B, C, E].
        """
        x = self.cells(torch.cat([(images - 0.45) * 4, places], 1))
        rows, columns = (torch.arange(n, device=x.device) * STRIDE + STRIDE / 2 for n in x.shape[2:])
        centres = torch.cartesian_prod(rows, columns).flip(1)  # [C, 2]
        out = x.flatten(2).transpose(1, 2)
        reach = F.softplus(out[..., 1:5] + 1) * 16  # to the left, top, right and bottom edges
        return out[..., 0] - 2, torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1), out[..., 5:]

    @torch.no_grad()
    def detect(self, images: Tensor) -> list[Detections]:
        """Whole frames, of the size that it was trained on."""
        frame = (images.shape[3], images.shape[2])
        logits, boxes, extras = self(images, frame_places(frame, images.device).expand(len(images), -1, -1, -1))
        return [_count_votes(frame, *each) for each in zip(logits.sigmoid(), boxes, extras, strict=True)]


@cache
def frame_places(frame: Size, device: torch.device | None = None) -> Tensor:
    """[2, H, W]: each pixel's x and y, from -1 to 1. Perspective makes size depend on them."""
    x, y = ((torch.arange(n, device=device) + 0.5) / n * 2 - 1 for n in frame)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)


def intersection_area(a: Tensor, b: Tensor) -> Tensor:
    return (torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0).prod(-1)


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of boxes [..., 4] that broadcast together."""
    shared = intersection_area(a, b)
    return shared / (area(a) + area(b) - shared + 1e-6)


def _count_votes(frame: Size, votes: Tensor, boxes: Tensor, extras: Tensor) -> Detections:
    voting = votes > _MIN_VOTE
    votes, values = votes[voting], torch.cat([boxes, extras], 1)[voting]
    found = values[:0]
    # [V, V] would be large on noise; one leader at a time keeps memory linear.
    while len(votes) and votes.max() > _MIN_LEADER and len(found) < MAX_OBJECTS:
        agreeing = box_iou(values[votes.argmax(), :4], values[:, :4]) > _SAME_OBJECT
        agreeing[votes.argmax()] = True
        weights = votes[agreeing] ** 4
        mean = weights @ values[agreeing] / weights.sum()
        needed = max(_MIN_SUPPORT, _MIN_FILL * float((mean[2:4] - mean[:2]).prod()) / STRIDE**2)
        if votes[agreeing].sum() > needed and not (box_iou(mean[:4], found[:, :4]) > _SAME_OBJECT).any():
            found = torch.cat([found, mean[None]])
        votes, values = votes[~agreeing], values[~agreeing]
    return Detections(torch.minimum(found[:, :4].clamp(min=0), found.new_tensor(frame * 2)), found[:, 4:])
