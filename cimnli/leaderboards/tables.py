"""`cimnli tables`: the paper's Tables 2, 3 and 4, with measured rows above the paper's own."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cimnli.errors import CimnliError
from cimnli.eval.runs import RECORD, Run, open_run
from cimnli.jobs.files import write


class Cell(NamedTuple):
    split: str
    slice: str
    metric: str


TABLES = {
    2: {metric: Cell("test", "all", metric) for metric in ("fid", "r1", "r3", "rsim")},
    3: {
        "large_r1": Cell("large", "all", "r1"),
        "large_r3": Cell("large", "all", "r3"),
        "zh_r1": Cell("test", "zh", "r1"),
        "mh_r1": Cell("test", "mh", "r1"),
    },
    4: {metric: Cell("test", "all", metric) for metric in ("retrieval_r1", "retrieval_r3")},
}
_BUDGET = ("config", "training_minutes")
_PAPER = Path(__file__).parent / "paper_results.csv"  # as reported in arXiv 2305.14410

log = logging.getLogger(__name__)


def tables(runs: str | Path | Iterable[str | Path] = "runs", out: str | Path = "tables") -> dict[str, pd.DataFrame]:
    """Writes `table2.csv` and so on. A path is a run, or a folder of runs."""
    models = _by_model(_open_all([runs] if isinstance(runs, str | Path) else runs))
    made = {}
    for number, cells in TABLES.items():
        measured = (_measured_row(splits, cells) for splits in models)
        rows = [*(row for row in measured if row), *_paper_rows(number, cells)]
        table = pd.DataFrame(rows, columns=["model", "train_size", "origin", *cells, "data", "note", *_BUDGET])
        made[f"table{number}"] = table.astype({"train_size": "Int64"})
    for name, table in made.items():
        write(Path(out) / f"{name}.csv", table.assign(model=table["model"].map(_as_text)).to_csv(index=False))
    return made


def _open_all(paths: Iterable[str | Path]) -> Iterator[Run]:
    folders: dict[Path, Path] = {}
    for path in map(Path, paths):
        inside = [] if (path / RECORD).exists() else sorted(record.parent for record in path.glob(f"*/{RECORD}"))
        folders |= {folder.resolve(): folder for folder in inside or [path]}
    return map(open_run, folders.values())


def _by_model(runs: Iterable[Run]) -> list[dict[str, Run]]:
    """Each model's runs by split. Only runs of one model on one dataset share a row."""
    models: dict[str, dict[str, Run]] = defaultdict(dict)
    first = None
    for run in runs:
        record, data = run.record, run.record.dataset
        if data.split not in ("test", "large") or record.wording != "original":
            log.warning("Left out %s: the paper's tables are of test and large, in the original wording.", run.folder)
            continue
        first = first or run
        if record.metrics != first.record.metrics:
            raise CimnliError(
                f"{first.folder} and {run.folder} have different versions of the metrics. Evaluate the older again."
            )
        settings = {name: value for name, value in data.settings.items() if name != "objects"}
        model = record.model.name, record.model.series, record.model.train_size
        splits = models[repr((model, record.seed, record.limit, data.seed, settings))]
        if data.split in splits:
            raise CimnliError(
                f"{splits[data.split].folder} and {run.folder} are both {record.model.name} on {data.split}. "
                "Give only one of them, or evaluate one under another --name."
            )
        splits[data.split] = run
    if not models:
        raise CimnliError("None of these runs is on test or large in the original wording. Run `evaluate` first.")
    return list(models.values())


def _measured_row(splits: dict[str, Run], cells: dict[str, Cell]) -> dict[str, Any] | None:
    used = {split: run for split, run in splits.items() if any(cell.split == split for cell in cells.values())}
    if not used:
        return None
    model = next(iter(used.values())).record.model
    row: dict[str, Any] = {"model": model.name, "train_size": model.train_size, "origin": "measured"}
    row |= _budget(model.card)
    notes = defaultdict(list)
    for column, cell in cells.items():
        run = splits.get(cell.split)
        if run and (value := run.value(cell.metric, cell.slice)) is not None:
            row[column] = round(value, 2)
        for note in _notes(run, cell):
            notes[note].append(column)
    row["data"] = "; ".join(_data(run) for run in used.values())
    row["note"] = "; ".join(f"{', '.join(columns)}: {note}" for note, columns in notes.items())
    return row


def _budget(card: dict[str, Any]) -> dict[str, Any]:
    """A reduced model must not pass for the published one. Anyone may have written the card."""
    reduced, minutes = card.get("reduced"), card.get("training_minutes")
    return {
        "config": ("reduced" if reduced else "published") if isinstance(reduced, bool) else None,
        "training_minutes": round(minutes, 1) if isinstance(minutes, int | float) else None,
    }


def _notes(run: Run | None, cell: Cell) -> Iterator[str]:
    """Why a cell is empty, or what a reader of its figure must know."""
    if run is None:
        yield f"not run on {cell.split}"
    elif (rows := run.summary[run.summary["metric"] == cell.metric]).empty:
        yield "not among the run's metrics"
    else:
        yield from filter(None, rows["note"])
        if run.value(cell.metric, cell.slice) is None:
            yield from [f"no {cell.slice} examples"] if rows["value"].notna().any() else []
        elif run.record.failures and not cell.metric.startswith("retrieval"):
            yield f"{run.record.failures} examples of {cell.split} gave no image and count as misses"


def _data(run: Run) -> str:
    data, limit = run.record.dataset, run.record.limit
    fewest, most = data.settings["objects"]
    count = f"first {limit} of {data.instructions}" if limit else str(data.instructions)
    return f"{data.split} {data.fingerprint[:8]}, {count} instructions, {fewest}-{most} objects"


def _paper_rows(number: int, cells: dict[str, Cell]) -> Iterator[dict[str, Any]]:
    figures = pd.read_csv(_PAPER)
    columns = {("large" if cell.split == "large" else cell.slice, cell.metric): name for name, cell in cells.items()}
    for (model, size), rows in figures[figures["table"] == number].groupby(["model", "train_size"], sort=False):
        values = {columns[row.slice, row.metric]: row.value for row in rows.itertuples()}
        yield {"model": model, "train_size": size, "origin": "paper", **values, "data": "the authors' own"}


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
