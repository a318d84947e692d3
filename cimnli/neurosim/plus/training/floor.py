"""Learns the bare floor and each object's shadow, as the parts of the floor that is seen."""

import torch
from torch import Tensor

from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.loop import Stage, descend, fit
from cimnli.neurosim.plus.fields import Floor
from cimnli.neurosim.plus.instances import Instances
from cimnli.neurosim.plus.training.training_set import TrainingSet

_BATCH = 12  # scenes
_NEAR, _ANYWHERE = 416, 96  # points in each
_SPREAD = 1.4  # of the near points, in radii of their object
_SPARSITY = 0.05  # keeps the shadows from taking over the bare floor's part


def train_floor(
    stage: Stage, floor: Floor, training_set: TrainingSet, instances: Instances, lights: Tensor
) -> dict[str, float]:
    """`instances` are all the training set's objects, as the reader reads them."""
    optimizer = torch.optim.AdamW(floor.parameters(), 4e-3, (0.9, 0.98), weight_decay=0.02)
    frame = lights.new_tensor(IMAGE_SIZE)
    neighbours = lights.new_tensor([[0, 1], [0, -1], [1, 0], [-1, 0]])

    def step(progress: float) -> dict[str, Tensor]:
        scenes = torch.randint(len(lights), (_BATCH,), device=training_set.device)
        members = [training_set.members[scene] for scene in scenes.tolist()]
        around = torch.stack([each[torch.randint(len(each), (_NEAR,))] for each in members])
        near = instances.centres[around] + _SPREAD * instances.radii[around, None] * torch.randn_like(
            instances.centres[around]
        )
        points = torch.cat([near, frame * torch.rand(_BATCH, _ANYWHERE, 2, device=training_set.device)], 1)
        points = points.clamp(min=0).minimum(frame - 1).floor() + 0.5
        bare = (training_set.labels_at(scenes, points[:, :, None] + neighbours) == 0).all(2)  # an outline blends both

        owners = torch.repeat_interleave(torch.tensor([len(each) for each in members], device=training_set.device))
        shadows = floor.shadows(points[owners], instances.take(torch.cat(members)), lights[scenes][owners])
        drawn = floor(points, lights[scenes]).index_add(0, owners, shadows)
        errors = (drawn - training_set.colours_at(scenes, points).clamp(min=0.02).log())[bare]
        losses = {"floor": errors.abs().mean() + errors.square().mean().sqrt(), "shadows": shadows.abs().mean()}
        descend(optimizer, 10 * (losses["floor"] + _SPARSITY * losses["shadows"]))
        return losses

    return fit(stage, floor, [optimizer], step)
