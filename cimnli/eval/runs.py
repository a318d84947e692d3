"""A run's folder: `run.json`, and the scores beside it."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from cimnli.datasets.versioned import read_versioned
from cimnli.errors import CimnliError
from cimnli.eval.summary import COLUMNS
from cimnli.jobs.files import write

FORMAT_VERSION = 1
RECORD = "run.json"
RESULTS = ("summary.csv", "examples.csv", "report.html")
SUPERVISIONS = ("zero-shot", "weak", "supervised")
_TEXT_COLUMNS = ("id", "source", "reason", "stage", "failure", "retrieval_failure", "note")

log = logging.getLogger(__name__)


class ModelRecord(BaseModel):
    name: str
    given_as: str  # the --model or --predictions argument
    options: dict[str, Any] = {}
    identity: str  # a hash that changes with the model
    series: str  # the same for runs that are known to be of one model, on whichever split
    weights_sha256: str | None = None
    train_size: int | None = None
    card: dict[str, Any] = {}  # what the model says of its training data and budget

    @property
    def supervision(self) -> str | None:
        """A trained model counts as supervised unless it says otherwise."""
        if (said := self.card.get("supervision")) in SUPERVISIONS:
            return said
        return None if self.train_size is None else "supervised" if self.train_size else "zero-shot"

    @property
    def trained_for_hard(self) -> bool | None:
        """None where that is unknown: only `cimnli train` says so whenever it holds."""
        said = self.card.get("trained_for_hard", False if "stages" in self.card or self.train_size == 0 else None)
        return said if isinstance(said, bool) else None


class DatasetRecord(BaseModel):
    split: str
    fingerprint: str
    checksums: str
    seed: int
    settings: dict[str, Any]
    instructions: int
    hard: bool = False
    siblings: dict[str, str] = {}  # the fingerprints of the folder's other splits, which tell demo's large from small's


class RunRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    model: ModelRecord
    dataset: DatasetRecord
    wording: str
    seed: int
    limit: int | None
    metrics: dict[str, Any]
    device: str
    versions: dict[str, str]
    finished: bool = False  # whether the scores beside it are whole, and belong to it
    failures: int = 0

    @property
    def predicted_from(self) -> tuple[Any, ...]:
        """Predictions are reused only while all of this stays the same."""
        return self.model.identity, self.dataset.fingerprint, self.dataset.checksums, self.wording, self.seed


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._table("summary.csv")

    @cached_property
    def examples(self) -> pd.DataFrame:
        return self._table("examples.csv")

    def value(self, metric: str, slice: str = "all") -> float | None:
        """None if it was not computed."""
        values = self.summary.loc[
            (self.summary["metric"] == metric) & (self.summary["slice"] == slice), "value"
        ].dropna()
        return float(values.iloc[0]) if len(values) else None

    def _table(self, name: str) -> pd.DataFrame:
        path, needed = self.folder / name, set(COLUMNS) if name == "summary.csv" else {"id", "source"}
        try:
            table = pd.read_csv(
                path, dtype=dict.fromkeys(_TEXT_COLUMNS, str) | dict.fromkeys(("value", "low", "high"), float)
            )
            if not needed <= set(table):
                raise ValueError(f"it lacks one of the columns {', '.join(sorted(needed))}")
        except (OSError, ValueError) as error:
            raise CimnliError(f"Could not read {path} ({error}). Run its evaluation again.") from None
        return table.fillna(dict.fromkeys(_TEXT_COLUMNS, ""))


def run_name(model: str, split: str, wording: str, limit: int | None) -> str:
    parts = [model, split, wording != "original" and wording, limit and f"first{limit}"]
    return "-".join(part for part in parts if isinstance(part, str))


def open_run(folder: str | Path) -> Run:
    run = Run(Path(folder), read_record(Path(folder)))
    if not run.record.finished:
        raise CimnliError(f"The run in {folder} is unfinished. Run its evaluation again to finish it.")
    return run


def read_record(folder: Path) -> RunRecord:
    path = folder / RECORD
    if not path.is_file():
        raise CimnliError(f"{folder} is not a run: it has no {RECORD}. Give a folder that `evaluate` wrote.")
    return read_versioned(path, RunRecord, FORMAT_VERSION)


def write_record(folder: Path, record: RunRecord) -> None:
    write(folder / RECORD, record.model_dump_json(indent=2) + "\n")


def set_aside(folder: Path, earlier: RunRecord) -> None:
    """Moves another model's or dataset's run into `superseded/`, since predictions can cost days."""
    places = (folder / "superseded" / str(number) for number in count(1))
    place = next(place for place in places if not place.exists())
    write_record(place, earlier)
    write_record(folder, earlier.model_copy(update={"finished": False}))
    for name in (*RESULTS, "predictions", "traces", "embeddings"):
        if (folder / name).exists():
            (folder / name).rename(place / name)
    log.warning("%s held a run of another model, options or data. It is now in %s.", folder, place)
