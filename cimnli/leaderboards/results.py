"""A table of results: measured rows, then the models that were not run, then the paper's own rows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cimnli.eval.runs import Run
from cimnli.leaderboards.entries import Entry, data_of, origin_of
from cimnli.leaderboards.layouts import Cell, Layout

Row = dict[str, Any]

PAPER = Path(__file__).parent / "paper_results.csv"  # as reported in arXiv 2305.14410
PAPERS_DATA = "the authors' own"
NOTE_BREAK = "; "  # between the remarks in a measured row's note
_ENDS = ("low", "high")


def results(layout: Layout, entries: Sequence[Entry], absent: Mapping[str, str]) -> pd.DataFrame:
    admitted = [entry for entry in entries if layout.admits(entry) and _applies(entry, layout.cells)]
    admitted.sort(key=lambda entry: (entry.model.name, entry.model.train_size or 0))
    rows = _over_seeds(admitted, layout) if layout.paper == 20 else [_measured(e, layout.cells) for e in admitted]
    paper = list(paper_rows(layout.paper, layout.cells))
    missing = dict.fromkeys(row["model"] for row in paper).keys() - {row["model"] for row in rows}
    rows += [{"model": name, "origin": "not run", "note": absent[name]} for name in absent if name in missing]
    hard = ["trained_for_hard"] * any(cell.part == "hard" for cell in layout.cells.values())
    bounds = [f"{column}_{end}" for column in layout.cells for end in _ENDS]
    columns = ["model", "train_size", "origin", *layout.cells, *hard, "data", "note", "config", "training_minutes"]
    return pd.DataFrame([*rows, *paper], columns=[*columns, *bounds]).astype({"train_size": "Int64"})


def paper_rows(number: int | None, cells: Mapping[str, Cell]) -> Iterator[Row]:
    figures = pd.read_csv(PAPER)
    columns = {(_papers_slice(cell), cell.metric): name for name, cell in cells.items()}
    chosen = figures[figures["table"] == number]
    for (model, size), rows in chosen.groupby(["model", "train_size"], sort=False, dropna=False):
        values = {columns[row.slice, row.metric]: row.value for row in rows.itertuples()}
        yield {"model": model, "train_size": size, "origin": "paper", **values, "data": PAPERS_DATA}


def estimate(run: Run | None, slice: str, metric: str) -> dict[str, float]:
    """value, low and high. Empty if it was not computed."""
    if run is None or run.value(metric, slice) is None:
        return {}
    rows = run.summary[(run.summary["metric"] == metric) & (run.summary["slice"] == slice)]
    return {name: float(rows[name].iloc[0]) for name in ("value", *_ENDS)}


def _papers_slice(cell: Cell) -> str:
    return f"large/{cell.slice}".removesuffix("/all") if cell.part == "large" else cell.slice


def _applies(entry: Entry, cells: Mapping[str, Cell]) -> bool:
    """Not where none of the table's metrics was asked for, nor an editor in a table of retrievers or the reverse."""
    summaries = ((entry.runs[cell.part].summary, cell.metric) for cell in cells.values() if cell.part in entry.runs)
    notes = (summary.loc[summary["metric"] == metric, "note"] for summary, metric in summaries)
    return any(len(note) and not note.iloc[0].startswith("not computed: not a") for note in notes)


def _measured(entry: Entry, cells: Mapping[str, Cell]) -> Row:
    model = entry.model
    row: Row = {"model": model.name, "train_size": model.train_size, "origin": "measured"}
    row |= {"config": entry.config, "training_minutes": entry.training_minutes}
    row["trained_for_hard"] = {True: "yes", False: "no", None: None}[model.trained_for_hard]
    notes = defaultdict(list)
    for column, cell in cells.items():
        run = entry.runs.get(cell.part)
        for name, figure in estimate(run, cell.slice, cell.metric).items():
            row[column if name == "value" else f"{column}_{name}"] = figure
        for note in _notes(run, cell):
            notes[note].append(column)
    used = (run for part, run in entry.runs.items() if any(cell.part == part for cell in cells.values()))
    row["data"] = "; ".join(dict.fromkeys(map(data_of, used)))
    said = [note if len(columns) == len(cells) else f"{', '.join(columns)}: {note}" for note, columns in notes.items()]
    row["note"] = NOTE_BREAK.join(_unbroken(remark) for remark in (entry.caveat, *said) if remark)
    return row


def _unbroken(remark: str) -> str:
    return re.sub(f"{NOTE_BREAK}(.?)", lambda found: f". {found[1].upper()}", remark)


def _notes(run: Run | None, cell: Cell) -> Iterator[str]:
    """Why a cell is empty, or what a reader of its figure must know."""
    if run is None:
        yield f"not run on {cell.part}"
    elif (rows := run.summary[run.summary["metric"] == cell.metric]).empty:
        yield "not among the run's metrics"
    else:
        yield from filter(None, rows["note"])
        if run.value(cell.metric, cell.slice) is None:
            yield from [f"no {cell.slice} examples"] if rows["value"].notna().any() else []
        elif run.record.failures and not cell.metric.startswith("retrieval"):
            yield f"{run.record.failures} examples of {run.record.dataset.split} gave no image and count as misses"


def _over_seeds(entries: Sequence[Entry], layout: Layout) -> list[Row]:
    """One row for the runs that differ only in their training seed: their mean, and the span of their intervals."""
    groups: dict[tuple[Any, ...], dict[int, Entry]] = defaultdict(dict)
    for entry in entries:
        run, card = entry.runs["test"], entry.model.card
        recipe = [card.get(key) for key in ("config", "data", "minutes", "own_train_size")]
        base = card.get("started_from", {}).get("weights_sha256", "")
        groups[entry.ablation != "none", entry.ablation, repr(recipe), base, origin_of(run), data_of(run)][
            card["seed"]
        ] = entry
    rows = []
    for (ablated, name, *_), by_seed in sorted(groups.items()):
        seeds = pd.DataFrame(_measured(entry, layout.cells) for entry in by_seed.values())
        row = seeds.iloc[0].to_dict() | {"model": name if ablated else "neurosim"}
        row["training_minutes"] = round(seeds["training_minutes"].mean(), 1)
        spread = []
        for column in (column for column in layout.cells if column in seeds):
            row[column] = seeds[column].mean(skipna=False)
            row |= {f"{column}_low": seeds[f"{column}_low"].min(), f"{column}_high": seeds[f"{column}_high"].max()}
            spread.append(f"{column} {', '.join(f'{value:.1f}' for value in seeds[column])}")
        remarks = [f"the mean of {len(seeds)} seeds, and the span of their intervals", row["note"]]
        remarks.append(f"by seed: {' and '.join(spread)}")
        rows.append(row | {"note": NOTE_BREAK.join(filter(None, remarks))})
    return rows
