"""`cimnli train artifact-detector`: random damage on true renders, with the damaged cells as labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor

from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.judge import inspector
from cimnli.judge.artifacts import NAME, ArtifactNetwork, pooled
from cimnli.judge.training.damage import damaged
from cimnli.judge.training.harmless import degraded, restyled
from cimnli.judge.training.pictures import Family, gather_families
from cimnli.judge.training.windows import Array, Mask, Picture, Rng, Window, cut_window, occluded
from cimnli.judge.views import CLEVR_VIEW, CLOSE_VIEW, first_weights, view_of
from cimnli.learning.detector import STRIDE
from cimnli.learning.device import choose_device, mixed_precision
from cimnli.learning.loop import descend, fit
from cimnli.learning.prefetching import batches
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import borrow_weights, load_tensors, save_weights
from cimnli.learning.workspace import plan_stages, workspace

T = TypeVar("T")

STEPS = {CLEVR_VIEW: 16000, CLOSE_VIEW: 48000}
_BATCH = 32
_DAMAGED_SHARE = 0.55
_OCCLUDED_SHARE = 0.2
_AUTOENCODED_SHARE, _RELIT_SHARE = 0.06, 0.2
SOUND, DAMAGED, UNSURE = 0, 1, -1  # a cell's label
# A cell's mean difference, in levels of 255, from which damage can be seen. The floor is smooth, and hides less.
_VISIBLE_ON_FLOOR, _VISIBLE_ON_OBJECTS = 3.5, 6
_DEEPEST_TEXTURE = 4  # by which grass hides more
_FEWEST_CELLS = 4


def train(request: TrainingRequest) -> Path:
    """Renders the pictures that the dataset lacks, trains, and returns the weights file."""
    if (request.train_size, request.weights, request.config) != (None, None, None) or request.options:
        raise CimnliError("The artifact detector has one recipe. Drop --train-size, --weights, --config and --option.")
    view = view_of(Split(request.data, "train"))
    splits = [Split(request.data, name) for name in view.training_splits]
    domain = splits[0].domain
    device = choose_device(request.device)
    stage = plan_stages(request.out, {NAME: (STEPS[view], 1.0)}, request.minutes, request.seed)[NAME]
    origin = {"seed": splits[0].manifest.seed, **{split.name: split.fingerprint for split in splits}}
    card: dict[str, Any] = {"model": NAME + view.suffix, "domain": domain.name, "data": origin}
    card |= {"seed": request.seed, "minutes": request.minutes, "steps": stage.steps}

    stage.reseed("weights")
    network = _from_inspector()
    if view.weights(NAME, domain) != first_weights(NAME):
        card["started_from"] = borrow_weights(first_weights(NAME), network)

    with workspace(request.out, card):
        families = gather_families(splits, request.out / "redrawn", device)
        prefetched = batches(stage, lambda: training_batch(families, int(torch.randint(2**31, ()))), device)
        network.to(device).to(memory_format=torch.channels_last)
        optimizer = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.05)

        def step(progress: float) -> dict[str, Tensor]:
            sources, masks, outputs, labels = (part.to(device) for part in next(prefetched))
            with mixed_precision(device):
                logits = network(sources.permute(0, 3, 1, 2) / 255, masks, outputs.permute(0, 3, 1, 2) / 255)
            losses = _losses(logits.float(), labels)
            descend(optimizer, losses["cells"] + losses["sound"] + losses["damaged"])
            return losses

        spent = fit(stage, network, [optimizer], step)
        save_weights(path := view.weights(NAME, domain, request.out), network, card | spent | {"device": device.type})
    return path


def training_batch(families: Sequence[Family], seed: int) -> list[NDArray[Any]]:
    rng = np.random.default_rng(seed)
    examples = [training_example(families, rng) for _ in range(_BATCH)]
    return [np.stack(part) for part in zip(*examples, strict=True)]


def training_example(families: Sequence[Family], rng: Rng) -> tuple[NDArray[Any], ...]:
    """A window of a source [HEIGHT, WIDTH, 3], of its mask and of an output, and each cell's label."""

    def any_window() -> Window:
        return cut_window(*_pair(families, rng), rng)

    sound = restyled(any_window(), rng)
    if rng.random() < _OCCLUDED_SHARE:
        sound = occluded(sound, any_window(), rng)
    window = damaged(sound, rng) if rng.random() < _DAMAGED_SHARE else sound
    final, shown = degraded(window, rng)
    return final.before, final.old_labels, final.after.astype(np.float32), _labels(sound, window, shown)


def _pair(families: Sequence[Family], rng: Rng) -> tuple[Picture, Picture]:
    """Mostly one edit apart, in either direction."""

    def any_of(options: Sequence[T]) -> T:
        return options[rng.integers(len(options))]

    if rng.random() < _AUTOENCODED_SHARE:
        family = any_of([family for family in families if family.autoencoded])
        return any_of(family.rendered), any_of(family.autoencoded)
    relit = rng.random() < _RELIT_SHARE
    family = any_of([family for family in families if family.relit] if relit else families)
    source = any_of(family.rendered) if rng.random() < 0.2 else family.rendered[0]
    other = any_of(family.relit if relit else family.rendered)
    return (other, source) if rng.random() < 0.4 else (source, other)


def _labels(sound: Window, window: Window, shown: Mask) -> NDArray[np.int8]:
    """Cells beside damage are unsure, and so are those where it is too faint to see."""

    def by_cell(values: Array | Mask) -> Array:
        return np.asarray(Image.fromarray(values.astype(np.float32)).reduce(STRIDE))

    def distance(a: Array, b: Array) -> Array:
        return np.maximum.reduce([*np.abs(a - b).transpose(2, 0, 1)])  # as max(2), but several times as quick

    difference = by_cell(distance(window.after, sound.after))
    judged = by_cell(shown) == 1
    on_floor = _VISIBLE_ON_FLOOR + by_cell(distance(sound.after, sound.bare_floor)).clip(max=_DEEPEST_TEXTURE)
    visible = judged & (difference > np.where(by_cell(sound.labels > 0) > 0, _VISIBLE_ON_OBJECTS, on_floor))
    if sound.added.any():  # where the source merely shows through, an added object only lacks its shadow
        visible &= by_cell(sound.added | (distance(window.after, sound.before) > _VISIBLE_ON_OBJECTS)) > 0
    labels = np.where(ndimage.maximum_filter(difference > 1, 5) | ~judged, UNSURE, SOUND).astype(np.int8)
    labels[visible & (visible.sum() >= _FEWEST_CELLS)] = DAMAGED
    return labels


def _losses(logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Both are [B, h, w]. A verdict turns on a picture's worst cell, so each window's worst has a loss of its own."""
    sound, broken = labels == SOUND, labels == DAMAGED
    missed = (F.softplus(-logits) * broken).sum((1, 2)) / broken.sum((1, 2)).clamp(min=1)
    cells = missed.mean() + 5 * (F.softplus(logits) * sound).mean()
    worst_sound, worst_broken = (pooled(logits).masked_fill(~part, -30).amax((1, 2)) for part in (sound, broken))
    return {
        "cells": cells,
        "sound": F.softplus(worst_sound).mean(),
        "damaged": (F.softplus(-worst_broken) * broken.any((1, 2))).mean(),
    }


def _from_inspector() -> ArtifactNetwork:
    """It starts from the inspector's layers, which already know what objects look like."""
    network = ArtifactNetwork()
    borrow_weights(path := first_weights(inspector.NAME), network)
    first = "fine.0.0.weight"  # [24, 16, 3, 3] here; the inspector's first three inputs are the output's colours too
    network.state_dict()[first][:, :3] = load_tensors(path)[0][first][:, :3]
    return network
