"""Image features for the metrics. Those of a dataset's own images are cached on disk."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL.Image import Image
from tqdm.auto import tqdm

from cimnli.datasets.split import Split
from cimnli.eval.identity import digest
from cimnli.jobs.files import atomic, cache_folder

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
    """[scenes, D], mapped from disk. The key covers the pixels too, which a fingerprint leaves out."""
    key = digest([split.contents.checksums, scene_ids])[:16]
    path = cache_folder() / "features" / split.fingerprint[:16] / f"{encoder.name}-{key}.npy"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with atomic(path) as file:
                for batch in encode_batches(encoder, split.image, scene_ids, split.name):
                    if not file.tell():
                        header = {
                            "descr": batch.dtype.str,
                            "fortran_order": False,
                            "shape": (len(scene_ids), batch.shape[1]),
                        }
                        np.lib.format.write_array_header_1_0(file, header)
                    file.write(batch.tobytes())
    return np.load(path, mmap_mode="r")
