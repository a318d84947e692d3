"""Finds runs, and gathers those of one model on one dataset into an entry: one row of every table."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from cimnli.errors import CimnliError, first_problem
from cimnli.eval.runs import RECORD, ModelRecord, Run, open_run

NOT_RUN = "not-run.json"  # in a folder of runs: each absent model's name, with the reason
_PARTS = {(split, "original"): split for split in ("test", "large", "hard")} | {("test", "direct"): "direct"}

log = logging.getLogger(__name__)


class _Place(NamedTuple):
    part: str
    fingerprint: str
    limit: int | None


@dataclass(frozen=True)
class Entry:
    runs: dict[str, Run]  # by part: test, large, hard, or direct, which is test in the direct wording

    @property
    def model(self) -> ModelRecord:
        return next(iter(self.runs.values())).record.model

    @property
    def ablation(self) -> str | None:
        """What a NeuroSIM went without. "none" is Table 20's control, whose manipulation was merely trained again."""
        card = self.model.card
        name = card["config"]["ablation"] if self.model.given_as == "neurosim" else None
        return name if name != "none" or "started_from" in card else None

    @property
    def config(self) -> str | None:
        """A reduced model must not pass for the published one. Anyone may have written the card."""
        reduced = self.model.card.get("reduced")
        return ("reduced" if reduced else "published") if isinstance(reduced, bool) else None

    @property
    def training_minutes(self) -> float | None:
        minutes = self.model.card.get("training_minutes")
        return round(minutes, 1) if isinstance(minutes, int | float) else None

    @property
    def caveat(self) -> str | None:
        own = self.model.card.get("own_train_size", self.model.train_size)
        return None if own == self.model.train_size else f"its last stage saw only {own} triplets"


def open_runs(paths: Iterable[Path]) -> Iterator[Run]:
    """A path is a run, a folder of runs, or such a folder's NOT_RUN."""
    folders: dict[Path, Path] = {}
    for path in (path for path in paths if path.name != NOT_RUN):
        inside = [] if (path / RECORD).exists() else sorted(record.parent for record in path.glob(f"*/{RECORD}"))
        folders |= {folder.resolve(): folder for folder in inside or [path]}
    return map(open_run, folders.values())


def not_run(paths: Iterable[Path]) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for file in filter(Path.is_file, (path if path.name == NOT_RUN else path / NOT_RUN for path in paths)):
        try:
            given = TypeAdapter(dict[str, str]).validate_json(file.read_text("utf-8-sig"))
            reasons |= {name.strip().lower(): reason for name, reason in given.items()}
        except ValidationError as error:
            raise CimnliError(f"{file}: {first_problem(error)}. It maps each model's name to a reason.") from None
    return reasons


def gather(runs: Iterable[Run]) -> list[Entry]:
    models: dict[str, dict[_Place, Run]] = defaultdict(dict)
    first = None
    for run in runs:
        record, data = run.record, run.record.dataset
        if not (part := _PARTS.get((data.split, record.wording))):
            log.warning("Left out %s: no table is of %s in the %s wording.", run.folder, data.split, record.wording)
            continue
        first = first or run
        if record.metrics != first.record.metrics:
            raise CimnliError(
                f"{first.folder} and {run.folder} have different versions of the metrics. Evaluate the older again."
            )
        model = record.model.name, record.model.series, record.model.train_size
        held, place = models[repr((model, record.seed, origin_of(run)))], _Place(part, data.fingerprint, record.limit)
        if place in held:
            raise CimnliError(
                f"{held[place].folder} and {run.folder} are both {record.model.name} on {data.split}. "
                "Give only one of them, or evaluate one under another --name."
            )
        held[place] = run
    if not models:
        raise CimnliError("None of these runs is on test, large or hard. Run `evaluate` first.")
    return [entry for held in models.values() for entry in _entries(held)]


def _entries(held: dict[_Place, Run]) -> list[Entry]:
    """One for each set of test examples. A run on large or hard joins one only if it can belong to no other."""
    tests: dict[tuple[str, int | None], dict[str, Run]] = defaultdict(dict)
    alone = []
    for place in held:
        if held[place].record.dataset.split == "test":
            tests[place.fingerprint, place.limit][place.part] = held[place]
    for place, run in held.items():
        if run.record.dataset.split != "test":
            fitting = [runs for (_, limit), runs in tests.items() if limit == place.limit]
            if not (fitting or place.limit):  # a limit above its size left it whole
                fitting = [
                    runs for (_, limit), runs in tests.items() if limit and limit >= run.record.dataset.instructions
                ]
            rivals = [other for other in held if (other.part, other.limit) == (place.part, place.limit)]
            if len(fitting) == len(rivals) == 1 and place.part not in fitting[0]:
                fitting[0][place.part] = run
            else:
                alone.append({place.part: run})
    return [Entry({part: runs[part] for part in _PARTS.values() if part in runs}) for runs in (*tests.values(), *alone)]


def origin_of(run: Run) -> str:
    """What the splits of one dataset share."""
    data = run.record.dataset
    return repr((data.seed, {name: value for name, value in data.settings.items() if name != "objects"}))


def data_of(run: Run) -> str:
    data, limit = run.record.dataset, run.record.limit
    fewest, most = data.settings["objects"]
    count = f"first {limit} of {data.instructions}" if limit else str(data.instructions)
    kind = " hard" if data.hard and data.split != "hard" else ""
    return f"{data.split} {data.fingerprint[:8]}, {count}{kind} instructions, {fewest}-{most} objects"
