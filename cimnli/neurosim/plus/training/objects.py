"""Learns to read an object from a partly hidden crop, and to draw all of it again."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.learning.loop import Stage, descend, fit
from cimnli.neurosim.plus.fields import BODY_REACH
from cimnli.neurosim.plus.networks import Networks
from cimnli.neurosim.plus.reader import crop_points, lattice
from cimnli.neurosim.plus.training.album import Album

_WHOLE, _ANY = 40, 16  # objects in a batch: those with a known whole box, then any
_POINTS = 384  # of each whole object
_HIDDEN_SHARE = 0.4  # of crops, which get another scene's object pasted in front
_LEAST_VISIBLE = 150  # pixels
_JITTER = 0.025  # of a box's side: about the detector's error
_WEIGHTS = {"concepts": 0.1, "box": 2.0, "pose": 0.5, "cover": 1.0, "colour": 3.0}


def train_objects(stage: Stage, networks: Networks, album: Album, lights: Tensor) -> dict[str, float]:
    trained, whole = nn.ModuleList([networks.reader, networks.body]), album.whole.nonzero()[:, 0]
    optimizer = torch.optim.AdamW(trained.parameters(), 4e-3, (0.9, 0.98), weight_decay=0.02)

    def step(progress: float) -> dict[str, Tensor]:
        drawn, fronts = whole[torch.randint(len(whole), (2 * _WHOLE + _ANY,))].split([_WHOLE, _WHOLE + _ANY])
        batch = torch.cat([drawn, torch.randint(len(album.scenes), (_ANY,), device=album.device)])
        beliefs, boxes, poses = networks.reader(*_crops(album, batch, fronts))
        things, scenes = album.things.take(drawn), album.scenes[drawn]

        offsets = (torch.rand(_WHOLE, _POINTS, 2, device=album.device) * 2 - 1) * BODY_REACH
        points = (things.centres[:, None] + offsets * things.halves[:, None]).floor() + 0.5
        logits, colours = networks.body(points, things, networks.ground.shaping, lights[scenes])
        shown = album.shows(drawn, points).float()
        errors = (colours - album.colours_at(scenes, points)) * shown[..., None]
        area = shown.mean(1).clamp(min=0.01)
        losses = {
            "concepts": -(beliefs * album.things.concepts[batch]).sum(1).mean(),
            "box": ((boxes[:_WHOLE] - things.boxes).abs() / things.radii[:, None]).mean(),
            "pose": F.smooth_l1_loss(poses[:_WHOLE], things.poses, beta=0.1),
            "cover": F.binary_cross_entropy_with_logits(logits, shown),
            # Absolute errors keep faces flat and edges sharp; squared ones keep the highlights.
            "colour": (errors.abs().mean((1, 2)) / area + (errors.square().mean((1, 2)) / area + 1e-6).sqrt()).mean()
            / 2,
        }
        descend(optimizer, torch.stack([_WEIGHTS[term] * loss for term, loss in losses.items()]).sum())
        return losses

    return fit(stage, trained, [optimizer], step)


@torch.no_grad()
def _crops(album: Album, objects: Tensor, fronts: Tensor) -> tuple[Tensor, Tensor]:
    """The reader's input for these objects, some of them behind their entry of `fronts`."""
    things, front = album.things.take(objects), album.things.take(fronts)
    side, lower, chance, gain, focus = torch.rand(5, len(objects), device=album.device)
    column = things.centres[:, 0] + (2 * side - 1) * (things.halves[:, 0] + front.halves[:, 0])
    bottom = things.boxes[:, 3] + 4 + lower * 1.5 * front.halves[:, 1]
    shift = torch.stack([front.centres[:, 0] - column, front.boxes[:, 3] - bottom], 1).round()[:, None, None]

    cells = lattice(things.boxes, 32)
    visible = album.shows(objects, cells) & ~album.shows(fronts, cells + shift)
    hidden = (chance < _HIDDEN_SHARE) & (visible.float().mean((1, 2)) * 4 * things.halves.prod(1) > _LEAST_VISIBLE)
    half_cell = things.halves / 32
    low = cells.masked_fill(~visible[..., None], torch.inf).amin((1, 2)) - half_cell
    high = cells.masked_fill(~visible[..., None], -torch.inf).amax((1, 2)) + half_cell
    seen = torch.where(hidden[:, None], torch.cat([low, high], 1), things.boxes)
    seen = seen + torch.randn_like(seen) * (_JITTER * (seen[:, 2:] - seen[:, :2]).repeat(1, 2) + 0.2)

    points = crop_points(seen)
    crops = album.blended_at(album.scenes[objects], points)
    there = (points + shift)[hidden]
    covered = album.shows(fronts[hidden], there)[..., None]
    crops[hidden] = torch.where(covered, album.blended_at(album.scenes[fronts[hidden]], there), crops[hidden])
    # Other renderers and other sizes are sharper or softer, and noisier.
    blurred = F.avg_pool2d(crops.permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False).permute(0, 2, 3, 1)
    crops = crops.lerp(blurred, (1.6 * focus - 0.8)[:, None, None, None]) * (0.9 + 0.2 * gain)[:, None, None, None]
    return crops + 0.008 * torch.randn_like(crops[..., :1]), seen
