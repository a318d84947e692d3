"""Finds runs, and gathers those of one model on one dataset into an entry: one row of every table."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cimnli.errors import CimnliError
from cimnli.eval.runs import RECORD, ModelRecord, Run, open_run, require_same_versions
from cimnli.jobs.files import digest
from cimnli.leaderboards.absences import NOT_RUN

CONTROL = "no-ablation"
PARTS = {(split, "original"): split for split in ("test", "large", "hard")} | {("test", "direct"): "direct"}

Key = tuple[str, int | None]  # a set of test examples: the fingerprint, and the limit

log = logging.getLogger(__name__)


class _Place(NamedTuple):
    part: str
    fingerprint: str
    limit: int | None


class DataLabel(NamedTuple):
    """What a run was scored on, in words. Runs with equal labels had the same examples."""

    split: str
    instructions: str
    objects: str
    whole: bool  # whether that was all of the split

    def __str__(self) -> str:
        return f"{self.split}, {self.instructions}, {self.objects}"


@dataclass(frozen=True)
class Entry:
    runs: dict[str, Run]  # by part: test, large, hard, or direct, which is test in the direct wording

    @property
    def model(self) -> ModelRecord:
        return next(iter(self.runs.values())).record.model

    @property
    def ablation(self) -> str | None:
        """What a NeuroSIM went without, or CONTROL, which only its name tells from any other that was trained again."""
        card = self.model.card.details
        name = card["config"]["ablation"] if self.model.given_as == "neurosim" else None
        control = self.model.name.startswith(CONTROL) and "started_from" in card
        return name if name != "none" else CONTROL if control else None

    @property
    def label(self) -> tuple[str, int | None]:
        """Its row's name and training size."""
        return self.ablation or self.model.name, self.model.train_size

    @property
    def config(self) -> str | None:
        """A reduced model must not pass for the published one."""
        return {True: "reduced", False: "published", None: None}[self.model.card.reduced]

    @property
    def training_minutes(self) -> float | None:
        minutes = self.model.card.training_minutes
        return None if minutes is None else round(minutes, 1)

    @property
    def caveat(self) -> str | None:
        """What a reader must know of how it was trained or asked."""
        record, own = next(iter(self.runs.values())).record, self.model.card.own_train_size
        remarks = [
            own not in (None, self.model.train_size) and f"its last stage saw only {own} triplets",
            record.prompt and f'prompted with "{" ".join(record.prompt.split())}"',
            record.samples > 1 and f"the mean of {record.samples} samples",
        ]
        return ", ".join(remark for remark in remarks if remark) or None


def open_runs(paths: Iterable[Path]) -> Iterator[Run]:
    """A path is a run, a folder of runs, or such a folder's NOT_RUN."""
    folders: dict[Path, Path] = {}
    for path in (path for path in paths if path.name != NOT_RUN):
        inside = [] if (path / RECORD).exists() else sorted(record.parent for record in path.glob(f"*/{RECORD}"))
        folders |= {folder.resolve(): folder for folder in inside or [path]}
    return map(open_run, folders.values())


def gather(runs: Iterable[Run]) -> list[Entry]:
    models: dict[str, dict[_Place, Run]] = defaultdict(dict)
    for run in runs:
        record, data = run.record, run.record.dataset
        if not (part := PARTS.get((data.split, record.wording))):
            log.warning("Left out %s: no table is of %s in the %s wording.", run.folder, data.split, record.wording)
            continue
        model = (
            record.model.name,
            record.model.series,
            record.model.train_size,
            record.prompt,
            record.samples,
            record.ids,
        )
        held = models[repr((model, record.seed, data.id))]
        place = _Place(part, data.fingerprint, record.limit)
        if place in held:
            raise CimnliError(
                f"{held[place].folder} and {run.folder} are both {record.model.name} on {data.split}. "
                "Give only one of them, or evaluate one under another --name."
            )
        held[place] = run
    if not models:
        raise CimnliError("None of these runs is on test, large or hard. Run `evaluate` first.")
    require_same_versions(run for held in models.values() for run in held.values())
    return [entry for held in models.values() for entry in _entries(held)]


def _entries(held: dict[_Place, Run]) -> list[Entry]:
    """One for each set of test examples. A run on large or hard joins one only if it can belong to no other."""
    tests: dict[Key, dict[str, Run]] = defaultdict(dict)
    for place, run in held.items():
        if run.record.dataset.split == "test":
            tests[place.fingerprint, place.limit][place.part] = run
    further = {place: run for place, run in held.items() if run.record.dataset.split != "test"}
    one_of_each = {key: next(iter(runs.values())) for key, runs in tests.items()}
    homes = {place: _homes(run, one_of_each) for place, run in further.items()}
    alone = []
    for place, run in further.items():
        rivals = [other for other in further if other.part == place.part and {*homes[other]} & {*homes[place]}]
        if len(homes[place]) == len(rivals) == 1:
            tests[homes[place][0]][place.part] = run
        else:
            alone.append({place.part: run})
    return [Entry({part: runs[part] for part in PARTS.values() if part in runs}) for runs in (*tests.values(), *alone)]


def _homes(run: Run, tests: Mapping[Key, Run]) -> list[Key]:
    """The runs on test that one on large or hard could stand beside."""
    limit, size = run.record.limit, run.record.dataset.instructions
    limits = {key: test.record.limit for key, test in tests.items()}
    alike = [key for key, theirs in limits.items() if theirs == limit]
    # A limit above its size left it whole.
    return alike or [key for key, theirs in limits.items() if not limit and theirs and theirs >= size]


def data_of(run: Run) -> DataLabel:
    data, limit = run.record.dataset, run.record.limit
    fewest, most = data.settings["objects"]
    ids = run.record.ids
    count = f"{len(ids)} chosen ({digest(ids)[:6]}) of {data.instructions}" if ids else str(data.instructions)
    count = f"first {limit} of {count}" if limit else count
    kind = " hard" if data.hard and data.split != "hard" else ""
    return DataLabel(
        split=f"{data.split} {data.fingerprint[:8]}",
        instructions=f"{count}{kind} instructions",
        objects=f"{fewest}-{most} objects",
        whole=not (ids or limit),
    )


def commonest_data(entries: Iterable[Entry], part: str) -> DataLabel | None:
    """That which the most of them were run on. Only those runs are set side by side."""
    used = Counter(data_of(entry.runs[part]) for entry in entries if part in entry.runs)
    return max(sorted(used), key=used.__getitem__, default=None)
