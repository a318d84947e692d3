"""A table of results: measured rows, then the models that were not run, then the paper's own rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from cimnli.leaderboards.absences import Reasons
from cimnli.leaderboards.entries import CONTROL, Entry
from cimnli.leaderboards.layouts import Cell, Layout
from cimnli.leaderboards.measured import ENDS, Row, measured_row, over_seeds, tell_apart

PAPER = Path(__file__).parent / "paper_results.csv"  # as reported in arXiv 2305.14410
PAPERS_DATA = "the authors' own"


def results(layout: Layout, entries: Sequence[Entry], reasons: Reasons) -> pd.DataFrame:
    admitted = [entry for entry in entries if layout.admits(entry) and _applies(entry, layout.cells)]
    admitted.sort(key=lambda entry: (entry.model.name, entry.model.train_size or 0))
    paper = [row for row in paper_rows(layout.weak_rows, layout.cells) if row["model"] == "neurosim"]
    paper += paper_rows(layout.paper, layout.cells)
    models = [*layout.models, *(row["model"] for row in paper)]
    if layout.paper == 20:  # the control stands for the paper's own model
        models = [CONTROL if model == "neurosim" else model for model in models]
        rows = over_seeds(admitted, layout.cells, models, reasons)
    else:
        rows = [measured_row(entry, layout.cells, reasons) for entry in admitted]
    tell_apart(rows)
    rows += _not_run(reasons, models, {cell.part for cell in layout.cells.values()}, rows)
    hard = ["trained_for_hard"] * any(cell.part == "hard" for cell in layout.cells.values())
    bounds = [f"{column}_{end}" for column in layout.cells for end in ENDS]
    columns = ["model", "train_size", "origin", *layout.cells, *hard, "data", "note", "config", "training_minutes"]
    return pd.DataFrame([*rows, *paper], columns=[*columns, *bounds]).astype({"train_size": "Int64"})


def paper_rows(number: int | None, cells: Mapping[str, Cell]) -> Iterator[Row]:
    columns = {(_papers_slice(cell), cell.metric): name for name, cell in cells.items()}
    for (model, size), found in _papers_figures().get(number, {}).items():
        values = {name: found[key] for key, name in columns.items() if key in found}
        yield {"model": model, "train_size": size, "origin": "paper", **values, "data": PAPERS_DATA}


@cache
def _papers_figures() -> dict[int | None, dict[tuple[str, int | None], dict[tuple[str, str], float]]]:
    """By table, then by model and training size, then by slice and metric."""
    tables: dict[Any, Any] = {}
    for row in pd.read_csv(PAPER).to_dict("records"):
        size = None if pd.isna(row["train_size"]) else int(row["train_size"])
        figures = tables.setdefault(row["table"], {}).setdefault((row["model"], size), {})
        figures[row["slice"], row["metric"]] = row["value"]
    return tables


def _not_run(reasons: Reasons, models: Collection[str], parts: Collection[str], measured: Sequence[Row]) -> list[Row]:
    rows = {}
    for absence, reason in reasons.items():
        model, size, part = absence
        ran = any(absence.is_of(row["model"], row["train_size"]) for row in measured)
        if model in models and part in (None, *parts) and not ran:
            rows[model, size] = {"model": model, "train_size": size, "origin": "not run", "note": reason}
    return list(rows.values())


def _papers_slice(cell: Cell) -> str:
    return f"large/{cell.slice}".removesuffix("/all") if cell.part == "large" else cell.slice


def _applies(entry: Entry, cells: Mapping[str, Cell]) -> bool:
    """Not where none of the table's metrics was asked for, nor an editor in a table of retrievers or the reverse."""
    notes = (entry.runs[cell.part].notes(cell.metric) for cell in cells.values() if cell.part in entry.runs)
    return any(note and not note[0].startswith("not computed: not a") for note in notes)
