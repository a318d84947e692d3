"""What a model is called, and which folder its run gets."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cimnli.eval import runs
from cimnli.eval.runs import RunRecord
from cimnli.jobs.files import digest
from cimnli.models.loading import ModelSpec

_RUNS = Path("runs")


@dataclass(frozen=True)
class Names:
    given_as: str
    own: str  # for when there is no --name
    origin: str  # the same only for one model, with whatever options or trained weights


def names_of(model: ModelSpec | Path | Any) -> Names:
    if isinstance(model, Path):
        path = model.resolve()
        own = path.parent.name if path.name == "predictions" else path.name.removesuffix(".zip")
        here = Path.cwd().resolve()
        return Names(str(model), own, (path.relative_to(here) if path.is_relative_to(here) else path).as_posix())
    if not isinstance(model, ModelSpec):
        own = getattr(model, "__name__", type(model).__name__)
        return Names(
            "a Python object", own, f"{getattr(model, '__module__', '')}.{getattr(model, '__qualname__', own)}"
        )
    place, colon, name = model.model.rpartition(":")
    if colon:
        return Names(model.model, f"{Path(place).name.removesuffix('.py')}.{name}", model.place)
    if model.entry.named_after_weights and model.weights:
        return Names(
            name, Path(model.weights).name, f"{name}:{model.weights} {model.options.get('base_url', '')}".strip()
        )
    if llm := model.options.get("llm"):  # it stands for as many models as there are parsers
        return Names(name, f"{name} ({Path(str(llm)).name.removeprefix('openai:')})", f"{name} {llm}")
    return Names(name, name, name)


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:80] or "model"


def default_folder(record: RunRecord) -> Path:
    """`runs/MODEL-SPLIT`. If another model has that folder, as `Edit` would have `Edit++`'s, this one gets its own."""
    model = record.model
    plain = _RUNS / record.folder_name(slug(model.name))
    distinct = _RUNS / record.folder_name(f"{slug(model.name)}-{digest(model.origin)[:6]}")
    if distinct.exists() or not (plain / runs.RECORD).exists():
        return distinct if distinct.exists() else plain
    owner = runs.read_record(plain).model
    return plain if (owner.origin == model.origin if owner.origin else owner.name == model.name) else distinct
