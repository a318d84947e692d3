"""`cimnli compare`: paired differences between two runs on the same data."""

from pathlib import Path

import pandas as pd

from cimnli.errors import CimnliError
from cimnli.eval.runs import open_run
from cimnli.eval.summary import estimates


def compare(a: str | Path, b: str | Path) -> pd.DataFrame:
    """By slice and metric: each run's mean, and A minus B with its 95% interval, on the examples that both have."""
    first, second = open_run(a), open_run(b)
    ours, theirs = first.record.dataset, second.record.dataset
    if ours.fingerprint != theirs.fingerprint:
        raise CimnliError(
            f"{a} and {b} were run on different data ({ours.split} {ours.fingerprint[:8]} and "
            f"{theirs.split} {theirs.fingerprint[:8]}). Evaluate both on one split of one dataset."
        )
    if first.record.metrics != second.record.metrics:
        raise CimnliError(f"{a} and {b} were scored by different versions of the metrics. Evaluate the older again.")
    left = first.examples[first.examples["id"].isin(second.examples["id"])].set_index("id")
    right = second.examples.set_index("id").loc[left.index]
    metrics = [metric for metric in first.summary["metric"].unique() if metric in left and metric in right]
    if not metrics or left.empty:
        raise CimnliError(f"{a} and {b} share no per-example score. Evaluate both with the same --metrics.")
    table = estimates(left.assign(**(left[metrics] - right[metrics])), metrics).rename(columns={"value": "difference"})
    for position, (name, examples) in enumerate({"a": left, "b": right}.items(), 2):
        table.insert(position, name, estimates(examples, metrics)["value"])
    return table
