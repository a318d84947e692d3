"""The table of runs on reasoning splits: success by kind, and the reasoning gap."""

import logging
from collections.abc import Sequence

import pandas as pd

from cimnli.datasets.kinds import IMPOSSIBLE, KINDS
from cimnli.eval.gap import direct_and_original, reasoning_gap
from cimnli.eval.runs import Run, require_same_versions
from cimnli.leaderboards.entries import Entry
from cimnli.leaderboards.layouts import Cell
from cimnli.leaderboards.measured import ENDS, NOTE_BREAK, measured_row, tell_apart

NAME, TITLE = "reasoning", "Success by kind of reasoning, and the reasoning gap"
CLASSES = EDITORS, REWRITERS, REFERENCES = ("editor", "rewrites the instruction", "reference")
_CELLS = {name: Cell("test", name, "success") for name in ("all", *KINDS, IMPOSSIBLE)}
FIGURES = [*_CELLS, "direct", "gap"]

log = logging.getLogger(__name__)


def reasoning_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run in the original wording, the best of each class first."""
    require_same_versions(runs)
    rows = []
    for run in runs:
        pair = direct_and_original(run, runs)
        if run.record.wording != "original":
            if not pair:
                log.warning("Left out %s: a row needs the model's run in the original wording.", run.folder)
            continue
        model = run.record.model
        row = measured_row(Entry({"test": run}), _CELLS, {})
        row["class"] = REFERENCES if model.entry.reference else REWRITERS if model.card.rewrites else EDITORS
        if judged := run.record.metrics.get("success"):  # which a paper must state
            row["note"] = NOTE_BREAK.join(filter(None, [row["note"], f"judge version {judged.version}"]))
        if pair:
            overall = reasoning_gap(*pair).set_index("slice").loc["all"]
            row |= {"gap": overall["gap"], "gap_low": overall["low"], "gap_high": overall["high"]}
            direct = measured_row(Entry({"test": pair[0]}), {"direct": _CELLS["all"]}, {})
            row |= {name: figure for name, figure in direct.items() if name.startswith("direct")}
        rows.append(row)
    tell_apart(rows)
    rows.sort(key=lambda row: (row["data"], CLASSES.index(row["class"]), -row.get("all", 0), row["model"]))
    bounds = [f"{name}_{end}" for name in FIGURES for end in ENDS]
    columns = ["model", "class", "train_size", "origin", *FIGURES, "data", "note", *bounds]
    return pd.DataFrame(rows, columns=columns).astype({"train_size": "Int64"}).round(2)
