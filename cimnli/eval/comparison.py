"""`cimnli compare`: paired differences between two runs on the same data."""

import logging
from pathlib import Path

import pandas as pd

from cimnli.errors import CimnliError
from cimnli.eval.runs import Run, open_run, require_same_versions
from cimnli.eval.summary import estimates

log = logging.getLogger(__name__)


def compare(a: str | Path, b: str | Path) -> pd.DataFrame:
    """By slice and metric: each run's mean, and A minus B with its 95% interval, on the examples that both have."""
    first, second = open_run(a), open_run(b)
    ours, theirs = first.record.dataset, second.record.dataset
    if ours.fingerprint != theirs.fingerprint:
        raise CimnliError(
            f"{a} and {b} were run on different data ({ours.split} {ours.fingerprint[:8]} and "
            f"{theirs.split} {theirs.fingerprint[:8]}). Evaluate both on one split of one dataset."
        )
    require_same_versions([first, second])
    metrics = [name for name in first.record.metrics if name in first.examples and name in second.examples]
    table = paired_differences(first, second, metrics)
    for run in (run for run in (first, second) if run.record.failures):
        log.warning("In %s, %s.", run.folder, run.record.failures_in_words)
    return table


def paired_differences(first: Run, second: Run, metrics: list[str]) -> pd.DataFrame:
    left, right = (_by_instruction(run, metrics) for run in (first, second))
    shared = left.index.intersection(right.index)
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
        table.insert(position, name, estimates(examples.assign(**examples[metrics].where(paired)), metrics)["value"])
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
