"""From per-example scores to means by slice, with 95% intervals."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from cimnli.datasets.operations import OPERATIONS
from cimnli.eval.runs import SUMMARY_COLUMNS

MAIN_SLICES = ("all", *OPERATIONS, "zh", "mh")
_RESAMPLES = 2000
_AT_A_TIME = 100


def slices(examples: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Those that have examples. `zh` and `mh` leave out operations with a hop of their own, as add has."""
    operation, hops, objects = examples["operation"], examples["hops"], examples["objects"]
    own_hops = operation.map({name: kind.own_hops for name, kind in OPERATIONS.items()})
    chain = hops - own_hops
    chosen = {"all": hops >= 0} | {name: operation == name for name in OPERATIONS}
    chosen |= {"zh": (own_hops == 0) & (hops == 0), "mh": (own_hops == 0) & (hops > 0)}
    chosen |= {f"{name}/{k}": (operation == name) & (hops == k) for name in OPERATIONS for k in sorted(set(hops))}
    chosen |= {f"chain/{k}": chain == k for k in sorted(set(chain))}
    chosen |= {f"objects/{k}": objects == k for k in sorted(set(objects.dropna()))}
    chosen["mh/nameable"] = chosen["mh"] & examples["nameable"]
    return ((name, examples[rows]) for name, rows in chosen.items() if rows.any())


def estimates(examples: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """slice, metric, value, low, high, n. Whole source scenes are resampled, since a scene's edits go together.

    Only the fidelity figures have empty cells, where there is no image. `n` leaves those out.
    """
    rows = []
    for name, part in slices(examples) if metrics else ():
        by_source = part.groupby("source")[list(metrics)]
        sums, counts = by_source.sum().to_numpy(float), by_source.count().to_numpy(float)  # [sources, metrics]
        low, high = interval(sums, counts) if len(counts) > 1 else np.full((2, len(metrics)), np.nan)
        for k, metric in enumerate(metrics):
            if count := int(counts[:, k].sum()):
                rows.append((name, metric, sums[:, k].sum() / count, low[k], high[k], count))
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
    """[2, metrics] from each source's sums [S, metrics] and numbers of examples, [S, metrics] or [S]."""
    rng = np.random.RandomState(0)  # the generator whose stream NumPy keeps fixed
    sources = len(counts)
    means = []
    for _ in range(_RESAMPLES // _AT_A_TIME):
        drawn = np.stack(
            [np.bincount(row, minlength=sources) for row in rng.randint(sources, size=(_AT_A_TIME, sources))]
        )
        totals = drawn @ counts.reshape(sources, -1)
        means.append(drawn @ sums / np.where(totals > 0, totals, np.nan))
    return pd.DataFrame(np.concatenate(means)).quantile([0.025, 0.975]).to_numpy()
