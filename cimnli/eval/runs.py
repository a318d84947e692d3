"""A run's folder: `run.json`, and the scores beside it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field

from cimnli.datasets.domain import CLEVR
from cimnli.datasets.kinds import IMPOSSIBLE
from cimnli.errors import CimnliError
from cimnli.eval.examples import Selection
from cimnli.eval.settings import Settings
from cimnli.formats.migrations import migrate_examples, migrate_run
from cimnli.formats.versioned import read_versioned
from cimnli.jobs.files import digest, write
from cimnli.judge.faults import FaultKind
from cimnli.models import ModelCard
from cimnli.models.registry import ModelEntry, entry_of

FORMAT_VERSION = 2
RECORD = "run.json"
RESULTS = SUMMARY, EXAMPLES, REPORT = ("summary.csv", "examples.csv", "report.html")
GAP = "reasoning_gap.csv"
ALIGNED, EMBEDDINGS, EXHIBITS = "aligned", "embeddings", "exhibits"
SUMMARY_COLUMNS = ["slice", "metric", "value", "low", "high", "n", "note"]
_TEXT_COLUMNS: tuple[str, ...] = (
    "id",
    "source",
    "kind",
    "fault",
    "reason",
    "stage",
    "failure",
    "retrieval_failure",
    "usage",
    "note",
)
_TEXT_COLUMNS += ("text", "changed", "relations", "failed_as", "fault_boxes")


class ModelRecord(BaseModel):
    name: str
    given_as: str  # the --model or --predictions argument
    options: dict[str, Any] = {}
    origin: str | None = None  # what tells it from other models that would get the same default folder
    identity: str  # a hash of all that is declared about it
    series: str  # the same for runs that are known to be of one model, on whichever split
    weights_sha256: str | None = None
    train_size: int | None = None
    card: ModelCard = ModelCard()

    @property
    def entry(self) -> ModelEntry:
        return entry_of(self.given_as)

    @property
    def supervision(self) -> str | None:
        """A trained model counts as supervised unless it says otherwise."""
        if self.card.supervision or self.train_size is None:
            return self.card.supervision
        return "supervised" if self.train_size else "zero-shot"

    @property
    def trained_for_hard(self) -> bool | None:
        """None where that is unknown: only `cimnli train` says so whenever it holds."""
        if self.card.trained_for_hard is None and ("stages" in self.card.details or self.train_size == 0):
            return False
        return self.card.trained_for_hard


class DatasetRecord(BaseModel):
    id: str
    split: str
    fingerprint: str
    checksums: str
    seed: int
    settings: dict[str, Any]
    instructions: int
    hard: bool
    reasoning: bool = False
    benchmark: str | None = None

    @property
    def domain(self) -> str:
        return self.settings.get("domain", CLEVR)  # the first release had no other


class MetricRecord(BaseModel):
    version: int | str
    settings: dict[str, Any] = {}
    references: dict[str, float] = Field(
        {}, exclude_if=lambda given: not given
    )  # what `copy` and `oracle` get on `all`


class ArrivalRecord(BaseModel):
    """How the predictions came."""

    formats: dict[str, int]
    sizes: dict[str, int]  # the commonest
    alignment: str  # the rule by which each was brought into its source's frame
    sha256: str  # of them all, so that scores are kept only while the predictions are the same


class RunRecord(Selection):
    format_version: int = FORMAT_VERSION
    model: ModelRecord
    dataset: DatasetRecord
    seed: int
    settings: Settings
    metrics: dict[str, MetricRecord] = Field(default_factory=dict)  # those that have figures
    predictions: ArrivalRecord | None = None
    device: str
    versions: dict[str, str]
    finished: bool = False  # whether the scores beside it are whole, and belong to it
    failures: int = 0  # examples with no image,
    failure_kinds: dict[FaultKind, int] = Field(default_factory=dict)  # and why

    @property
    def asked(self) -> tuple[Any, ...]:
        """What the model was given. Predictions are reused only while this and the model stay the same."""
        return self.dataset.fingerprint, self.dataset.checksums, self.wording, self.prompt, self.seed

    @property
    def failures_in_words(self) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.failure_kinds.items())
        why = f" ({kinds})" if kinds else ""
        return f"{self.failures} of {self.dataset.split}'s examples gave no image{why}, which is a miss"

    def folder_name(self, model: str) -> str:
        return run_name(model, self.dataset.split, self)


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._table(SUMMARY, SUMMARY_COLUMNS)

    @cached_property
    def examples(self) -> pd.DataFrame:
        return migrate_examples(self._table(EXAMPLES, ["id", "source"]))

    @property
    def aligned_suffix(self) -> str:
        return aligned_suffix(self.record.dataset.settings["size"])

    @property
    def reasoning_gap(self) -> pd.DataFrame | None:
        """By slice, if the model's run in the other wording lay beside this one."""
        return self._table(GAP, ["slice", "gap"]) if (self.folder / GAP).exists() else None

    @property
    def count(self) -> int:
        """Of its examples, as its summary has it."""
        sizes = self.summary.groupby("slice")["n"].max()
        return int(sizes.get("all", 0) + sizes.get(IMPOSSIBLE, 0))

    def value(self, metric: str, slice: str = "all") -> float | None:
        """None if it was not computed."""
        return self.estimate(metric, slice).get("value")

    def estimate(self, metric: str, slice: str = "all") -> dict[str, float]:
        """value, low and high. Empty if it was not computed."""
        return self._estimates.get((metric, slice), {})

    def notes(self, metric: str) -> list[str]:
        """One for each slice, and mostly blank. There are none if the metric was not asked for."""
        return self._notes.get(metric, [])

    @cached_property
    def _estimates(self) -> dict[tuple[str, str], dict[str, float]]:
        """Tables look up thousands of figures, and filtering the summary for each would take most of their time."""
        rows = self.summary.dropna(subset="value").drop_duplicates(["metric", "slice"])
        return rows.set_index(["metric", "slice"])[["value", "low", "high"]].to_dict("index")

    @cached_property
    def _notes(self) -> dict[str, list[str]]:
        return self.summary.groupby("metric")["note"].agg(list).to_dict()

    def _table(self, name: str, needed: list[str]) -> pd.DataFrame:
        path = self.folder / name
        try:
            table = pd.read_csv(
                path, dtype=dict.fromkeys(_TEXT_COLUMNS, str) | dict.fromkeys(("value", "low", "high"), float)
            )
            if not set(needed) <= set(table):
                raise ValueError(f"it lacks one of the columns {', '.join(sorted(needed))}")
        except (OSError, ValueError) as error:
            raise CimnliError(f"Could not read {path} ({error}). Run its evaluation again.") from None
        return table.fillna(dict.fromkeys(_TEXT_COLUMNS, ""))


def aligned_suffix(size: Sequence[int]) -> str:
    """Of the frames in ALIGNED, for a dataset of this size. A large PNG takes longer to write than to judge."""
    return ".png" if size[0] <= 512 else ".jpg"


def run_name(model: str, split: str, selection: Selection) -> str:
    parts = [
        model,
        split,
        selection.wording != "original" and selection.wording,
        selection.prompt and f"prompt{digest(selection.prompt)[:6]}",
        selection.ids and f"ids{digest(selection.ids)[:6]}",
        selection.limit and f"first{selection.limit}",
        selection.samples > 1 and f"x{selection.samples}",
    ]
    return "-".join(part for part in parts if isinstance(part, str))


def open_run(folder: str | Path) -> Run:
    run = Run(Path(folder), read_record(Path(folder)))
    if not run.record.finished:
        raise CimnliError(f"The run in {folder} is unfinished. Run its evaluation again to finish it.")
    return run


def runs_in(folder: Path) -> Iterator[Run]:
    for path in sorted(folder.glob(f"*/{RECORD}")):
        with suppress(CimnliError):  # a damaged neighbour is no reason to stop
            yield Run(path.parent, read_record(path.parent))


def read_record(folder: Path) -> RunRecord:
    path = folder / RECORD
    if not folder.exists():
        raise CimnliError(f"{folder} is not a run: there is no such folder. `evaluate` prints the one that it wrote.")
    if not path.is_file():
        raise CimnliError(f"{folder} is not a run: it has no {RECORD}. Give a folder that `evaluate` wrote.")
    return read_versioned(path, RunRecord, FORMAT_VERSION, partial(migrate_run, folder, ModelCard))


def write_record(folder: Path, record: RunRecord) -> None:
    write(folder / RECORD, record.model_dump_json(indent=2) + "\n")


def require_same_versions(runs: Iterable[Run]) -> None:
    """Figures are set side by side only if one version of their metric made them."""
    first: dict[str, Run] = {}
    for run in runs:
        for name, metric in run.record.metrics.items():
            other = first.setdefault(name, run)
            if (version := other.record.metrics[name].version) != metric.version:
                raise CimnliError(
                    f"{other.folder} and {run.folder} have different versions of {name} ({version} and "
                    f"{metric.version}). Score the older again, as the changelog says."
                )
