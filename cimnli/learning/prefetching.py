"""Makes a stage's batches ahead of it. A GPU would otherwise wait for one core to augment each."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from cimnli.jobs.pools import cores
from cimnli.learning.loop import Stage
from cimnli.learning.weights import load_card


class _Batches(Dataset[Any]):
    def __init__(self, stage: Stage, make: Callable[[], Any]) -> None:
        self._stage = stage
        self._make = make

    def __getitem__(self, step: int) -> Any:
        self._stage.reseed(step)
        return self._make()


def batches(stage: Stage, make: Callable[[], Any], device: torch.device) -> Iterator[Any]:
    """One for each step that is left, with arrays as tensors. They are the same with any number of workers."""
    done = load_card(stage.checkpoint)["steps"] if stage.checkpoint.exists() else 0
    workers = cores() - 1 if device.type == "cuda" and sys.platform == "linux" else 0  # they share the data by forking
    context = "fork" if workers else None
    steps = range(done, stage.steps)
    return iter(
        DataLoader(_Batches(stage, make), None, sampler=steps, num_workers=workers, multiprocessing_context=context)
    )
