"""A table as Markdown and as LaTeX: each figure with its interval, and the data and notes beneath."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {mark: f"\\{mark}" for mark in "#$%&_{}"}
_FRACTIONS = ("human_q1", "human_q2")


def markdown(table: pd.DataFrame, title: str) -> str:
    rows, notes = _printed(table)
    listed = "".join(f"{number}. {markdown_text(note)}\n" for number, note in enumerate(notes, 1))
    return f"# {title}\n\n{markdown_grid(rows)}" + (f"\n{listed}" if listed else "")


def markdown_grid(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    header, *body = ([markdown_text(cell) for cell in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))


def markdown_text(text: str) -> str:
    """An underscore within a word is safe as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))


def latex(table: pd.DataFrame, title: str) -> str:
    """It needs booktabs and adjustbox."""
    (header, *body), notes = _printed(table)

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + r" \\"

    lines = [r"% \usepackage{booktabs, adjustbox}", r"\begin{table*}", r"\centering"]
    lines += [rf"\caption{{{_latex_text(title)}}}", r"\begin{adjustbox}{max width=\linewidth}"]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", line(header), r"\midrule"]
    lines += [*map(line, body), r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\raggedright\footnotesize"]
    lines += [rf"\par {number}. {_latex_text(note)}" for number, note in enumerate(notes, 1)]
    return "\n".join([*lines, r"\end{table*}", ""])


def with_interval(value: Any, low: Any = None, high: Any = None, digits: int = 1) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.{digits}f}" + ("" if pd.isna(low) else f" ({low:.{digits}f}\N{EN DASH}{high:.{digits}f})")


def budget(config: Any, minutes: Any) -> str:
    return ", ".join([*([] if pd.isna(config) else [config]), *([] if pd.isna(minutes) else [f"{minutes:.0f} min"])])


def _latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(mark, mark) for mark in " ".join(text.split()) if mark.isprintable())
    return re.sub("-(?=-)", "-{}", escaped).replace("\N{EN DASH}", "--")


def _printed(table: pd.DataFrame) -> tuple[list[list[str]], list[str]]:
    """The header and the rows as text, and the notes that they refer to by number."""
    bounds = {f"{name}_{end}" for name in table for end in ("low", "high")}
    shown = [name for name in table if name not in (*bounds, "data", "note", "config", "training_minutes")]
    budgeted, notes = "config" in table, list[str]()
    rows = [[*shown, *["budget"] * budgeted, "notes"]]
    for row in table.to_dict("records"):
        cells = [
            with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"], 2 if name in _FRACTIONS else 1)
            if f"{name}_low" in row
            else ("" if pd.isna(row[name]) else str(row[name]))
            for name in shown
        ]
        cells += [budget(row["config"], row["training_minutes"])] if budgeted else []
        said = [f"Data: {row['data']}"] * isinstance(row["data"], str) + [row["note"]] * isinstance(row["note"], str)
        notes += [note for note in said if note and note not in notes]
        rows.append([*cells, ", ".join(str(notes.index(note) + 1) for note in said if note)])
    return rows, notes
