"""The record that a run begins with."""

from importlib.metadata import version as installed
from pathlib import Path
from typing import Any

from cimnli.datasets.storage.split import Split
from cimnli.eval.examples import Selection
from cimnli.eval.naming import names_of
from cimnli.eval.runs import DatasetRecord, ModelRecord, RunRecord
from cimnli.eval.settings import Settings
from cimnli.jobs.files import digest
from cimnli.learning.device import choose_device
from cimnli.models import ModelCard
from cimnli.models.loading import ModelSpec

_PACKAGES = ("cimnli", "torch", "timm", "open-clip-torch", "numpy", "scipy", "pillow")
_LABELS = ("name", "train_size", "supervision", "rewrites")


def describe_model(model: ModelSpec | Path | Any, identity: str, card: ModelCard, settings: Settings) -> ModelRecord:
    names = names_of(model)
    # A folder of predictions or an object in memory has no identity that lasts from one split to the next.
    vouched = None if isinstance(model, ModelSpec) else settings.name or (isinstance(model, Path) and model.resolve())
    return ModelRecord(
        name=settings.name or names.own,
        given_as=names.given_as,
        options=model.shown_options if isinstance(model, ModelSpec) else {},
        origin=f"--name {settings.name}" if settings.name else names.origin,
        identity=identity,
        series=digest(vouched or identity),
        weights_sha256=card.weights_sha256,
        train_size=card.train_size if settings.train_size is None else settings.train_size,
        card=card.model_copy(
            update={
                "supervision": settings.supervision or card.supervision,
                "rewrites": settings.rewrites or card.rewrites,
            }
        ),
    )


def describe_run(model: ModelRecord, split: Split, selection: Selection, settings: Settings) -> RunRecord:
    workers = f"Dask workers ({settings.device or 'their own choice'})"
    return RunRecord(
        **dict(selection),
        model=model,
        dataset=DatasetRecord(
            id=split.manifest.id,
            split=split.name,
            fingerprint=split.fingerprint,
            checksums=split.contents.checksums,
            seed=split.manifest.seed,
            settings=split.manifest.settings.model_dump(mode="json") | {"objects": list(split.entry.objects)},
            instructions=split.counts.instructions,
            hard=split.entry.hard,
            reasoning=split.entry.reasoning,
            benchmark=split.benchmark,
        ),
        seed=settings.seed,
        settings=settings,
        device=workers if settings.scheduler else str(choose_device(settings.device)),
        versions={package: installed(package) for package in _PACKAGES},
    )


def keep_labels(record: RunRecord, earlier: RunRecord) -> None:
    """A name or another label that was given for these predictions stays until another is."""
    given, old = record.settings, earlier.settings
    kept = {
        name: getattr(old, name) for name in _LABELS if getattr(given, name) is None and getattr(old, name) is not None
    }
    record.settings = given.model_copy(update=kept)
    if "name" in kept:
        record.model.name = earlier.model.name
        record.model.origin = earlier.model.origin
        if record.model.identity == earlier.model.identity:
            record.model.series = earlier.model.series
    if "train_size" in kept:
        record.model.train_size = old.train_size
    on_the_card = {
        name: label for name, label in kept.items() if name in ModelCard.model_fields and name != "train_size"
    }
    record.model.card = record.model.card.model_copy(update=on_the_card)
