"""Runs tasks in worker processes, on this machine or across a Dask cluster."""

import os
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from cimnli.errors import CimnliError
from cimnli.jobs.worker import Worker, WorkerDied

T = TypeVar("T")
R = TypeVar("R")

_TRIES = 3
_MAX_THREADS = 8  # more would only wait for the interpreter


class WorkerGroup:
    """Worker processes, started on demand and kept for the next call. One that dies is replaced."""

    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._closed = False
        self._lock = threading.Lock()

    def call(self, function: Callable[[T], R], argument: T) -> R:
        for _ in range(_TRIES):
            with self._lock:
                if self._closed:
                    raise CimnliError("The run was stopped.")
                worker = self._idle.pop() if self._idle else Worker()
                self._busy.add(worker)
            death = None
            try:
                return worker.call(function, argument)
            except WorkerDied as error:
                death = error
            finally:
                with self._lock:
                    self._busy.remove(worker)
                    if death or self._closed:
                        worker.close()
                    else:
                        self._idle.append(worker)
        raise CimnliError(f"A worker died {_TRIES} times on one task ({death}). If memory is short, use fewer workers.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            for worker in self._idle:
                worker.close()


@dataclass(frozen=True)
class Pool:
    submit: Callable[..., Any]  # (function, task) to a future
    window: int  # tasks under way at once, which bounds memory

    def map(self, function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
        """Results in the order of the tasks."""
        pending: deque[Any] = deque()
        for task in tasks:
            pending.append(self.submit(function, task))
            if len(pending) >= self.window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def cores() -> int:
    """Those that this process may use, which under SLURM or taskset are not all the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    return min(cores(), _MAX_THREADS)


def map_in_threads(function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
    """In order. For work on images: Pillow, NumPy and SciPy let other threads run meanwhile."""
    count = thread_count()
    with ThreadPoolExecutor(count) as threads:
        yield from Pool(threads.submit, window=4 * count).map(function, tasks)


def open_pool(workers: int, scheduler: str | None = None) -> AbstractContextManager[Pool]:
    return _dask_pool(scheduler) if scheduler else _local_pool(workers)


@contextmanager
def _local_pool(workers: int) -> Iterator[Pool]:
    group = WorkerGroup()
    threads = ThreadPoolExecutor(workers)
    try:
        yield Pool(lambda function, task: threads.submit(group.call, function, task), window=4 * workers)
    finally:
        group.close()
        threads.shutdown(cancel_futures=True)


@contextmanager
def _dask_pool(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise CimnliError('--scheduler needs Dask. Install it with: pip install "dask[distributed]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CimnliError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from None
    run = uuid.uuid4().hex
    with client:
        try:
            yield Pool(partial(client.submit, _call_on_dask_worker, run, pure=False), window=1024)
        except KilledWorker:
            raise CimnliError(
                "Dask workers kept dying on one task. See their logs, then run again to continue."
            ) from None
        finally:
            with suppress(OSError):
                client.run(_dismiss, run, on_error="ignore")


# On a Dask worker: each run's own processes, so that none inherits another's model or scene.
_groups: dict[str, WorkerGroup] = {}


def _call_on_dask_worker(run: str, function: Callable[[T], R], task: T) -> R:
    return _groups.setdefault(run, WorkerGroup()).call(function, task)


def _dismiss(run: str) -> None:
    if group := _groups.pop(run, None):
        threading.Thread(target=group.close).start()  # this call comes on the worker's event loop
