"""The ground under the objects, learned from boxes and believed relations. It knows nothing of the true camera."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.datasets.domain import Domain
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.neurosim.plus.instances import Instances, boxes_around, centred

_UNIT = 32  # pixels, in the middle of the frame, to one step on the ground
_MIDDLE = IMAGE_SIZE[1] / 2


class Ground(nn.Module):
    shaping: Tensor
    slope: Tensor
    extents: Tensor
    margin: Tensor

    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain
        concepts = len(domain.concepts)
        relations = len(domain.relations)
        self.register_buffer("shaping", torch.zeros(concepts))  # 1 for the concepts that bear on an outline
        self.register_buffer("slope", torch.zeros(()))  # of the perspective
        self.register_buffer("extents", torch.zeros(2 * concepts + 1, 2))  # a regression on `traits`
        self.register_buffer("margin", torch.zeros(relations))  # from this logit on, as clear as in the data
        self.lift = nn.Linear(concepts, 1)  # from a box's centre down to the ground
        self.relation = nn.Linear(2, relations, bias=False)
        self.radius = nn.Linear(concepts, 1)  # of the room that an object takes
        self.foreshortening = nn.Parameter(torch.zeros(()))
        self.region = nn.Sequential(nn.Linear(2, 32), nn.GELU(), nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 1))

    def perspective(self, rows: Tensor) -> Tensor:
        """How large objects look at these rows, against the middle one."""
        return (1 + self.slope * (rows / _MIDDLE - 1)).clamp(min=0.1)

    def traits(self, concepts: Tensor, rows: Tensor) -> Tensor:
        shaping = concepts * self.shaping
        return F.pad(torch.cat([shaping, shaping * (rows / _MIDDLE - 1)[:, None]], 1), (0, 1), value=1)

    def usual_halves(self, concepts: Tensor, rows: Tensor) -> Tensor:
        """[N, 2]: half the width and height of such objects, centred at these rows."""
        return (self.traits(concepts, rows) @ self.extents).exp() * self.perspective(rows)[:, None]

    def feet(self, instances: Instances) -> Tensor:
        """[N, 2]: the point beneath each object, in pixels."""
        columns, rows = instances.centres.T
        return torch.stack([columns, rows + self._lift(instances.concepts) * self.perspective(rows)], 1)

    def usual_boxes(self, concepts: Tensor, feet: Tensor) -> Tensor:
        """[N, 4]: of such objects standing at `feet`."""
        lift = self._lift(concepts)
        rows = (feet[:, 1] - lift * (1 - self.slope)) / (1 + lift * self.slope / _MIDDLE)  # `feet`, solved for it
        return boxes_around(torch.stack([feet[:, 0], rows], 1), self.usual_halves(concepts, rows))

    def places(self, feet: Tensor) -> Tensor:
        """[N, 2] without perspective, so that a relation is a direction."""
        return (feet - feet.new_tensor(IMAGE_SIZE) / 2) / self.perspective(feet[:, 1:]) / _UNIT

    def relation_logits(self, anchors: Tensor, others: Tensor) -> Tensor:
        """[..., relations] from places [..., 2]."""
        return 10 * self.relation(others - anchors)

    def clearance(self, places: Tensor, concepts: Tensor, others: Tensor, their_concepts: Tensor) -> Tensor:
        """[...]: the distance between two objects against the least that the data allows, as a logarithm."""
        across, along = (others - places).unbind(-1)
        distance = (across.square() + (along * self.foreshortening.exp()).square() + 1e-4).sqrt()
        needed = self.radius(concepts * self.shaping).exp() + self.radius(their_concepts * self.shaping).exp()
        return (distance / needed[..., 0]).log()

    def region_logits(self, feet: Tensor) -> Tensor:
        """[N]: that objects stand there at all."""
        return 3 * self.region(3 * centred(feet))[:, 0]

    def _lift(self, concepts: Tensor) -> Tensor:
        return self.lift(concepts * self.shaping)[:, 0].exp()
