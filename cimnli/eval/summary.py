"""From per-example scores to means by slice, with 95% intervals."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from cimnli.datasets.kinds import IMPOSSIBLE, KINDS
from cimnli.datasets.operations import OPERATIONS
from cimnli.eval.runs import SUMMARY_COLUMNS

MAIN_SLICES = ("all", *OPERATIONS, "zh", "mh", *KINDS, IMPOSSIBLE)
_RESAMPLES = 2000
_AT_A_TIME = 100


def slices(examples: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Those that have examples."""
    chosen = _by_kind(examples) if "kind" in examples else _by_operation(examples)
    return ((name, examples[rows]) for name, rows in chosen.items() if rows.any())


def _by_operation(examples: pd.DataFrame) -> dict[str, pd.Series]:
    """`zh` and `mh` leave out operations with a hop of their own, as add has."""
    operation, hops, objects = examples["operation"], examples["hops"], examples["objects"]
    own_hops = operation.map({name: kind.own_hops for name, kind in OPERATIONS.items()})
    chain = hops - own_hops
    chosen = {"all": hops >= 0} | {name: operation == name for name in OPERATIONS}
    chosen |= {"zh": (own_hops == 0) & (hops == 0), "mh": (own_hops == 0) & (hops > 0)}
    chosen |= {f"{name}/{k}": (operation == name) & (hops == k) for name in OPERATIONS for k in sorted(set(hops))}
    chosen |= {f"chain/{k}": chain == k for k in sorted(set(chain))}
    chosen |= {f"objects/{k}": objects == k for k in sorted(set(objects.dropna()))}
    return chosen | {"mh/nameable": chosen["mh"] & examples["nameable"]}


def _by_kind(examples: pd.DataFrame) -> dict[str, pd.Series]:
    """An impossible instruction is in no slice but its own."""
    kind, hops, objects = examples["kind"], examples["hops"], examples["objects"]
    chosen = {"all": kind != IMPOSSIBLE} | {name: kind == name for name in (*KINDS, IMPOSSIBLE)}
    chosen |= {f"chain/{k}": chosen["chain"] & (hops == k) for k in sorted(set(hops))}
    return chosen | {f"objects/{k}": chosen["all"] & (objects == k) for k in sorted(set(objects))}


def overall_mean(examples: pd.DataFrame, values: pd.Series) -> float:
    """As the slice `all` has it."""
    return (values.groupby(examples["kind"]).mean().reindex(KINDS) if "kind" in examples else values).mean()


def estimates(examples: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """slice, metric, value, low, high, n. Whole source scenes are resampled, since a scene's edits go together.

    Where there are kinds, each counts the same in `all`, however many examples it has.
    Only the fidelity figures have empty cells, where there is no image. `n` leaves those out.
    """
    rows = []
    for name, part in slices(examples) if metrics else ():
        stratum = part["kind"] if name == "all" and "kind" in part else pd.Series(0, part.index)
        cells = part.groupby([part["source"], stratum])[list(metrics)]
        shape = (-1, len(metrics), stratum.nunique())  # [sources, metrics, strata]
        sums, counts = (
            table.unstack(fill_value=0).to_numpy(float).reshape(shape) for table in (cells.sum(), cells.count())
        )
        values = _mean_of_strata(sums.sum(0), counts.sum(0))
        low, high = interval(sums, counts) if len(counts) > 1 else np.full((2, len(metrics)), np.nan)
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
        drawn = np.stack(
            [np.bincount(row, minlength=sources) for row in rng.randint(sources, size=(_AT_A_TIME, sources))]
        )
        means.append(_mean_of_strata(np.tensordot(drawn, sums, 1), np.tensordot(drawn, counts, 1)))
    return pd.DataFrame(np.concatenate(means)).quantile([0.025, 0.975]).to_numpy()


def _mean_of_strata(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Over the last axis, of those that have examples. NaN if none has."""
    filled = np.count_nonzero(counts, axis=-1)
    return (sums / counts.clip(min=1)).sum(-1) / np.where(filled > 0, filled, np.nan)
