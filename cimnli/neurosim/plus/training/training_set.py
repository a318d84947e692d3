"""The training images, with their objects as NeuroSIM believes them to be."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts
from cimnli.datasets.weak import WeakExample
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.neurosim.plus.instances import POSE_DIM, Instances
from cimnli.neurosim.training.objects import unhidden


class TrainingSet:
    """S scenes with M objects in all."""

    def __init__(
        self, domain: Domain, examples: Sequence[WeakExample], facts: Sequence[Facts], device: torch.device
    ) -> None:
        self.domain = domain
        self.facts = facts
        self.device = device
        self.images = torch.from_numpy(np.stack([example.image for example in examples])).to(device)  # [S, H, W, 3]
        self.masks = torch.from_numpy(np.stack([example.mask for example in examples])).to(device)
        counts = torch.tensor([len(example.boxes) for example in examples], device=device)
        self.scenes = torch.repeat_interleave(counts)  # [M]
        self.members = torch.arange(len(self.scenes), device=device).split(counts.tolist())  # of each scene
        self.labels = torch.cat([members - members[0] + 1 for members in self.members])  # [M], in the mask
        held = [[c in thing.values() for c in domain.concepts] for scene in facts for thing in scene.attributes]
        boxes = torch.from_numpy(np.concatenate([example.boxes for example in examples])).to(device)
        # With the boxes of their visible parts, and no poses yet.
        self.instances = Instances(boxes.new_tensor(held), boxes, boxes.new_zeros(len(boxes), POSE_DIM))
        in_frame = (boxes[:, :2] > 0).all(1) & (boxes[:, 2:] < boxes.new_tensor(IMAGE_SIZE)).all(1)
        self.whole = in_frame & torch.tensor(
            [each for example in examples for each in unhidden(example)], device=device
        )

    def frame(self, scene: int) -> Tensor:
        return self.images[scene].permute(2, 0, 1) / 255

    def colours_at(self, scenes: Tensor, points: Tensor) -> Tensor:
        """[B, ..., 3] in [0, 1]: of the pixels that hold each scene's points [B, ..., 2]."""
        return (
            self.images.flatten(0, 2).index_select(0, _pixels(scenes, points).flatten()).reshape(*points.shape[:-1], 3)
            / 255
        )

    def labels_at(self, scenes: Tensor, points: Tensor) -> Tensor:
        return self.masks.take(_pixels(scenes, points))

    def shows(self, objects: Tensor, points: Tensor) -> Tensor:
        """[B, ...]: whether each object is seen at its points."""
        labels = self.labels_at(self.scenes[objects], points)
        return labels == self.labels[objects].reshape(-1, *[1] * (labels.ndim - 1))

    def blended_at(self, scenes: Tensor, points: Tensor) -> Tensor:
        """`colours_at`, interpolated bilinearly."""
        corner = (points - 0.5).floor()
        across, down = (points - 0.5 - corner).split(1, -1)
        taps = [self.colours_at(scenes, corner + points.new_tensor([x, y])) for y in (0, 1) for x in (0, 1)]
        return torch.lerp(taps[0].lerp(taps[1], across), taps[2].lerp(taps[3], across), down)


def _pixels(scenes: Tensor, points: Tensor) -> Tensor:
    width, height = IMAGE_SIZE
    columns, rows = points[..., 0].long().clamp(0, width - 1), points[..., 1].long().clamp(0, height - 1)
    return (scenes.reshape(-1, *[1] * (rows.ndim - 1)) * height + rows) * width + columns
