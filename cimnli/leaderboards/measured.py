"""A measured row of a table: its figures, its data and budget, and what a reader must know of them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from os.path import commonpath
from typing import Any

import pandas as pd

from cimnli.eval.runs import Run
from cimnli.leaderboards.absences import Reasons
from cimnli.leaderboards.entries import CONTROL, Entry, data_of
from cimnli.leaderboards.layouts import Cell

Row = dict[str, Any]

NOTE_BREAK = "; "  # between the remarks in a row's note
ENDS = ("low", "high")


def measured_row(entry: Entry, cells: Mapping[str, Cell], reasons: Reasons) -> Row:
    model = entry.model
    row: Row = {"model": model.name, "train_size": model.train_size, "origin": "measured"}
    row |= {"config": entry.config, "training_minutes": entry.training_minutes}
    row["trained_for_hard"] = {True: "yes", False: "no", None: None}[model.trained_for_hard]
    notes = defaultdict(list)
    for column, cell in cells.items():
        run = entry.runs.get(cell.part)
        estimate = run.estimate(cell.metric, cell.slice) if run else {}
        for name, figure in estimate.items():
            row[column if name == "value" else f"{column}_{name}"] = figure
        for note in _notes(run, cell) if run else [_why_not(entry, cell.part, reasons)]:
            notes[note].append(column)
    used = [run for part, run in entry.runs.items() if any(cell.part == part for cell in cells.values())]
    row["folder"] = used[0].folder.resolve()
    row["data"] = "; ".join(dict.fromkeys(str(data_of(run)) for run in used))
    said = [note if len(columns) == len(cells) else f"{', '.join(columns)}: {note}" for note, columns in notes.items()]
    row["note"] = NOTE_BREAK.join(_unbroken(remark) for remark in (entry.caveat, *said) if remark)
    return row


def over_seeds(entries: Sequence[Entry], cells: Mapping[str, Cell], names: list[str], reasons: Reasons) -> list[Row]:
    """One row for the runs that differ only in their training seed: their mean, and the span of their intervals."""
    groups: dict[tuple[Any, ...], dict[int, Entry]] = defaultdict(dict)
    for entry in entries:
        run = entry.runs["test"]
        card = entry.model.card.details
        fitted = card["config"]["change"]["least_squares_start"]
        recipe = [entry.model.card.own_train_size, *(card.get(key) for key in ("config", "data", "minutes"))]
        base = card.get("started_from", {}).get("weights_sha256", "")
        group = fitted, names.index(entry.label[0]), repr(recipe), base, run.record.dataset.id, data_of(run)
        groups[group][card["seed"]] = entry
    rows = []
    for (fitted, order, *_), by_seed in sorted(groups.items()):
        seeds = pd.DataFrame(measured_row(entry, cells, reasons) for _, entry in sorted(by_seed.items()))
        row = seeds.iloc[0].to_dict() | {"model": names[order]}
        row["training_minutes"] = round(seeds["training_minutes"].mean(), 1)
        spread = []
        for column in (column for column in cells if column in seeds):
            row[column] = seeds[column].mean(skipna=False)
            row |= {f"{column}_low": seeds[f"{column}_low"].min(), f"{column}_high": seeds[f"{column}_high"].max()}
            spread.append(f"{column} {', '.join(f'{value:.1f}' for value in seeds[column])}")
        failure = _reason(by_seed[min(by_seed)], "test", reasons)
        remarks = [
            f"the mean of {len(seeds)} seeds, and the span of their intervals",
            row["note"],
            failure and _unbroken(f"another seed was not run: {failure}"),
            names[order] == CONTROL and "neurosim, with its manipulation networks trained again on every loss",
            fitted and "its change network had a least-squares start, which mutes the change ablations",
            f"by seed: {' and '.join(spread)}",
        ]
        rows.append(row | {"note": NOTE_BREAK.join(filter(None, remarks))})
    return rows


def tell_apart(rows: Sequence[Row]) -> None:
    """Other weights, options or seeds under one name would make rows that read alike."""
    alike = defaultdict(list)
    for row in rows:
        alike[row["model"], row["train_size"], row["data"]].append(row)
    for twins in (group for group in alike.values() if len(group) > 1):
        shared = commonpath([row["folder"] for row in twins])
        for row in twins:
            remark = _unbroken(f"from the run {row['folder'].relative_to(shared).as_posix()}")
            row["note"] = NOTE_BREAK.join(filter(None, [remark, row["note"]]))


def _notes(run: Run, cell: Cell) -> Iterator[str]:
    """Why a cell is empty, or what a reader of its figure must know."""
    if not (notes := run.notes(cell.metric)):
        yield "not among the run's metrics"
    else:
        yield from filter(None, notes)
        if run.value(cell.metric, cell.slice) is None:
            yield from [f"no {cell.slice} examples"] if cell.metric in run.record.metrics else []
        elif run.record.failures and not cell.metric.startswith("retrieval"):
            yield run.record.failures_in_words


def _why_not(entry: Entry, part: str, reasons: Reasons) -> str:
    where = "in the direct wording" if part == "direct" else f"on this dataset's {part}"
    return ": ".join(filter(None, [f"not run {where}", _reason(entry, part, reasons)]))


def _reason(entry: Entry, part: str, reasons: Reasons) -> str | None:
    return next((why for absence, why in reasons.items() if absence.is_of(*entry.label) and absence.part == part), None)


def _unbroken(remark: str) -> str:
    return re.sub(f"{NOTE_BREAK}(.?)", lambda found: f". {found[1].upper()}", remark)
