"""Training windows for a detector: scenes made more crowded, then cut down to the part around one object."""

from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from cimnli.learning.detector import frame_places

WINDOW = (144, 112)  # nine tenths of a whole frame is floor
PASTED = 32  # the label of the second scene's first object
LABELS = 2 * PASTED


class Picture(Protocol):
    @property
    def image(self) -> NDArray[np.uint8]: ...  # [H, W, 3]

    @property
    def mask(self) -> NDArray[np.uint8]: ...  # [H, W]

    @property
    def boxes(self) -> NDArray[np.float32]: ...  # [N, 4]


def training_window(first: Picture, second: Picture, zoom: float, mirrored: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Pixels [3, h, w], their places in the frame [2, h, w], and the mask [h, w]."""
    box = torch.from_numpy(first.boxes[int(torch.randint(len(first.boxes), ()))])
    if torch.rand(()) < 0.1:  # anywhere, so that the frame's empty edges are seen too
        box = (torch.rand(2) * torch.tensor(first.mask.shape[::-1])).repeat(2)
    return _cut(*_crowded(first, second), box, zoom, mirrored)


def _crowded(first: Picture, second: Picture) -> tuple[Tensor, Tensor]:
    """The first scene with some of the second's objects pasted where they stood, nearer ones in front."""
    image = torch.from_numpy(first.image).clone()
    mask = torch.from_numpy(first.mask).long()
    bottoms = torch.zeros(LABELS)
    bottoms[1 : len(first.boxes) + 1] = torch.from_numpy(first.boxes[:, 3])
    areas = torch.bincount(mask.flatten(), minlength=LABELS)
    for k in torch.randperm(len(second.boxes))[: int(torch.randint(5, ()))].tolist():
        left, top, right, bottom = second.boxes[k].round().astype(int)
        region = (slice(top, bottom), slice(left, right))
        shape = torch.from_numpy(second.mask[region] == k + 1)
        under = mask[region]
        pasted = shape & (bottoms[under] < bottom)
        lost = torch.bincount(under[pasted], minlength=LABELS)
        touched = torch.bincount(under[shape], minlength=LABELS)[1:] > 0
        left_over = torch.cat([(areas - lost)[1:][touched], pasted.sum()[None]])
        # Not through a neighbour, and nothing is left with too few pixels to be seen.
        if left_over.min() >= 150 and not ((bottoms[1:][touched] - bottom).abs() < 6).any():
            label = PASTED + k
            image[region][pasted] = torch.from_numpy(second.image[region])[pasted]
            under[pasted] = label
            areas -= lost
            areas[label] = pasted.sum()
            bottoms[label] = float(bottom)
    return image, mask


def _cut(image: Tensor, mask: Tensor, box: Tensor, zoom: float, mirrored: bool) -> tuple[Tensor, Tensor, Tensor]:
    """From [H, W, 3] bytes, a WINDOW somewhere around `box`."""
    frame = torch.tensor(mask.shape[::-1])
    places = frame_places(mask.shape[::-1])
    extent = (torch.tensor(WINDOW) / zoom).round().long()
    corner = (
        ((box[:2] + box[2:]) / 2 - extent * (0.15 + 0.7 * torch.rand(2))).long().clamp(min=0).minimum(frame - extent)
    )
    (left, top), (right, bottom) = corner.tolist(), (corner + extent).tolist()
    pixels = torch.cat([image[top:bottom, left:right].permute(2, 0, 1) / 255, places[:, top:bottom, left:right]])
    pixels = F.interpolate(pixels[None], WINDOW[::-1], mode="bilinear")[0]
    labels = F.interpolate(mask[None, None, top:bottom, left:right].float(), WINDOW[::-1], mode="nearest-exact")[0, 0]
    if mirrored:
        pixels, labels = pixels.flip(2), labels.flip(1)
        pixels[3] *= -1
    return pixels[:3], pixels[3:], labels.long()
