"""`fid` and `fd_dino`: the Fréchet distance between the predictions and the same examples' targets."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from PIL.Image import Image

from cimnli.errors import CimnliError
from cimnli.eval.features import Encoder, Features, dataset_features, encode
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.eval.metrics.inception import Inception, official_weights
from cimnli.learning.backbones import frozen_backbone, imagenet_normalised, to_tensor


def frechet_distance(a: Features, b: Features) -> float:
    """Between the Gaussians fitted to two samples [N, D].

    With Σ = RᵀR, the trace of √(Σa Σb) is the sum of the singular values of Ra Rbᵀ. That needs no matrix
    square root, so it stays real and finite when there are fewer images than dimensions.
    """
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    ra, rb = (np.asarray(np.linalg.qr((x - x.mean(0)) / np.sqrt(len(x) - 1), mode="r")) for x in (a, b))
    shared = np.linalg.svd(ra @ rb.T, compute_uv=False).sum()
    return max(0.0, float(((a.mean(0) - b.mean(0)) ** 2).sum() + (ra**2).sum() + (rb**2).sum() - 2 * shared))


class Dino:
    name = "dinov2-vits14"

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.network = frozen_backbone("vit_small_patch14_dinov2.lvd142m", device, img_size=224, num_classes=0)

    def __call__(self, images: Sequence[Image]) -> Features:
        """The class token [B, 384] of the whole image, squashed to a square."""
        return self.network(imagenet_normalised(to_tensor(images, (224, 224), self.device))).cpu().numpy()


def _score(context: Context, metric: str, load: Callable[[], Encoder]) -> Scores:
    context.split.require_images(targets=True)
    count = len(context.examples)
    if count < 2:
        raise CimnliError("a Fréchet distance needs at least 2 examples")
    encoder = load()
    real = dataset_features(encoder, context.split, context.targets)
    distance = frechet_distance(encode(encoder, context.frames.image, context.keys), real)
    note = f"{encoder.name} on {count} images; comparable only at the same count"
    return Scores(overall={metric: distance}, notes={metric: note}, settings={"encoder": encoder.name})


def _fid(context: Context) -> Scores:
    return _score(context, "fid", lambda: Inception(official_weights(context.inception_weights), context.device))


def _fd_dino(context: Context) -> Scores:
    return _score(context, "fd_dino", lambda: Dino(context.device))


FID = Metric(("fid",), 2, _fid)
FD_DINO = Metric(("fd_dino",), 2, _fd_dino)
