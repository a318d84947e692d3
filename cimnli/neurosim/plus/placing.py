"""Where a new or moved object goes: on free, visible ground that meets its constraints, and near their anchors."""

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.datasets.outcome import NEAR, PARTS, Constraint, Placed
from cimnli.learning.detector import IMAGE_SIZE, area, intersection_area
from cimnli.neurosim.plus.ground import Ground
from cimnli.neurosim.plus.instances import Instances

_STEP = 3  # pixels between the spots that are tried
_LEAST_CLEARANCE = -0.25  # the data keeps a gap, so objects still don't touch at this
_MOST_HIDDEN = 0.7  # of a box
_EASY_CLEARANCE = 0.1  # from which more room makes a spot hardly better
_RELATION_SHARPNESS, _CLEARANCE_SHARPNESS = 3, 20  # from a margin to a logit
# Against the log-probabilities of the relation, of room and of the region.
_HIDING_COST, _DISTANCE_COST, _PART_COST = 6.0, 0.35, 20.0
_LANE, _CLEAR_IN_LANE = 0.22, 0.1  # to each side of the line between two objects, in its lengths
_NEAR = 2.0  # times the room that two objects need
_FAR_ENOUGH = 0.8  # of the room that it needs: how far an object must move to have moved


def free_spot(
    ground: Ground, seen: Instances, standing: Instances, concepts: Tensor, placed: Placed, view: Tensor
) -> Tensor | None:
    """The foot [1, 2] for an object of `concepts` [1, concepts] inside the box `view`, or None if there is no room.

    The constraints' anchors are among `seen`, and `standing` are the objects that it must keep clear of.
    """
    spots = torch.cartesian_prod(*(torch.arange(0.0, side, _STEP, device=view.device) for side in IMAGE_SIZE))
    boxes = ground.usual_boxes(concepts.expand(len(spots), -1), spots)  # [S, 4]
    feet = ground.feet(standing)
    places = ground.places(spots)
    clearance = ground.clearance(places[:, None], concepts, ground.places(feet), standing.concepts)  # [S, N]

    shared = intersection_area(boxes[:, None], standing.boxes)  # [S, N]
    in_front = spots[:, None, 1] > feet[:, 1]
    hides = F.pad(shared * in_front / area(standing.boxes), (0, 1)).amax(1)
    hidden = (shared * ~in_front).sum(1) / area(boxes) + 1 - intersection_area(boxes, view) / area(boxes)

    scores = F.logsigmoid(_CLEARANCE_SHARPNESS * (clearance - _EASY_CLEARANCE)).sum(1)
    scores += F.logsigmoid(ground.region_logits(spots)) - _HIDING_COST * (hides + hidden)
    possible = (clearance > _LEAST_CLEARANCE).all(1) & (hides.maximum(hidden) < _MOST_HIDDEN)
    anchors = ground.places(ground.feet(seen))
    for constraint in placed.constraints:
        margin = _margin(ground, constraint, places, concepts, anchors, seen.concepts)
        scores += F.logsigmoid(_RELATION_SHARPNESS * (margin - 1))
        scores -= _DISTANCE_COST * (places - anchors[constraint.anchor]).norm(dim=1) / len(placed.constraints)
        possible &= margin > 0
    if placed.origin is not None:
        possible &= ground.clearance(places, concepts, anchors[placed.origin], concepts).exp() > _FAR_ENOUGH
    if placed.part:
        shares = ((boxes[:, :2] + boxes[:, 2:]) / 2 - view[:2]) / (view[2:] - view[:2])  # [S, 2]
        for axis, aim in enumerate(PARTS[placed.part]):
            if aim is not None:
                scores -= _PART_COST * (shares[:, axis] - (0.2 + 0.6 * aim)).abs()
                possible &= (shares[:, axis] - aim).abs() < 0.45
    return spots[scores.masked_fill(~possible, -torch.inf).argmax()][None] if possible.any() else None


def _margin(
    ground: Ground, constraint: Constraint, places: Tensor, concepts: Tensor, anchors: Tensor, theirs: Tensor
) -> Tensor:
    """[S]: above 0 where the constraint is met, and from 1 on as clearly as in the data."""
    anchor = anchors[constraint.anchor]
    if constraint.relation == NEAR:
        return 2 * (_NEAR - ground.clearance(places, concepts, anchor, theirs[constraint.anchor]).exp())
    if constraint.second_anchor is None:
        relation = list(ground.domain.relations).index(constraint.relation)
        return ground.relation_logits(anchor, places)[:, relation] / ground.margin[relation]
    evened = torch.stack([torch.ones_like(ground.foreshortening), ground.foreshortening.exp()])
    line = (anchors[constraint.second_anchor] - anchor) * evened
    offsets = (places - anchor) * evened / line.square().sum()
    along = offsets @ line
    aside = (offsets[:, 0] * line[1] - offsets[:, 1] * line[0]).abs()
    return torch.stack([along, 1 - along, _LANE - aside]).amin(0) / _CLEAR_IN_LANE
