"""Runs small networks side by side on a processor."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from cimnli.jobs.pools import map_in_threads, thread_count

T = TypeVar("T")
R = TypeVar("R")


def map_sharing_cores(function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
    """In order, and in threads that divide PyTorch's cores among them.

    One thread's convolutions then run while another holds the interpreter. Sharing each layer among all the cores
    would leave them waiting between layers.
    """
    cores_each = max(1, torch.get_num_threads() // max(1, min(len(tasks), thread_count())))
    openmp = _openmp()

    def on_its_cores(task: T) -> R:
        torch.get_num_threads()  # a thread's first call to PyTorch resets its limit
        with openmp.limit(limits=cores_each):  # for this thread alone, unlike torch.set_num_threads
            return function(task)

    return map_in_threads(on_its_cores, tasks)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
