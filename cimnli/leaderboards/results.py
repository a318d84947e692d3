"""A table of results: measured rows, then the models that were not run, then the paper's own rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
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
    _tell_apart(rows)
    paper = [row for row in paper_rows(layout.weak_rows, layout.cells) if row["model"] == "neurosim"]
    paper += paper_rows(layout.paper, layout.cells)
    rows += list(_not_run(absent, {*layout.models, *(row["model"] for row in paper)}, rows))
    hard = ["trained_for_hard"] * any(cell.part == "hard" for cell in layout.cells.values())
    bounds = [f"{column}_{end}" for column in layout.cells for end in _ENDS]
    columns = ["model", "train_size", "origin", *layout.cells, *hard, "data", "note", "config", "training_minutes"]
    return pd.DataFrame([*rows, *paper], columns=[*columns, *bounds]).astype({"train_size": "Int64"})


def paper_rows(number: int | None, cells: Mapping[str, Cell]) -> Iterator[Row]:
    figures = pd.read_csv(PAPER)
    columns = {(_papers_slice(cell), cell.metric): name for name, cell in cells.items()}
    chosen = figures[figures["table"] == number]
    for (model, size), rows in chosen.groupby(["model", "train_size"], sort=False, dropna=False):
        found = {(row.slice, row.metric): row.value for row in rows.itertuples()}
        values = {name: found[key] for key, name in columns.items() if key in found}
        yield {"model": model, "train_size": size, "origin": "paper", **values, "data": PAPERS_DATA}


def estimate(run: Run | None, slice: str, metric: str) -> dict[str, float]:
    """value, low and high. Empty if it was not computed."""
    if run is None or run.value(metric, slice) is None:
        return {}
    rows = run.summary[(run.summary["metric"] == metric) & (run.summary["slice"] == slice)]
    return {name: float(rows[name].iloc[0]) for name in ("value", *_ENDS)}


def _not_run(absent: Mapping[str, str], models: Collection[str], measured: Sequence[Row]) -> Iterator[Row]:
    """A name may end in a training size, as timgan-54000 does."""
    ran = {known for row in measured for known in (row["model"], f"{row['model']}-{row['train_size']}")}
    for name, reason in absent.items():
        model, _, size = name.rpartition("-")
        sized = size.isdecimal() and len(size) < 10
        if (model if sized else name) in models and name not in ran:
            named = {"model": model, "train_size": int(size)} if sized else {"model": name}
            yield named | {"origin": "not run", "note": reason}


def _tell_apart(rows: Sequence[Row]) -> None:
    """Other weights, options or seeds under one name would make rows that read alike."""
    labels = [(row["model"], row["train_size"], row["data"]) for row in rows]
    counts = Counter(labels)
    for row, label in zip(rows, labels, strict=True):
        if counts[label] > 1:
            row["note"] = NOTE_BREAK.join(filter(None, [_unbroken(f"from the run {row['run']}"), row["note"]]))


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
    used = [run for part, run in entry.runs.items() if any(cell.part == part for cell in cells.values())]
    row["run"] = used[0].folder.resolve().name
    row["data"] = "; ".join(dict.fromkeys(map(data_of, used)))
    said = [note if len(columns) == len(cells) else f"{', '.join(columns)}: {note}" for note, columns in notes.items()]
    row["note"] = NOTE_BREAK.join(_unbroken(remark) for remark in (entry.caveat, *said) if remark)
    return row


def _unbroken(remark: str) -> str:
    return re.sub(f"{NOTE_BREAK}(.?)", lambda found: f". {found[1].upper()}", remark)


def _notes(run: Run | None, cell: Cell) -> Iterator[str]:
    """Why a cell is empty, or what a reader of its figure must know."""
    if run is None:
        yield f"not run on this dataset's {cell.part}" if cell.part != "direct" else "not run in the direct wording"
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
    names = [row["model"] for row in paper_rows(layout.paper, layout.cells)]  # neurosim, then its ablations
    groups: dict[tuple[Any, ...], dict[int, Entry]] = defaultdict(dict)
    for entry in entries:
        run, card = entry.runs["test"], entry.model.card
        fitted = card["config"]["change"]["least_squares_start"]
        recipe = [card.get(key) for key in ("config", "data", "minutes", "own_train_size")]
        base = card.get("started_from", {}).get("weights_sha256", "")
        order = names.index(entry.ablation) if entry.ablation != "none" else 0
        groups[fitted, order, repr(recipe), base, origin_of(run), data_of(run)][card["seed"]] = entry
    rows = []
    for (fitted, order, *_), by_seed in sorted(groups.items()):
        seeds = pd.DataFrame(_measured(entry, layout.cells) for _, entry in sorted(by_seed.items()))
        row = seeds.iloc[0].to_dict() | {"model": names[order]}
        row["training_minutes"] = round(seeds["training_minutes"].mean(), 1)
        spread = []
        for column in (column for column in layout.cells if column in seeds):
            row[column] = seeds[column].mean(skipna=False)
            row |= {f"{column}_low": seeds[f"{column}_low"].min(), f"{column}_high": seeds[f"{column}_high"].max()}
            spread.append(f"{column} {', '.join(f'{value:.1f}' for value in seeds[column])}")
        remarks = [f"the mean of {len(seeds)} seeds, and the span of their intervals", row["note"]]
        remarks += ["the control, whose manipulation networks were trained again with every loss"] * (not order)
        remarks += ["its change network had a least-squares start, which mutes the change ablations"] * fitted
        remarks += [f"by seed: {' and '.join(spread)}"]
        rows.append(row | {"note": NOTE_BREAK.join(filter(None, remarks))})
    return rows
