"""Where a model runs: in this process, or on a Dask cluster's workers."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from cimnli.errors import CimnliError
from cimnli.eval.identity import card_of, digest, model_identity
from cimnli.eval.loading import ModelSpec, as_model, load_model
from cimnli.jobs.pools import open_pool
from cimnli.models import BatchEditor, Retriever

T = TypeVar("T")
R = TypeVar("R")

_BATCH_SIZE = 8


@dataclass(frozen=True)
class Profile:
    identity: str
    card: dict[str, Any]
    edits: bool
    retrieves: bool
    batch_size: int

    @classmethod
    def of(cls, model: Any, identity: str) -> "Profile":
        batched = isinstance(model, BatchEditor)
        batch_size = getattr(model, "batch_size", _BATCH_SIZE) if batched else 1
        return cls(identity, card_of(model), batched or callable(model), isinstance(model, Retriever), batch_size)


@dataclass(frozen=True)
class Runner:
    profile: Profile
    map: Callable[[Callable[[Any, Any], Any], Iterable[Any]], Iterator[Any]]  # function(model, task) for each task


@contextmanager
def open_runner(model: ModelSpec | Any, version: str | None, scheduler: str | None) -> Iterator[Runner]:
    if scheduler:
        if not isinstance(model, ModelSpec):
            raise CimnliError('Dask workers load the model themselves. Give it by name, as "file.py:name".')
        with open_pool(1, scheduler) as pool:
            [profile] = pool.map(partial(_remote_profile, model), [version])
            yield Runner(profile, lambda function, tasks: pool.map(partial(_remote, model, function), tasks))
        return
    if isinstance(model, ModelSpec):
        loaded, profile = _load(model, version)
    else:
        # Nothing shows whether an object in memory is the one from last time, unless its owner says so.
        loaded = as_model(model, "The model")
        profile = Profile.of(loaded, digest([version or uuid.uuid4().hex, card_of(loaded)]))
    yield Runner(profile, lambda function, tasks: (function(loaded, task) for task in tasks))


def _load(spec: ModelSpec, version: str | None) -> tuple[Any, Profile]:
    model, module = load_model(spec)
    return model, Profile.of(model, digest([version, model_identity(spec, model, module)]))


_resident: list[Any] = []  # a worker process serves one run, so it loads one model


def _remote_profile(spec: ModelSpec, version: str | None) -> Profile:
    os.chdir(spec.folder)  # so that relative paths mean what they meant to the caller
    model, profile = _load(spec, version)
    _resident[:] = [model]
    return profile


def _remote(spec: ModelSpec, function: Callable[[Any, T], R], task: T) -> R:
    if not _resident:
        os.chdir(spec.folder)
        _resident.append(load_model(spec)[0])
    return function(_resident[0], task)
