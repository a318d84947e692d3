"""Reads runs that earlier releases wrote. The files stay as they are."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from cimnli.judge.faults import FaultKind
from cimnli.models import ModelCard

UNDECLARED = "version 1/"  # begins the identity of a model that was not yet known by what it declares
_METRICS_1 = {
    **dict.fromkeys(("success", "edit_made", "rest_kept", "rsim", "retrieval_r1", "retrieval_r3", "l1")),
    **dict.fromkeys(("r1", "r3"), "recall"),
    **dict.fromkeys(("clip_i", "clip_dir"), "clip"),
    **{name: name for name in ("fid", "fd_dino")},
}  # each with the key under which its encoder was recorded


def migrate_run(folder: Path, record: dict[str, Any]) -> dict[str, Any]:
    """From format version 1, which had one version for all metrics, any card, and no settings."""
    if record.get("format_version") != 1:
        return record
    model, old = record["model"], record["metrics"]
    summary = _table(folder / "summary.csv", ["metric", "value"])
    scored = _METRICS_1 if summary is None else set(summary.dropna()["metric"])
    metrics = {
        name: {"version": old["version"], "settings": {"encoder": old[key]} if key in old else {}}
        for name, key in _METRICS_1.items()
        if name in scored
    }
    card = _valid_card(model.get("card", {}))
    train_size = model.get("train_size")
    settings = {"split": record["dataset"]["split"], "wording": record["wording"], "seed": record["seed"]}
    settings |= {"name": model["name"], "supervision": card.supervision}
    settings["train_size"] = train_size if isinstance(train_size, int) and train_size >= 0 else None
    return record | {
        "format_version": 2,
        "model": model | {"card": card, "identity": UNDECLARED + model["identity"]},
        "settings": settings,
        "metrics": metrics,
        "failure_kinds": _failure_kinds(folder),
    }


def _valid_card(card: dict[str, Any]) -> ModelCard:
    """A value that the tables never understood is kept under another name."""
    try:
        return ModelCard.model_validate(card)
    except ValidationError as error:
        invalid = {problem["loc"][0] for problem in error.errors()}
        return ModelCard.model_validate({f"stated_{k}" if k in invalid else k: value for k, value in card.items()})


def _failure_kinds(folder: Path) -> dict[str, int]:
    """Version 1 stored a failure's kind only as the beginning of its sentence."""
    examples = _table(folder / "examples.csv", ["failure"])
    sentences = [] if examples is None else examples["failure"].dropna()
    kinds = (sentence.partition(":")[0] for sentence in sentences)
    return Counter(kind for kind in kinds if kind in set(FaultKind))


def _table(path: Path, columns: list[str]) -> pd.DataFrame | None:
    try:
        return pd.read_csv(path, usecols=columns, dtype=str)
    except (OSError, ValueError):
        return None
