"""The table and the leaderboard of a domain that is not CLEVR's. The paper has no figures to set beside those."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from cimnli.datasets.domain import CLEVR
from cimnli.eval.runs import RECORD, SUMMARY, Run
from cimnli.jobs.outputs import OutputFolder
from cimnli.jobs.spreadsheets import to_csv
from cimnli.leaderboards.entries import Entry, gather
from cimnli.leaderboards.latex import latex
from cimnli.leaderboards.layouts import BY_HOPS, PAPERS_OPERATIONS, Cell
from cimnli.leaderboards.measured import ENDS, measured_row, tell_apart
from cimnli.leaderboards.printing import markdown, printed
from cimnli.leaderboards.publishing import GENERATED, PAGE, held_runs, places_for, publish

_METRICS = ("success", "r1", "retrieval_r1")
_COLUMNS = {name.replace("/", "_"): name for name in ("all", *PAPERS_OPERATIONS, *BY_HOPS)}


def by_domain(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Those that are not of CLEVR's."""
    found: dict[str, list[Run]] = {}
    for run in (run for run in runs if run.record.dataset.domain != CLEVR):
        found.setdefault(run.record.dataset.domain, []).append(run)
    return found


def domain_title(domain: str) -> str:
    return f"Results on {domain} scenes, by operation and hops"


def domain_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each metric that a run has."""
    entries = sorted(gather(runs), key=lambda entry: (entry.model.entry.reference, entry.model.name))
    rows = []
    for metric in _METRICS:
        of_metric = []
        for entry in entries:
            for part, run in (item for item in entry.runs.items() if item[1].value(metric) is not None):
                cells = {column: Cell(part, name, metric) for column, name in _COLUMNS.items()}
                of_metric.append(measured_row(Entry({part: run}), cells, {}) | {"metric": metric, "on": part})
        tell_apart(of_metric)
        rows += of_metric
    bounds = [f"{column}_{end}" for column in _COLUMNS for end in ENDS]
    columns = ["model", "metric", "on", "train_size", "origin", *_COLUMNS, "data", "note", *bounds]
    return pd.DataFrame(rows, columns=columns).astype({"train_size": "Int64"}).round(2)


class DomainBoard:
    """Every run is checked before anything is written."""

    def __init__(self, folder: Path, added: Sequence[Run]) -> None:
        self._folder = folder
        self._output = OutputFolder(folder, "leaderboard")
        self._output.require_free([PAGE, "results.csv", "results.tex"])
        held = held_runs(folder)
        self._new = places_for(added, held, folder / "runs")
        gather([*(run for run in held if run.folder not in self._new), *self._new.values()])

    def write(self) -> Path:
        publish(self._new, (RECORD, SUMMARY))
        table = domain_table(held_runs(self._folder))
        shown, title = printed(table), domain_title(self._folder.name)
        page = f"{GENERATED}\n\n{markdown(shown, title)}"
        self._output.replace({PAGE: page, "results.csv": to_csv(table), "results.tex": latex(shown, title)})
        return self._folder / PAGE
