"""Where a new object goes: on free, visible ground that satisfies the relation, and near its reference."""

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.learning.detector import IMAGE_SIZE, area, shared_area
from cimnli.neurosim.plus.ground import Ground
from cimnli.neurosim.plus.things import Things

_STEP = 3  # pixels between the spots that are tried
_LEAST_CLEARANCE = -0.25  # the data keeps a gap, so objects still don't touch at this
_MOST_HIDDEN = 0.7  # of a box
# Against the log-probabilities of the relation, of room and of the region.
_HIDING_COST, _DISTANCE_COST = 6.0, 0.35


def free_spot(
    ground: Ground, things: Things, concepts: Tensor, reference: int, relation: int, view: Tensor
) -> Tensor | None:
    """The foot [1, 2] for an object of `concepts` [1, concepts] inside the box `view`, or None if there is no room."""
    spots = torch.cartesian_prod(*(torch.arange(0.0, side, _STEP, device=view.device) for side in IMAGE_SIZE))
    boxes = ground.usual_boxes(concepts.expand(len(spots), -1), spots)  # [S, 4]
    feet = ground.feet(things)
    places, taken = ground.places(spots), ground.places(feet)
    related = ground.relation_logits(taken[reference], places)[:, relation]
    clearance = ground.clearance(places[:, None], concepts, taken, things.concepts)  # [S, N]
    region = ground.region_logits(spots)

    shared = shared_area(boxes[:, None], things.boxes)  # [S, N]
    in_front = spots[:, None, 1] > feet[:, 1]
    hides = (shared * in_front / area(things.boxes)).amax(1)
    hidden = (shared * ~in_front).sum(1) / area(boxes) + 1 - shared_area(boxes, view) / area(boxes)

    scores = F.logsigmoid(3 * (related / ground.margin[relation] - 1)) + F.logsigmoid(20 * (clearance - 0.1)).sum(1)
    scores += F.logsigmoid(region) - _HIDING_COST * (hides + hidden)
    scores -= _DISTANCE_COST * (places - taken[reference]).norm(dim=1)
    possible = (related > 0) & (clearance.amin(1) > _LEAST_CLEARANCE) & (hides.maximum(hidden) < _MOST_HIDDEN)
    return spots[scores.masked_fill(~possible, -torch.inf).argmax()][None] if possible.any() else None
