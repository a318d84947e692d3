"""A table as readers see it in any markup: each figure with its interval, and the data and notes by number."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from cimnli.jobs.markdown import markdown_grid, markdown_text
from cimnli.leaderboards.measured import NOTE_BREAK

_FRACTIONS = ("human_q1", "human_q2")
_IN_THE_NOTES_OR_BUDGET = ("data", "note", "config", "training_minutes")


class Text(NamedTuple):
    text: str
    interval: str = ""

    def inline(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


Row = list[Text]  # its last cell has the numbers of its notes


@dataclass(frozen=True)
class Printed:
    header: list[str]
    figures: list[str]  # the columns that have intervals
    rows: list[Row]
    notes: list[str]

    def notes_of(self, rows: Iterable[Row]) -> dict[int, str]:
        numbers = {int(number) for row in rows for number in row[-1].text.split(", ") if number}
        return {number: self.notes[number - 1] for number in sorted(numbers)}


def printed(table: pd.DataFrame) -> Printed:
    figures = [name for name in table if f"{name}_low" in table]
    bounds = [f"{name}_{end}" for name in figures for end in ("low", "high")]
    shown = [name for name in table if name not in (*bounds, *_IN_THE_NOTES_OR_BUDGET)]
    budgeted = "config" in table
    rows = []
    notes = list[str]()
    for row in table.to_dict("records"):
        cells = [
            figure(row[name], row[f"{name}_low"], row[f"{name}_high"], 2 if name in _FRACTIONS else 1)
            if name in figures
            else Text("" if pd.isna(row[name]) else str(row[name]))
            for name in shown
        ]
        cells += [Text(budget(row["config"], row["training_minutes"]))] if budgeted else []
        said = _said(row)
        notes += [note for note in said if note not in notes]
        rows.append([*cells, Text(", ".join(map(str, sorted(notes.index(note) + 1 for note in said))))])
    return Printed([*shown, *["budget"] * budgeted, "notes"], figures, rows, notes)


def markdown(table: Printed, title: str) -> str:
    grid = markdown_grid([table.header, *([cell.inline() for cell in row] for row in table.rows)])
    listed = "".join(f"{number}. {markdown_text(note)}\n" for number, note in enumerate(table.notes, 1))
    return f"# {title}\n\n{grid}" + (f"\n{listed}" if listed else "")


def figure(value: Any, low: Any = None, high: Any = None, digits: int = 1) -> Text:
    if pd.isna(value):
        return Text("")
    return Text(f"{value:.{digits}f}", "" if pd.isna(low) else f"{low:.{digits}f}\N{EN DASH}{high:.{digits}f}")


def budget(config: Any, minutes: Any) -> str:
    return ", ".join([*([] if pd.isna(config) else [config]), *([] if pd.isna(minutes) else [f"{minutes:.0f} min"])])


def _said(row: dict[Any, Any]) -> list[str]:
    """A measured row's remarks stand apart, so that one that many rows share is printed once."""
    data, note = (row[name] if isinstance(row[name], str) else "" for name in ("data", "note"))
    remarks = note.split(NOTE_BREAK) if row["origin"] == "measured" else [note]
    return list(dict.fromkeys(filter(None, [data and f"Data: {data}", *remarks])))
