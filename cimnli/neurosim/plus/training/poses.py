"""Finds each object's pose without labels, as the main ways in which the masks of its kind differ."""

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.datasets.vocabulary import NOUN_ATTRIBUTE, SPANS
from cimnli.learning.regression import ridge
from cimnli.neurosim.plus.reader import lattice
from cimnli.neurosim.plus.things import POSE_DIM, centred
from cimnli.neurosim.plus.training.album import Album

_CHUNK = 1000


def mask_poses(album: Album, shaping: Tensor) -> Tensor:
    """[M, POSE_DIM], and 0 for a partly hidden object. Left to an autoencoder, cubes come out as one blurred cube."""
    poses = torch.zeros_like(album.things.poses)
    for kind in album.things.concepts[:, SPANS[NOUN_ATTRIBUTE]].T:
        objects = (album.whole & kind.bool()).nonzero()[:, 0]
        if len(objects):
            outlines = torch.cat([_outlines(album, part) for part in objects.split(_CHUNK)])
            things = album.things.take(objects)
            place = F.pad(2 * centred(things.centres), (0, 1), value=1)
            known = torch.cat([things.concepts * shaping, (place[:, None] * place[..., None]).flatten(1)], 1)
            outlines = outlines - known @ ridge(known, outlines)
            poses[objects] = outlines @ torch.linalg.eigh(outlines.T @ outlines)[1][:, -POSE_DIM:]
    # One scale for all kinds, so that a sphere's pose, which is only noise, stays near 0.
    return poses / poses[album.whole].std(0).max().clamp(min=1e-3) / 2


def _outlines(album: Album, objects: Tensor) -> Tensor:
    """[N, 64]: how much of each cell of its box an object covers."""
    return F.avg_pool2d(album.shows(objects, lattice(album.things.boxes[objects], 64)).float(), 8).flatten(1)
