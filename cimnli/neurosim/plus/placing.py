"""Where a new object goes: on free, visible ground that meets its constraints, and near their anchors."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.learning.detector import IMAGE_SIZE, area, intersection_area
from cimnli.neurosim.plus.ground import Ground
from cimnli.neurosim.plus.instances import Instances

_STEP = 3  # pixels between the spots that are tried
_LEAST_CLEARANCE = -0.25  # the data keeps a gap, so objects still don't touch at this
_MOST_HIDDEN = 0.7  # of a box
_EASY_CLEARANCE = 0.1  # from which more room makes a spot hardly better
_RELATION_SHARPNESS, _CLEARANCE_SHARPNESS = 3, 20  # from a margin to a logit
# Against the log-probabilities of the relation, of room and of the region.
_HIDING_COST, _DISTANCE_COST = 6.0, 0.35


def free_spot(
    ground: Ground, instances: Instances, concepts: Tensor, constraints: Sequence[tuple[int, int]], view: Tensor
) -> Tensor | None:
    """The foot [1, 2] for an object of `concepts` [1, concepts] inside the box `view`, or None if there is no room.

    Each constraint is a relation's index, and that of its anchor among `instances`.
    """
    spots = torch.cartesian_prod(*(torch.arange(0.0, side, _STEP, device=view.device) for side in IMAGE_SIZE))
    boxes = ground.usual_boxes(concepts.expand(len(spots), -1), spots)  # [S, 4]
    feet = ground.feet(instances)
    places, taken = ground.places(spots), ground.places(feet)
    relations, anchors = map(list, zip(*constraints, strict=True))
    related = torch.stack([ground.relation_logits(taken[anchor], places)[:, k] for k, anchor in constraints], 1)
    clearance = ground.clearance(places[:, None], concepts, taken, instances.concepts)  # [S, N]
    region = ground.region_logits(spots)

    shared = intersection_area(boxes[:, None], instances.boxes)  # [S, N]
    in_front = spots[:, None, 1] > feet[:, 1]
    hides = (shared * in_front / area(instances.boxes)).amax(1)
    hidden = (shared * ~in_front).sum(1) / area(boxes) + 1 - intersection_area(boxes, view) / area(boxes)

    scores = F.logsigmoid(_RELATION_SHARPNESS * (related / ground.margin[relations] - 1)).sum(1)
    scores += F.logsigmoid(_CLEARANCE_SHARPNESS * (clearance - _EASY_CLEARANCE)).sum(1)
    scores += F.logsigmoid(region) - _HIDING_COST * (hides + hidden)
    scores -= _DISTANCE_COST * (places[:, None] - taken[anchors]).norm(dim=2).mean(1)
    possible = (related > 0).all(1) & (clearance.amin(1) > _LEAST_CLEARANCE) & (hides.maximum(hidden) < _MOST_HIDDEN)
    return spots[scores.masked_fill(~possible, -torch.inf).argmax()][None] if possible.any() else None
