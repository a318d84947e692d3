"""Learns to read an object from a partly hidden crop, and to draw all of it again."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.loop import Stage, descend, fit
from cimnli.neurosim.plus.fields import BODY_REACH
from cimnli.neurosim.plus.networks import Networks
from cimnli.neurosim.plus.reader import Reader, crop_points, lattice
from cimnli.neurosim.plus.training.training_set import TrainingSet

_WHOLE, _ANY = 40, 16  # objects in a batch: those with a known whole box, then any
_POINTS = 384  # of each whole object
_HIDDEN_SHARE = 0.4  # of crops, which get another scene's object pasted in front
_LEAST_VISIBLE = 150  # pixels
_JITTER = 0.025  # of a box's side: about the detector's error
_WEIGHTS = {"concepts": 0.1, "box": 2.0, "pose": 0.5, "cover": 1.0, "colour": 3.0}
_READER_WEIGHTS = _WEIGHTS | {"concepts": 0.5}
_CUT_SHARE, _DEEPEST_CUT = 0.35, 0.65  # of crops, and of an object
_CUT_SIDES = (3, 1, 3, 1)  # how often by the left, top, right and bottom edge
_CUT_NOUNS = 40  # further objects in a batch, all cut, of which only the noun is asked


def train_objects(stage: Stage, networks: Networks, training_set: TrainingSet, lights: Tensor) -> dict[str, float]:
    trained = nn.ModuleList([networks.reader, networks.body])
    whole = training_set.whole.nonzero()[:, 0]
    optimizer = torch.optim.AdamW(trained.parameters(), 4e-3, (0.9, 0.98), weight_decay=0.02)

    def step(progress: float) -> dict[str, Tensor]:
        drawn, losses = _reading_losses(networks.reader, training_set, whole)
        instances = training_set.instances.take(drawn)
        scenes = training_set.scenes[drawn]

        offsets = (torch.rand(_WHOLE, _POINTS, 2, device=training_set.device) * 2 - 1) * BODY_REACH
        points = (instances.centres[:, None] + offsets * instances.halves[:, None]).floor() + 0.5
        logits, colours = networks.body(points, instances, networks.ground.shaping, lights[scenes])
        shown = training_set.shows(drawn, points).float()
        errors = (colours - training_set.colours_at(scenes, points)) * shown[..., None]
        area = shown.mean(1).clamp(min=0.01)
        losses |= {
            "cover": F.binary_cross_entropy_with_logits(logits, shown),
            # Absolute errors keep faces flat and edges sharp; squared ones keep the highlights.
            "colour": (errors.abs().mean((1, 2)) / area + (errors.square().mean((1, 2)) / area + 1e-6).sqrt()).mean()
            / 2,
        }
        descend(optimizer, torch.stack([_WEIGHTS[term] * loss for term, loss in losses.items()]).sum())
        return losses

    return fit(stage, trained, [optimizer], step)


def train_reader(stage: Stage, reader: Reader, training_set: TrainingSet) -> dict[str, float]:
    """A trained reader learns on, with some objects cut by the frame."""
    whole = training_set.whole.nonzero()[:, 0]
    optimizer = torch.optim.AdamW(reader.parameters(), 1e-3, (0.9, 0.98), weight_decay=0.02)

    def step(progress: float) -> dict[str, Tensor]:
        _, losses = _reading_losses(reader, training_set, whole, _CUT_SHARE)
        descend(optimizer, torch.stack([_READER_WEIGHTS[term] * loss for term, loss in losses.items()]).sum())
        return losses

    return fit(stage, reader, [optimizer], step)


def _reading_losses(
    reader: Reader, training_set: TrainingSet, whole: Tensor, cut_share: float = 0
) -> tuple[Tensor, dict[str, Tensor]]:
    """On a random batch. Also returns those of its objects whose whole box is known."""
    drawn, fronts = whole[torch.randint(len(whole), (2 * _WHOLE + _ANY,))].split([_WHOLE, _WHOLE + _ANY])
    batch = torch.cat([drawn, torch.randint(len(training_set.scenes), (_ANY,), device=training_set.device)])
    crops, seen, moves = _crops(training_set, batch, fronts, cut_share)
    seen = seen + moves
    concepts = training_set.instances.concepts[batch]
    if cut_share:
        usual = (crops, seen, concepts)
        crops, seen, concepts = map(torch.cat, zip(usual, _cut_nouns(training_set, whole), strict=True))
    beliefs, boxes, poses = reader(crops, seen)
    instances = training_set.instances.take(drawn)
    return drawn, {
        "concepts": -(beliefs * concepts).sum() / len(batch),
        "box": ((boxes[:_WHOLE] - moves[:_WHOLE] - instances.boxes).abs() / instances.radii[:, None]).mean(),
        "pose": F.smooth_l1_loss(poses[:_WHOLE], instances.poses, beta=0.1),
    }


def _cut_nouns(training_set: TrainingSet, whole: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Crops, boxes and nouns of cut objects, mirrored and in other colours: too few would be learned by heart."""
    objects, fronts = whole[torch.randint(len(whole), (2, _CUT_NOUNS))]
    crops, seen, moves = _crops(training_set, objects, fronts, 1)
    seen = seen + moves
    # A box of another size and height, or the reader would guess the noun from those and not look.
    zoom, lift = (2 * torch.rand(2, _CUT_NOUNS, 1, device=seen.device) - 1).unbind()
    pivot = torch.where(seen[:, 2:] > seen.new_tensor(IMAGE_SIZE) - 1, seen[:, 2:], seen[:, :2]).repeat(1, 2)
    seen = pivot + (seen - pivot) * (1 + 0.25 * zoom) + 20 * lift * seen.new_tensor([0, 1, 0, 1])
    half = _CUT_NOUNS // 2
    crops[:half] = crops[:half].flip(2)
    seen[:half, 0::2] = IMAGE_SIZE[0] - seen[:half, 0::2].flip(1)
    mixing = (4 * torch.randn(_CUT_NOUNS, 1, 3, 3, device=crops.device)).softmax(2)  # gray stays gray
    nouns = torch.zeros_like(training_set.instances.concepts[objects])
    span = training_set.domain.spans[training_set.domain.noun_attribute]
    nouns[:, span] = training_set.instances.concepts[objects, span]
    return crops @ mixing, seen, nouns


def _frames_through(seen: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """For each box [N, 4] a frame, which cuts it in that share of cases. Also the move [N, 4] that puts a cut at the
    left or the right onto the true frame's edge. Moving it up or down would belie its size."""
    frames = seen.new_tensor([0, 0, *IMAGE_SIZE]).repeat(len(seen), 1)
    if not share:
        return frames, torch.zeros_like(seen)
    chance, depth = torch.rand(2, len(seen), 1, device=seen.device)
    sides = torch.multinomial(seen.new_tensor(_CUT_SIDES), len(seen), replacement=True)
    edges = F.one_hot(sides, 4).bool() & (chance < share)
    inward = seen.lerp(seen.roll(2, 1), _DEEPEST_CUT * depth)
    moves = ((frames - inward) * edges)[:, 0::2].sum(1, keepdim=True) * seen.new_tensor([1, 0, 1, 0])
    return torch.where(edges, inward, frames), moves


@torch.no_grad()
def _crops(training_set: TrainingSet, objects: Tensor, fronts: Tensor, cut_share: float) -> tuple[Tensor, ...]:
    """The reader's input for these objects, some of them behind their entry of `fronts`, and the boxes' moves."""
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

    frames, moves = _frames_through(seen, cut_share)
    points = crop_points(seen)
    if cut_share:  # beyond a frame, the reader gets its edge pixels
        seen = seen.clamp(frames[:, :2].repeat(1, 2), frames[:, 2:].repeat(1, 2))
        points = crop_points(seen).clamp(frames[:, None, None, :2] + 0.5, frames[:, None, None, 2:] - 0.5)
    crops = training_set.blended_at(training_set.scenes[objects], points)
    there = (points + shift)[hidden]
    covered = training_set.shows(fronts[hidden], there)[..., None]
    crops[hidden] = torch.where(
        covered, training_set.blended_at(training_set.scenes[fronts[hidden]], there), crops[hidden]
    )
    # Other renderers and other sizes are sharper or softer, and noisier.
    blurred = F.avg_pool2d(crops.permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False).permute(0, 2, 3, 1)
    crops = crops.lerp(blurred, (1.6 * focus - 0.8)[:, None, None, None]) * (0.9 + 0.2 * gain)[:, None, None, None]
    return crops + 0.008 * torch.randn_like(crops[..., :1]), seen, moves
