"""The examples' objects as padded tensors, with their frozen features cached on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm.auto import tqdm

from cimnli.datasets.storage.split import Split
from cimnli.datasets.weak import WeakExample
from cimnli.jobs.caches import cache_folder, ensure_cached
from cimnli.learning.weights import load_tensors, save_tensors
from cimnli.neurosim.visual import CropFeatures, VisualNetwork

_FEATURES_VERSION = 1  # raise it whenever the crops or their features change
_CHUNK = 250  # scenes in one cache file, and so the most that a kill loses
_BATCH = 10
_JITTER = 0.04  # of a box's side: about the detector's error


@dataclass(frozen=True)
class Objects:
    """S scenes of up to N objects, in V views. View 0 has the true boxes; the others jitter and mirror."""

    features: Tensor  # [S, N, V, FEATURE_DIM], in half precision
    boxes: Tensor  # [S, N, V, 4]
    present: Tensor  # [S, N]

    @torch.no_grad()
    def nodes(self, visual: VisualNetwork, view: int = 0) -> Tensor:
        """[S, N, 256]"""
        parts = zip(self.features[:, :, view].split(_CHUNK), self.boxes[:, :, view].split(_CHUNK), strict=True)
        return torch.cat([visual(features.float(), boxes).nodes for features, boxes in parts])


def cached_objects(split: Split, examples: Sequence[WeakExample], views: int, device: torch.device) -> Objects:
    """`examples` are the split's first ones. Runs on the same images share their features, as ablations do."""
    name = f"crops-{_FEATURES_VERSION}-{split.contents.checksums[:16]}-{len(examples)}x{views}"
    folder = cache_folder() / "features" / split.fingerprint[:16] / name
    paths = {start: folder / f"{start}.safetensors" for start in range(0, len(examples), _CHUNK)}
    mirrors = not split.domain.mirror_images  # a pig in a mirror faces another way than its questions say
    extractor = cache(lambda: CropFeatures(device))

    def store(start: int) -> None:
        generator = torch.Generator().manual_seed(start)
        parts = []
        for first in range(start, min(start + _CHUNK, len(examples)), _BATCH):
            parts.append(_extract(examples[first : first + _BATCH], views, mirrors, extractor(), generator, device))
        features, boxes = map(torch.cat, zip(*parts, strict=True))
        save_tensors(paths[start], {"features": features, "boxes": boxes}, {})

    for start, path in tqdm(paths.items(), "features", unit="file", delay=1):
        ensure_cached(path, partial(store, start))
    chunks = [load_tensors(path)[0] for path in paths.values()]
    counts = [len(example.boxes) for example in examples]

    def padded(rows: Tensor) -> Tensor:
        return pad_sequence(list(rows.split(counts)), batch_first=True).to(device)

    features, boxes = (padded(torch.cat([chunk[name] for chunk in chunks])) for name in ("features", "boxes"))
    return Objects(features, boxes, padded(torch.ones(sum(counts), dtype=torch.bool)))


def _extract(
    examples: Sequence[WeakExample],
    views: int,
    mirrors: bool,
    extractor: CropFeatures,
    generator: torch.Generator,
    device: torch.device,
) -> tuple[Tensor, Tensor]:
    crops, all_boxes = [], []
    for example in examples:
        true = torch.from_numpy(example.boxes)[:, None]
        noise = torch.randn(len(true), views, 4, generator=generator) * _JITTER * (torch.arange(views)[:, None] > 0)
        boxes = true + noise * (true[..., 2:] - true[..., :2]).repeat(1, 1, 2)
        image = torch.from_numpy(example.image).permute(2, 0, 1) / 255
        cut = extractor.crops(image, boxes.flatten(0, 1)).unflatten(0, (-1, views))
        if mirrors:
            cut[:, 1::2] = cut[:, 1::2].flip(-1)
        crops.append(cut)
        all_boxes.append(torch.lerp(true, boxes, 0.3))  # relations turn on a few pixels, so places move less
    features = extractor(torch.cat(crops).flatten(0, 1).to(device))
    return features.unflatten(0, (-1, views)).half().cpu(), torch.cat(all_boxes)


def unhidden(example: WeakExample) -> list[bool]:
    """For each object, whether no nearer one reaches into its box or up to it."""
    bottoms = np.append(0, example.boxes[:, 3])
    return [
        bool(bottoms[example.mask[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1]].max(initial=0) <= lowest)
        for (left, top, right, bottom), lowest in zip(example.boxes.round().astype(int), bottoms[1:], strict=True)
    ]
