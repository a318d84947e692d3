"""Learns to read an object from a partly hidden crop, and to draw all of it again."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.learning.loop import Stage, descend, fit
from cimnli.neurosim.plus.fields import BODY_REACH
from cimnli.neurosim.plus.networks import Networks
from cimnli.neurosim.plus.reader import crop_points, lattice
from cimnli.neurosim.plus.training.training_set import TrainingSet

_WHOLE, _ANY = 40, 16  # objects in a batch: those with a known whole box, then any
_POINTS = 384  # of each whole object
_HIDDEN_SHARE = 0.4  # of crops, which get another scene's object pasted in front
_LEAST_VISIBLE = 150  # pixels
_JITTER = 0.025  # of a box's side: about the detector's error
_WEIGHTS = {"concepts": 0.1, "box": 2.0, "pose": 0.5, "cover": 1.0, "colour": 3.0}


def train_objects(stage: Stage, networks: Networks, training_set: TrainingSet, lights: Tensor) -> dict[str, float]:
    trained = nn.ModuleList([networks.reader, networks.body])
    whole = training_set.whole.nonzero()[:, 0]
    optimizer = torch.optim.AdamW(trained.parameters(), 4e-3, (0.9, 0.98), weight_decay=0.02)

    def step(progress: float) -> dict[str, Tensor]:
        drawn, fronts = whole[torch.randint(len(whole), (2 * _WHOLE + _ANY,))].split([_WHOLE, _WHOLE + _ANY])
        batch = torch.cat([drawn, torch.randint(len(training_set.scenes), (_ANY,), device=training_set.device)])
        beliefs, boxes, poses = networks.reader(*_crops(training_set, batch, fronts))
        instances = training_set.instances.take(drawn)
        scenes = training_set.scenes[drawn]

        offsets = (torch.rand(_WHOLE, _POINTS, 2, device=training_set.device) * 2 - 1) * BODY_REACH
        points = (instances.centres[:, None] + offsets * instances.halves[:, None]).floor() + 0.5
        logits, colours = networks.body(points, instances, networks.ground.shaping, lights[scenes])
        shown = training_set.shows(drawn, points).float()
        errors = (colours - training_set.colours_at(scenes, points)) * shown[..., None]
        area = shown.mean(1).clamp(min=0.01)
        losses = {
            "concepts": -(beliefs * training_set.instances.concepts[batch]).sum(1).mean(),
            "box": ((boxes[:_WHOLE] - instances.boxes).abs() / instances.radii[:, None]).mean(),
            "pose": F.smooth_l1_loss(poses[:_WHOLE], instances.poses, beta=0.1),
            "cover": F.binary_cross_entropy_with_logits(logits, shown),
            # Absolute errors keep faces flat and edges sharp; squared ones keep the highlights.
            "colour": (errors.abs().mean((1, 2)) / area + (errors.square().mean((1, 2)) / area + 1e-6).sqrt()).mean()
            / 2,
        }
        descend(optimizer, torch.stack([_WEIGHTS[term] * loss for term, loss in losses.items()]).sum())
        return losses

    return fit(stage, trained, [optimizer], step)


@torch.no_grad()
def _crops(training_set: TrainingSet, objects: Tensor, fronts: Tensor) -> tuple[Tensor, Tensor]:
    """The reader's input for these objects, some of them behind their entry of `fronts`."""
    instances, front = training_set.instances.take(objects), training_set.instances.take(fronts)
    side, lower, chance, gain, focus = torch.rand(5, len(objects), device=training_set.device)
    column = instances.centres[:, 0] + (2 * side - 1) * (instances.halves[:, 0] + front.halves[:, 0])
    bottom = instances.boxes[:, 3] + 4 + lower * 1.5 * front.halves[:, 1]
    shift = torch.stack([front.centres[:, 0] - column, front.boxes[:, 3] - bottom], 1).round()[:, None, None]

    cells = lattice(instances.boxes, 32)
    visible = training_set.shows(objects, cells) & ~training_set.shows(fronts, cells + shift)
    hidden = (chance < _HIDDEN_SHARE) & (visible.float().mean((1, 2)) * 4 * instances.halves.prod(1) > _LEAST_VISIBLE)
    half_cell = instances.halves / 32
    low = cells.masked_fill(~visible[..., None], torch.inf).amin((1, 2)) - half_cell
    high = cells.masked_fill(~visible[..., None], -torch.inf).amax((1, 2)) + half_cell
    seen = torch.where(hidden[:, None], torch.cat([low, high], 1), instances.boxes)
    seen = seen + torch.randn_like(seen) * (_JITTER * (seen[:, 2:] - seen[:, :2]).repeat(1, 2) + 0.2)

    points = crop_points(seen)
    crops = training_set.blended_at(training_set.scenes[objects], points)
    there = (points + shift)[hidden]
    covered = training_set.shows(fronts[hidden], there)[..., None]
    crops[hidden] = torch.where(
        covered, training_set.blended_at(training_set.scenes[fronts[hidden]], there), crops[hidden]
    )
    # Other renderers and other sizes are sharper or softer, and noisier.
    blurred = F.avg_pool2d(crops.permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False).permute(0, 2, 3, 1)
    crops = crops.lerp(blurred, (1.6 * focus - 0.8)[:, None, None, None]) * (0.9 + 0.2 * gain)[:, None, None, None]
    return crops + 0.008 * torch.randn_like(crops[..., :1]), seen
