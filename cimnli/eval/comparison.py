"""`cimnli compare`: paired differences between runs on the same data."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cimnli.errors import CimnliError
from cimnli.eval.pages.comparison import render_comparison
from cimnli.eval.pages.gallery import names_of
from cimnli.eval.runs import Run, open_run, require_same_versions
from cimnli.eval.summary import estimates
from cimnli.jobs.outputs import replace_file

MAX_RUNS = 12

log = logging.getLogger(__name__)


def compare(a: str | Path, b: str | Path, *more: str | Path, page: str | Path | None = None) -> pd.DataFrame:
    """By slice and metric: each run's mean, and A minus B with its 95% interval, on the examples that both have.

    With more runs, each is a B in turn, on the examples that all have, and the column `b_run` says which.
    `page` is an HTML file to write, which also shows the outputs side by side.
    """
    first, *others = runs = runs_on_one_split([a, b, *more])
    metrics = [name for name in first.record.metrics if all(name in run.examples for run in runs)]
    shared = set.intersection(*(set(run.examples["id"]) for run in runs))
    tables = [paired_differences(first, other, metrics, shared) for other in others]
    for run in (run for run in runs if run.record.failures):
        log.warning("In %s, %s.", run.folder, run.record.failures_in_words)
    if page is not None:
        replace_file(Path(page), render_comparison(runs, tables, Path(page)).encode())
    if not more:
        return tables[0]
    named = (table.assign(b_run=name) for table, name in zip(tables, names_of(runs)[1:], strict=True))
    return pd.concat(named, ignore_index=True)


def runs_on_one_split(folders: Sequence[str | Path]) -> list[Run]:
    if not 1 <= len(folders) <= MAX_RUNS:
        raise CimnliError(f"Give 1 to {MAX_RUNS} runs, not {len(folders)}.")
    first, *others = runs = list(map(open_run, folders))
    for other in others:
        ours, theirs = first.record.dataset, other.record.dataset
        if ours.fingerprint != theirs.fingerprint:
            raise CimnliError(
                f"{first.folder} and {other.folder} were run on different data ({ours.split} {ours.fingerprint[:8]} "
                f"and {theirs.split} {theirs.fingerprint[:8]}). Evaluate both on one split of one dataset."
            )
    require_same_versions(runs)
    return runs


def paired_differences(first: Run, second: Run, metrics: list[str], ids: set[str] | None = None) -> pd.DataFrame:
    """On the instructions that both have, or on those of them that `ids` holds."""
    left, right = (_by_instruction(run, metrics) for run in (first, second))
    shared = left.index.intersection(right.index)
    shared = shared if ids is None else shared[shared.isin(ids)]
    if not metrics or shared.empty:
        raise CimnliError(
            f"{first.folder} and {second.folder} share no per-example score. Evaluate both with the same --metrics."
        )
    left, right = left.loc[shared], right.loc[shared]
    paired = left[metrics].notna() & right[metrics].notna()
    if first.record.failures or second.record.failures:
        left["no_image"], right["no_image"] = (_no_image(run).loc[shared] for run in (first, second))
        metrics = [*metrics, "no_image"]
        paired["no_image"] = True

    table = estimates(left.assign(**(left[metrics] - right[metrics])), metrics).rename(columns={"value": "difference"})
    for position, (name, examples) in enumerate({"a": left, "b": right}.items(), 2):
        means = estimates(examples.assign(**examples[metrics].where(paired)), metrics, intervals=False)
        table.insert(position, name, means["value"])
    return table


def _by_instruction(run: Run, metrics: list[str]) -> pd.DataFrame:
    """A row for each, with the mean of its samples."""
    rows = run.examples.groupby("id")
    if len(run.examples) != rows.ngroups * run.record.samples or len(run.examples) != run.count:
        raise CimnliError(f"{run.folder} has lost or gained rows in its examples.csv. Run its evaluation again.")
    return rows.first().assign(**rows[metrics].mean())


def _no_image(run: Run) -> pd.Series:
    failures = run.examples.get("failure", pd.Series("", run.examples.index))
    return 100 * (failures != "").groupby(run.examples["id"]).mean()
