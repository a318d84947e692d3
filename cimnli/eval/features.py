"""Image features for the metrics. Those of a dataset's own images are cached on disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from tqdm.auto import tqdm

from cimnli.datasets.storage.split import Split
from cimnli.jobs.caches import cache_folder, ensure_cached
from cimnli.jobs.files import atomic, digest

Features = NDArray[np.floating[Any]]

_BATCH = 16


class Encoder(Protocol):
    @property
    def name(self) -> str: ...  # changes whenever its features do

    def __call__(self, images: Sequence[Image]) -> Features: ...


def encode_batches(
    encoder: Encoder, load: Callable[[str], Image], ids: Sequence[str], label: str
) -> Iterator[Features]:
    with tqdm(desc=f"{encoder.name}, {label}", total=len(ids), unit="image", delay=1) as bar:
        for start in range(0, len(ids), _BATCH):
            batch = [load(name) for name in ids[start : start + _BATCH]]
            yield encoder(batch)
            bar.update(len(batch))


def encode(encoder: Encoder, load: Callable[[str], Image], ids: Sequence[str]) -> Features:
    return np.concatenate(list(encode_batches(encoder, load, ids, "predictions")))


def dataset_features(encoder: Encoder, split: Split, scene_ids: Sequence[str]) -> Features:
    """[scenes, D]"""
    return cached_rows(
        encoder.name, split, scene_ids, lambda: encode_batches(encoder, split.image, scene_ids, split.name)
    )


def cached_rows(
    name: str, split: Split, scene_ids: Sequence[str], compute: Callable[[], Iterable[Features]]
) -> Features:
    """A row for each scene, mapped from disk. The key covers the pixels too, which a fingerprint leaves out."""
    key = digest([split.contents.checksums, scene_ids])[:16]
    path = cache_folder() / "features" / split.fingerprint[:16] / f"{name}-{key}.npy"

    def store() -> None:
        with atomic(path) as file:
            for batch in compute():
                if not file.tell():
                    header = {
                        "descr": batch.dtype.str,
                        "fortran_order": False,
                        "shape": (len(scene_ids), batch.shape[1]),
                    }
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(batch.tobytes())

    ensure_cached(path, store)
    return np.load(path, mmap_mode="r")
