"""`r1` and `r3`: does the output find its target among all the split's images?"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL.Image import Image

from cimnli.eval.features import Features, dataset_features, encode_batches
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.learning.backbones import frozen_backbone, imagenet_normalised, to_tensor

TIE = 1e-5  # cosines this close are a tie, whatever order their sums were taken in
QUERY_BLOCK, _GALLERY_BLOCK = 1024, 1024


class StageTwoMap:
    """ResNet-18's second stage, pooled by 2 and flattened. Globally pooled features confuse blur with a wrong edit."""

    name = "resnet18-stage2"

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.network = frozen_backbone("resnet18.a1_in1k", device, features_only=True, out_indices=(2,))

    def __call__(self, images: Sequence[Image]) -> Features:
        """[B, 38400] in half precision."""
        [features] = self.network(imagenet_normalised(to_tensor(images, (320, 240), self.device)))
        return F.avg_pool2d(features, 2).flatten(1).half().cpu().numpy()


def _score(context: Context) -> Scores:
    context.split.require_images(targets=True)
    encoder = StageTwoMap(context.device)
    gallery = dataset_features(encoder, context.split, context.split.scene_ids)
    targets = context.in_gallery(context.targets)
    found = list[int]()
    block = []
    for batch in encode_batches(encoder, context.frames.image, context.keys, "predictions"):
        block.append(batch)
        end = len(found) + sum(map(len, block))
        if end - len(found) >= QUERY_BLOCK or end == len(targets):
            found += ranks(np.concatenate(block), gallery, targets[len(found) : end]).tolist()
            block = []
    settings = {
        "encoder": encoder.name,
        "gallery": "every source and target of the split",
        "gallery_size": len(gallery),
        "ties": f"cosines within {TIE:g} tie, and ties count against the model",
    }
    return Scores({f"r{k}": 100.0 * ((np.array(found) <= k) & ~context.failed) for k in (1, 3)}, settings=settings)


def ranks(queries: Features, gallery: Features, targets: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each target's rank by cosine, from 1. Ties count against it. The gallery is read a block at a time."""

    def unit(rows: Features) -> torch.Tensor:
        return F.normalize(torch.from_numpy(np.array(rows)).float(), dim=1)

    directions = unit(queries)
    blocks = (gallery[start : start + _GALLERY_BLOCK] for start in range(0, len(gallery), _GALLERY_BLOCK))
    cosines = torch.cat([directions @ unit(block).T for block in blocks], 1)
    return (~(cosines < cosines.gather(1, torch.from_numpy(targets)[:, None]) - TIE)).sum(1).numpy()


RECALL = Metric(("r1", "r3"), 2, _score)
