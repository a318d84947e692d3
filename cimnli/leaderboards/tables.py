"""`cimnli tables`: every table of the paper and our own, as CSV, Markdown and LaTeX, with two plots."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cimnli.datasets.domain import domain_files
from cimnli.jobs.outputs import OutputFolder, require_apart
from cimnli.jobs.spreadsheets import to_csv
from cimnli.leaderboards import reasoning
from cimnli.leaderboards.absences import read_reasons
from cimnli.leaderboards.domains import by_domain, domain_table, domain_title
from cimnli.leaderboards.entries import gather, open_runs
from cimnli.leaderboards.latex import latex
from cimnli.leaderboards.layouts import LAYOUTS
from cimnli.leaderboards.other_tables import dataset_statistics, human_study
from cimnli.leaderboards.printing import markdown, printed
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
    """Writes `table2.csv` and so on. A path is a run, or a folder of runs. See docs/reference/tables.md."""
    paths = [Path(path) for path in ([runs] if isinstance(runs, str | Path) else runs)]
    opened = list(open_runs(paths))
    require_apart(Path(out), [*paths, *(run.folder for run in opened), _path(statistics), _path(study)])
    folder = tables_folder(Path(out))
    by_kind = [run for run in opened if run.record.dataset.reasoning]
    elsewhere = by_domain(opened)
    others = [run for run in opened if not run.record.dataset.reasoning and run.record.dataset.domain not in elsewhere]
    made: dict[str, pd.DataFrame] = {}
    files: dict[str, str | bytes | None] = {}
    if others or not (by_kind or elsewhere):
        from cimnli.leaderboards.plots import plots  # Matplotlib is slow to import, and a benchmark's table has no plot

        entries = gather(others)
        absent = read_reasons(paths)
        made = {name: results(layout, entries, absent) for name, layout in LAYOUTS.items()}
        made |= {"table6": human_study(_path(study))} | dataset_statistics(_path(statistics))
        made = dict(sorted(made.items(), key=lambda item: int(item[0][5:]) if item[0].startswith("table") else 99))
        files = {f"{name}.png": picture for name, picture in plots(entries).items()}
    if by_kind:
        made[reasoning.NAME] = reasoning.reasoning_table(by_kind)
    made |= {domain: domain_table(own) for domain, own in elsewhere.items()}
    # A table of an earlier call must not pass for one of these runs.
    names = (*_TITLES, reasoning.NAME, *domain_files())
    files = {f"{name}.{kind}": None for name in names for kind in ("csv", "md", "tex")} | files
    for name, table in made.items():
        made[name] = table.round(2) if name in LAYOUTS else table  # the others round for themselves, and only once
        shown = printed(table)
        files[f"{name}.csv"] = to_csv(made[name])
        files[f"{name}.md"] = markdown(shown, title(name))
        files[f"{name}.tex"] = latex(shown, title(name))
    folder.replace(files)
    return made


def tables_folder(out: Path) -> OutputFolder:
    """Refuses one in which a table would replace a file of the user's."""
    names = [f"{name}.{kind}" for name in _TITLES for kind in ("csv", "md", "tex")]
    released = all((out / name).is_file() for name in names if not name.startswith("table19"))  # release 1 lacked it
    folder = OutputFolder(out, "tables", released=released)
    folder.require_free(names)
    return folder


def title(name: str) -> str:
    if name == reasoning.NAME:
        return reasoning.TITLE
    if name not in _TITLES:
        return domain_title(name)
    return f"{_TITLES[name]} (the paper's Table {name[5:]})" if name.startswith("table") else _TITLES[name]


def _path(given: str | Path | None) -> Path | None:
    return None if given is None else Path(given)
