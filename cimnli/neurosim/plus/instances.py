"""A scene as NeuroSIM-plus holds it."""

from typing import NamedTuple

import torch
from torch import Tensor

from cimnli.learning.detector import IMAGE_SIZE

POSE_DIM = 3


class Instances(NamedTuple):
    concepts: Tensor  # [N, concepts]: 1 for each value that it has
    boxes: Tensor  # [N, 4] in the frame's pixels, around the whole object, hidden parts included
    poses: Tensor  # [N, POSE_DIM]: what else decides its outline. For a cube, how it is turned.

    @property
    def centres(self) -> Tensor:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    @property
    def halves(self) -> Tensor:
        """[N, 2]: half its width and half its height."""
        return (self.boxes[:, 2:] - self.boxes[:, :2]) / 2

    @property
    def radii(self) -> Tensor:
        return self.halves.prod(1).sqrt()

    def view_features(self) -> Tensor:
        """[N, 3 + POSE_DIM]: how the camera sees each, in numbers of about unit size."""
        width, height = self.halves.log().T
        return torch.cat([2 * centred(self.centres), 5 * (width - height)[:, None], self.poses], 1)

    def take(self, which: Tensor | list[int]) -> "Instances":
        return Instances(*(column[which] for column in self))

    def beside(self, others: "Instances") -> "Instances":
        return Instances(*map(torch.cat, zip(self, others, strict=True)))


def centred(points: Tensor) -> Tensor:
    """The frame's pixels [..., 2], from -1 to 1."""
    return points / points.new_tensor(IMAGE_SIZE) * 2 - 1


def boxes_around(centres: Tensor, halves: Tensor) -> Tensor:
    return torch.cat([centres - halves, centres + halves], -1)
