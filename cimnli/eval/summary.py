"""From per-example scores to means by slice, with 95% intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cimnli.datasets.kinds import KINDS
from cimnli.eval.runs import SUMMARY_COLUMNS
from cimnli.eval.slices import slices

_RESAMPLES = 2000
_AT_A_TIME = 100


def overall_mean(examples: pd.DataFrame, values: pd.Series) -> float:
    """As the slice `all` has it."""
    return (values.groupby(examples["kind"]).mean().reindex(KINDS) if "kind" in examples else values).mean()


def estimates(examples: pd.DataFrame, metrics: Sequence[str], *, intervals: bool = True) -> pd.DataFrame:
    """slice, metric, value, low, high, n. Whole source scenes are resampled, since a scene's edits go together.

    Where there are kinds, each counts the same in `all`, however many examples it has.
    Only the fidelity figures have empty cells, where there is no image. `n` leaves those out.
    """
    scores = examples[list(metrics)].to_numpy(float)  # [examples, metrics]
    sources = pd.factorize(examples["source"], sort=True)[0]
    rows = []
    for name, chosen in slices(examples).items() if metrics else ():
        source = np.unique(sources[chosen], return_inverse=True)[1]
        by_kind = name == "all" and "kind" in examples
        stratum = pd.factorize(examples["kind"][chosen])[0] if by_kind else np.zeros_like(source)
        sums, counts = np.zeros((2, source.max() + 1, len(metrics), stratum.max() + 1))  # [sources, metrics, strata]
        cells: Any = np.s_[source, :, stratum]
        np.add.at(sums, cells, np.nan_to_num(scores[chosen]))
        np.add.at(counts, cells, ~np.isnan(scores[chosen]))
        values = _mean_of_strata(sums.sum(0), counts.sum(0))
        low, high = interval(sums, counts) if intervals and len(counts) > 1 else np.full((2, len(metrics)), np.nan)
        for k, metric in enumerate(metrics):
            if count := int(counts[:, k].sum()):
                rows.append((name, metric, values[k], low[k], high[k], count))
    return pd.DataFrame(rows, columns=SUMMARY_COLUMNS[:-1]).round(4)


def summarise(
    examples: pd.DataFrame, metrics: Sequence[str], overall: Mapping[str, float], notes: Mapping[str, str]
) -> pd.DataFrame:
    rows = estimates(examples, [metric for metric in metrics if metric in examples]).to_dict("records")
    estimated = {row["metric"] for row in rows}
    for metric in (metric for metric in metrics if metric not in estimated):
        rows.append(
            {"slice": "all", "metric": metric, "value": round(overall.get(metric, np.nan), 4), "n": len(examples)}
        )
    for row in rows:
        row["note"] = notes.get(row["metric"], "") if row["slice"] == "all" else ""
    rows.sort(key=lambda row: metrics.index(row["metric"]))
    return pd.DataFrame(rows, columns=SUMMARY_COLUMNS)


def interval(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[2, metrics] from each source's sums and numbers of examples, both [S, metrics, strata]."""
    rng = np.random.RandomState(0)  # the generator whose stream NumPy keeps fixed
    sources = len(counts)
    means = []
    for _ in range(_RESAMPLES // _AT_A_TIME):
        picks = rng.randint(sources, size=(_AT_A_TIME, sources)) + sources * np.arange(_AT_A_TIME)[:, None]
        # [resamples, S]: how often each source is drawn
        drawn = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)
        means.append(_mean_of_strata(np.tensordot(drawn, sums, 1), np.tensordot(drawn, counts, 1)))
    return pd.DataFrame(np.concatenate(means)).quantile([0.025, 0.975]).to_numpy()


def _mean_of_strata(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Over the last axis, of those that have examples. NaN if none has."""
    filled = np.count_nonzero(counts, axis=-1)
    return (sums / counts.clip(min=1)).sum(-1) / np.where(filled > 0, filled, np.nan)
