"""Learns the ground: how large objects look, where they touch it, what a relation is and how much room they need."""

from itertools import permutations

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.loop import Stage, descend, fit
from cimnli.learning.regression import ridge
from cimnli.neurosim.plus.ground import Ground
from cimnli.neurosim.plus.instances import Instances, centred
from cimnli.neurosim.plus.training.training_set import TrainingSet
from cimnli.neurosim.training.adversaries import discriminator_loss

_BATCH = 1024
_SHAPING = 0.1  # an attribute bears on the outline if its values' boxes differ by this much, as a logarithm
_CROWDING = 0.1  # how much likelier a pair with room is within a scene than across scenes, as a logarithm
_CLEAR = 0.1  # the share of the data's relations that are less clear than an add aims to be


def train_ground(stage: Stage, ground: Ground, training_set: TrainingSet) -> dict[str, float]:
    instances = training_set.instances
    _fit_sizes(ground, instances.take(training_set.whole))
    pairs, holds = _pairs(training_set)
    whole = training_set.whole[pairs].all(1, keepdim=True).float()  # a partly hidden object's box misplaces it
    optimizer = torch.optim.AdamW(ground.parameters(), 2e-2, (0.9, 0.99), weight_decay=0)

    def step(progress: float) -> dict[str, Tensor]:
        batch = torch.randint(len(pairs), (_BATCH,))
        anchor, other = (instances.take(side) for side in pairs[batch].T)
        feet = ground.feet(anchor), ground.feet(other)
        here, there = map(ground.places, feet)
        related = F.binary_cross_entropy_with_logits(ground.relation_logits(here, there), holds[batch], whole[batch])
        # Two objects of different scenes may collide, and two of one scene never do.
        here, there = here.detach(), there.detach()
        real, clarity = _room(ground, here, anchor.concepts, there, other.concepts)
        shuffled, their_clarity = _room(ground, here, anchor.concepts, there.roll(1, 0), other.concepts.roll(1, 0))
        # The data has no pair on the verge of a relation either, which has nothing to do with room.
        least = clarity.quantile(_CLEAR / 4, dim=0)
        clear, they_are_clear = ((each >= least).all(1) for each in (clarity, their_clarity))
        room = F.softplus(-real) @ clear.float() / clear.sum().clamp(min=1)
        room = room + F.softplus(shuffled) @ they_are_clear.float() / they_are_clear.sum().clamp(min=1)
        anywhere = torch.rand_like(here) * here.new_tensor(IMAGE_SIZE)
        region = discriminator_loss(ground.region_logits(feet[0].detach()), ground.region_logits(anywhere))
        losses = {"relation": related, "room": room, "region": region}
        descend(optimizer, torch.stack(list(losses.values())).sum())
        return losses

    spent = fit(stage, ground, [optimizer], step)
    with torch.no_grad():
        logits = ground.relation_logits(
            *(ground.places(ground.feet(instances.take(side))) for side in pairs[whole[:, 0] > 0].T)
        )
        ground.margin.copy_(logits.abs().quantile(_CLEAR, dim=0).clamp(min=0.1))
    return spent


def _room(ground: Ground, here: Tensor, anchors: Tensor, there: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """For each pair, the logit that it is of one scene, and how clear each of its relations is."""
    clarity = ground.relation_logits(here, there).detach().abs()
    return F.logsigmoid(20 * ground.clearance(here, anchors, there, others)) + _CROWDING, clarity


@torch.no_grad()
def _fit_sizes(ground: Ground, whole: Instances) -> None:
    rows, heights = whole.centres[:, 1], centred(whole.centres)[:, 1:]
    effects = ridge(F.pad(torch.cat([whole.concepts, heights], 1), (0, 1), value=1), whole.halves.log())
    for span in ground.domain.spans.values():
        ground.shaping[span] = (effects[span].amax(0) - effects[span].amin(0)).max() > _SHAPING
    # A width grows in proportion to the distance below the horizon.
    widths = whole.halves[:, :1] / (whole.concepts @ effects[:-2, :1]).exp()
    slope, middle = ridge(F.pad(heights, (0, 1), value=1), widths)[:, 0]
    ground.slope.copy_((slope / middle).clamp(0, 0.9))
    ground.extents.copy_(
        ridge(ground.traits(whole.concepts, rows), (whole.halves / ground.perspective(rows)[:, None]).log())
    )
    # The lift starts at most of half a box's height; the relations then correct it for each kind of object.
    lifts = (0.7 * whole.halves[:, 1:] / ground.perspective(rows)[:, None]).log()
    start = ridge(F.pad(whole.concepts * ground.shaping, (0, 1), value=1), lifts)
    ground.lift.weight.copy_(start[:-1].T)
    ground.lift.bias.copy_(start[-1])


def _pairs(training_set: TrainingSet) -> tuple[Tensor, Tensor]:
    """Objects of one scene [P, 2], and the relations that the second is believed to have to the first."""
    pairs, holds = [], []
    for members, facts in zip(training_set.members, training_set.facts, strict=True):
        for (i, anchor), (j, other) in permutations(enumerate(members.tolist()), 2):
            pairs.append((anchor, other))
            holds.append([j in facts.relationships[relation][i] for relation in training_set.domain.relations])
    return torch.tensor(pairs, device=training_set.device), torch.tensor(holds, device=training_set.device).float()
