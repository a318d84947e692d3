"""Frozen features, each computed when it is first needed, so that `--minutes` bounds that work too."""

from collections.abc import Callable, Hashable
from typing import IO, Generic, TypeVar

import torch
from torch import Tensor

K = TypeVar("K", bound=Hashable)


class Cache(Generic[K]):
    """Keeps tensors in a file, which several caches may share: 54,000 triplets' features outgrow memory."""

    def __init__(self, file: IO[bytes], compute: Callable[[K], Tensor]) -> None:
        self._file = file
        self._compute = compute
        self._places: dict[K, tuple[int, torch.Size, torch.dtype]] = {}

    def __call__(self, key: K) -> Tensor:
        """On the CPU."""
        if key not in self._places:
            with torch.no_grad():
                tensor = self._compute(key).cpu()
            self._places[key] = self._file.seek(0, 2), tensor.shape, tensor.dtype
            self._file.write(tensor.numpy().tobytes())
        offset, shape, dtype = self._places[key]
        self._file.seek(offset)
        return torch.frombuffer(bytearray(self._file.read(shape.numel() * dtype.itemsize)), dtype=dtype).view(shape)
