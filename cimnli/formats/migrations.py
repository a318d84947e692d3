"""From format version 1 to 2, on plain JSON. The files stay as they are.

Every default that exists only for older files is here.
"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from cimnli.jobs.files import digest

if TYPE_CHECKING:
    import pandas as pd

Json = dict[str, Any]

UNDECLARED = "version 1/"  # begins the identity of a model that was not yet known by what it declares
_DOMAIN = {"domain": "clevr"}  # the only one that there was
_FAILURE_KINDS = ("missing", "raised", "refused", "unreadable", "black image")
_HARD_STEPS = {"hard_relations": 500, "hard_parser": 600}
_METRICS = {
    **dict.fromkeys(("success", "edit_made", "rest_kept", "rsim", "retrieval_r1", "retrieval_r3", "l1")),
    **dict.fromkeys(("r1", "r3"), "recall"),
    **dict.fromkeys(("clip_i", "clip_dir"), "clip"),
    **{name: name for name in ("fid", "fd_dino")},
}  # each with the key under which its encoder was recorded


def migrate_manifest(manifest: Json) -> Json:
    if manifest["format_version"] != 1:
        return manifest
    splits = {name: {"hard": False} | entry for name, entry in manifest.get("splits", {}).items()}
    fingerprints = {name: entry["contents"]["fingerprint"] for name, entry in splits.items() if entry.get("contents")}
    return manifest | {
        "format_version": 2,
        "id": _dataset_id(manifest["seed"], fingerprints),
        "settings": _DOMAIN | manifest["settings"],
        "splits": splits,
    }


def migrate_export_marker(marker: str) -> str:
    return marker.replace('"settings":{"size"', '"settings":{"domain":"clevr","size"')


def migrate_card(card: Json) -> Json:
    """Of a weights file, or the recipe in a training folder, which is a card's beginning and has no version."""
    if "model" not in card or "domain" in card:  # a checkpoint or a cache names no model
        return card
    card = card | _DOMAIN | ({"format_version": 2} if "format_version" in card else {})
    if card["model"] in ("neurosim", "neurosim-e2e", "neurosim-plus") and "config" in card:
        card["config"] = card["config"] | {"steps": _HARD_STEPS | card["config"]["steps"]}
    if "started_from" in card:
        card["started_from"] = migrate_card(card["started_from"])
    return card


def migrate_run(folder: Path, card_type: type[BaseModel], run: Json) -> Json:
    """Version 1 had one version for all metrics, any card, no settings and no dataset id."""
    if run["format_version"] != 1:
        return run
    model, dataset = run["model"], run["dataset"]
    card = _valid_card(model.get("card", {}), card_type)
    train_size = model.get("train_size")
    fingerprints = dataset.get("siblings", {}) | {dataset["split"]: dataset["fingerprint"]}
    return run | {
        "format_version": 2,
        "model": model | {"card": card, "identity": UNDECLARED + model["identity"]},
        "dataset": {"hard": False, "id": _dataset_id(dataset["seed"], fingerprints)} | dataset,
        "settings": {
            "split": dataset["split"],
            "wording": run["wording"],
            "seed": run["seed"],
            "name": model["name"],
            "supervision": card.get("supervision"),
            "train_size": train_size if isinstance(train_size, int) and train_size >= 0 else None,
        },
        "metrics": _metrics(folder, run["metrics"]),
        "failure_kinds": _failure_kinds(folder),
    }


def migrate_examples(examples: "pd.DataFrame") -> "pd.DataFrame":
    """An early `examples.csv` lacks the columns behind two families of slices."""
    return examples if "objects" in examples else examples.assign(objects=None, nameable=False)


def _dataset_id(seed: int, fingerprints: dict[str, str]) -> str:
    """A folder had no id, so it is known by its test split, which its runs on other splits recorded too."""
    return digest([seed, fingerprints.get("test", fingerprints)])[:16]


def _valid_card(card: Json, card_type: type[BaseModel]) -> Json:
    """A value that the tables never understood is kept under another name."""
    try:
        return card_type.model_validate(card).model_dump()
    except ValidationError as error:
        invalid = {problem["loc"][0] for problem in error.errors()}
        return _valid_card({f"stated_{key}" if key in invalid else key: card[key] for key in card}, card_type)


def _metrics(folder: Path, old: Json) -> Json:
    summary = _table(folder / "summary.csv", ["metric", "value"])
    scored = _METRICS if summary is None else set(summary.dropna()["metric"])
    return {
        name: {"version": old["version"], "settings": {"encoder": old[key]} if key in old else {}}
        for name, key in _METRICS.items()
        if name in scored
    }


def _failure_kinds(folder: Path) -> dict[str, int]:
    """A failure's kind was stored only as the beginning of its sentence."""
    examples = _table(folder / "examples.csv", ["failure"])
    sentences = [] if examples is None else examples["failure"].dropna()
    kinds = (sentence.partition(":")[0] for sentence in sentences)
    return Counter(kind for kind in kinds if kind in _FAILURE_KINDS)


def _table(path: Path, columns: list[str]) -> "pd.DataFrame | None":
    import pandas as pd  # not at the top: `--help` reads this module

    try:
        return pd.read_csv(path, usecols=columns, dtype=str)
    except (OSError, ValueError):
        return None
