"""Where a model runs: in this process, or on a Dask cluster's workers."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from cimnli.errors import CimnliError
from cimnli.eval.identity import declared_identity, identity_in_memory
from cimnli.eval.seeding import callers_randomness_kept, seed_everything
from cimnli.eval.settings import Settings
from cimnli.jobs.pools import open_pool
from cimnli.models import BatchEditor, ModelCard, Retriever
from cimnli.models.loading import ModelSpec, as_model, load_model
from cimnli.models.protocols import batch_size_of

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Profile:
    identity: str
    card: ModelCard
    edits: bool
    retrieves: bool
    batch_size: int
    hosted: bool  # whether its calls go to a service, so that each may cost money

    @classmethod
    def of(cls, model: Any, card: ModelCard, identity: str) -> "Profile":
        edits = isinstance(model, BatchEditor) or callable(model)
        hosted = getattr(model, "hosted", False) is True
        return cls(identity, card, edits, isinstance(model, Retriever), batch_size_of(model), hosted)


@dataclass(frozen=True)
class Runner:
    profile: Profile
    map: Callable[[Callable[[Any, Any], Any], Iterable[Any]], Iterator[Any]]  # function(model, task) for each task
    local: bool  # whether the model is in this process
    cancel: Callable[[], None] = lambda: None  # has calls that are waiting to try again give up


@contextmanager
def open_runner(model: ModelSpec | Any, settings: Settings) -> Iterator[Runner]:
    if settings.scheduler:
        if not isinstance(model, ModelSpec):
            raise CimnliError('Dask workers load the model themselves. Give it by name, as "file.py:name".')
        if settings.workers > 1:
            raise CimnliError("With --scheduler, the cluster decides how many calls run at once. Drop --workers.")
        with open_pool(1, settings.scheduler) as pool:
            [profile] = pool.map(partial(_remote_profile, model), [settings])
            yield Runner(
                profile,
                lambda function, tasks: pool.map(partial(_remote, model, settings, function), tasks),
                local=False,
            )
        return
    with callers_randomness_kept():
        if isinstance(model, ModelSpec):
            loaded, profile = _load(model, settings)
        else:
            loaded = as_model(model, "The model")
            card = ModelCard.of(loaded)
            profile = Profile.of(loaded, card, identity_in_memory(loaded, card, settings.version))
        cancel = getattr(loaded, "cancel", None) if profile.hosted else None
        yield Runner(
            profile, lambda function, tasks: (function(loaded, t) for t in tasks), True, cancel or (lambda: None)
        )


def _load(spec: ModelSpec, settings: Settings) -> tuple[Any, Profile]:
    seed_everything(settings.seed)  # a model may draw its first weights at random
    model, module = load_model(spec)
    card = ModelCard.of(model)
    return model, Profile.of(model, card, declared_identity(spec, model, module, card, settings.version))


_resident: list[tuple[Any, Profile]] = []  # a worker process serves one run, so it loads one model


def _loaded_here(spec: ModelSpec, settings: Settings) -> tuple[Any, Profile]:
    if not _resident:
        os.chdir(spec.folder)  # so that relative paths mean what they meant to the caller
        _resident.append(_load(spec, settings))
    return _resident[0]


def _remote_profile(spec: ModelSpec, settings: Settings) -> Profile:
    return _loaded_here(spec, settings)[1]


def _remote(spec: ModelSpec, settings: Settings, function: Callable[[Any, T], R], task: T) -> R:
    return function(_loaded_here(spec, settings)[0], task)
