"""Finds each object's pose without labels, as the main ways in which the masks of its kind differ."""

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.learning.regression import ridge
from cimnli.neurosim.plus.instances import POSE_DIM, centred
from cimnli.neurosim.plus.reader import lattice
from cimnli.neurosim.plus.training.training_set import TrainingSet

_CHUNK = 1000


def mask_poses(training_set: TrainingSet, shaping: Tensor) -> Tensor:
    """[M, POSE_DIM], and 0 for a partly hidden object. Left to an autoencoder, cubes come out as one blurred cube."""
    poses = torch.zeros_like(training_set.instances.poses)
    nouns = training_set.domain.spans[training_set.domain.noun_attribute]
    for kind in training_set.instances.concepts[:, nouns].T:
        objects = (training_set.whole & kind.bool()).nonzero()[:, 0]
        if len(objects):
            outlines = torch.cat([_outlines(training_set, part) for part in objects.split(_CHUNK)])
            instances = training_set.instances.take(objects)
            place = F.pad(2 * centred(instances.centres), (0, 1), value=1)
            known = torch.cat([instances.concepts * shaping, (place[:, None] * place[..., None]).flatten(1)], 1)
            outlines = outlines - known @ ridge(known, outlines)
            poses[objects] = outlines @ torch.linalg.eigh(outlines.T @ outlines)[1][:, -POSE_DIM:]
    # One scale for all kinds, so that a sphere's pose, which is only noise, stays near 0.
    return poses / poses[training_set.whole].std(0).max().clamp(min=1e-3) / 2


def _outlines(training_set: TrainingSet, objects: Tensor) -> Tensor:
    """[N, 64]: how much of each cell of its box an object covers."""
    return F.avg_pool2d(
        training_set.shows(objects, lattice(training_set.instances.boxes[objects], 64)).float(), 8
    ).flatten(1)
