"""Reads each detected object from its crop: its concepts, its whole box and its pose."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.datasets.domain import Domain
from cimnli.learning.detector import convolution
from cimnli.neurosim.plus.instances import POSE_DIM, Instances, boxes_around, centred

CROP = 48
_CONTEXT = 1.5  # a crop's side, against its box's longer one


class Reader(nn.Module):
    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain
        layers = [(4, 24, 2), (24, 24, 1), (24, 48, 2), (48, 48, 1), (48, 64, 2), (64, 64, 1), (64, 96, 2)]
        self.look = nn.Sequential(*(convolution(*layer) for layer in layers), nn.Flatten(), nn.Linear(96 * 9, 256))
        self.geometry = nn.Linear(4, 256)
        self.head = nn.Sequential(
            nn.GELU(), nn.Linear(256, 256), nn.GELU(), nn.Linear(256, len(domain.concepts) + 4 + POSE_DIM)
        )

    def forward(self, crops: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From colours at `crop_points(seen)` [N, 48, 48, 3] and the boxes of the visible parts [N, 4].

        Returns log-probabilities [N, concepts], whole boxes [N, 4] and poses [N, POSE_DIM].
        """
        centres = (seen[:, :2] + seen[:, 2:]) / 2
        extents = (seen[:, 2:] - seen[:, :2]).clamp(min=2)
        depth_inside = extents[:, None, None] / 2 - (crop_points(seen) - centres[:, None, None]).abs()
        pixels = torch.cat([(crops - 0.45) * 4, depth_inside.amin(-1, keepdim=True).tanh()], -1).permute(0, 3, 1, 2)
        hidden = self.look(pixels) + self.geometry(torch.cat([3 * centred(centres), 4 * (extents / 36).log()], 1))
        logits, growth, poses = self.head(hidden).split([len(self.domain.concepts), 4, POSE_DIM], 1)
        halves = (extents / 2).repeat(1, 2) * (growth / 4).clamp(-1, 2).exp()
        boxes = torch.cat([centres - halves[:, :2], centres + halves[:, 2:]], 1)
        return torch.cat([logits[:, span].log_softmax(1) for span in self.domain.spans.values()], 1), boxes, poses

    def read(self, frame: Tensor, seen: Tensor) -> Instances:
        """The objects in the boxes `seen` [N, 4] of one frame [3, H, W]."""
        beliefs, boxes, poses = self.look_at(frame, seen)
        return Instances(likeliest(self.domain, beliefs), boxes, poses)

    def look_at(self, frame: Tensor, seen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The same, as `forward` returns them."""
        grid = centred(crop_points(seen)).flatten(0, 1)[None]
        crops = F.grid_sample(frame[None], grid, padding_mode="border", align_corners=False)[0]
        return self(crops.permute(1, 2, 0).unflatten(0, (len(seen), CROP)), seen)


def crop_points(boxes: Tensor) -> Tensor:
    """[N, 48, 48, 2]: a square of points around each box."""
    side = (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True).clamp(min=12) * _CONTEXT
    return lattice(boxes_around((boxes[:, :2] + boxes[:, 2:]) / 2, side / 2), CROP)


def lattice(boxes: Tensor, count: int) -> Tensor:
    """[N, count, count, 2]: the middles of each box's cells."""
    steps = (torch.arange(count, device=boxes.device) + 0.5) / count
    shares = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    return boxes[:, None, None, :2] + shares * (boxes[:, 2:] - boxes[:, :2])[:, None, None]


def likeliest(domain: Domain, beliefs: Tensor) -> Tensor:
    """[N, concepts]: 1 for the likeliest value of each attribute."""
    chosen = torch.stack([span.start + beliefs[:, span].argmax(1) for span in domain.spans.values()], 1)
    return torch.zeros_like(beliefs).scatter(1, chosen, 1)
