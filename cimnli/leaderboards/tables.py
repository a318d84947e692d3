"""`cimnli tables`: every table of the paper and our own, as CSV, Markdown and LaTeX, with two plots."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cimnli.jobs.files import write
from cimnli.jobs.spreadsheets import to_csv
from cimnli.leaderboards.absences import read_reasons
from cimnli.leaderboards.entries import gather, open_runs
from cimnli.leaderboards.latex import latex
from cimnli.leaderboards.layouts import LAYOUTS
from cimnli.leaderboards.markdown import markdown
from cimnli.leaderboards.other_tables import dataset_statistics, human_study
from cimnli.leaderboards.plots import plots
from cimnli.leaderboards.printing import printed
from cimnli.leaderboards.results import results

_TITLES = {name: layout.title for name, layout in LAYOUTS.items()}
_TITLES |= {"table6": "The human study", "table9": "Statistics of CIM-NLI", "table10": "Statistics of CIM-NLI-LARGE"}


def tables(
    runs: str | Path | Iterable[str | Path] = "runs",
    out: str | Path = "tables",
    *,
    statistics: str | Path | None = None,
    study: str | Path | None = None,
) -> dict[str, pd.DataFrame]:
    """Writes `table2.csv` and so on. A path is a run, or a folder of runs. See docs/tables.md."""
    paths = [Path(path) for path in ([runs] if isinstance(runs, str | Path) else runs)]
    entries, absent = gather(open_runs(paths)), read_reasons(paths)
    made = {name: results(layout, entries, absent) for name, layout in LAYOUTS.items()}
    made |= {"table6": human_study(_path(study))} | dataset_statistics(_path(statistics))
    made = dict(sorted(made.items(), key=lambda item: int(item[0][5:]) if item[0].startswith("table") else 99))
    for name, table in made.items():
        made[name] = table.round(2) if name in LAYOUTS else table  # the others round for themselves, and only once
        write(Path(out, f"{name}.csv"), to_csv(made[name]))
        shown = printed(table)
        write(Path(out, f"{name}.md"), markdown(shown, title(name)))
        write(Path(out, f"{name}.tex"), latex(shown, title(name)))
    for name, picture in plots(entries).items():
        if picture:
            write(Path(out, f"{name}.png"), picture)
        else:  # one of earlier runs would pass for a plot of these
            Path(out, f"{name}.png").unlink(missing_ok=True)
    return made


def title(name: str) -> str:
    return f"{_TITLES[name]} (the paper's Table {name[5:]})" if name.startswith("table") else _TITLES[name]


def _path(given: str | Path | None) -> Path | None:
    return None if given is None else Path(given)
