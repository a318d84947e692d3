"""The slices of `summary.csv`, and which examples each holds."""

import pandas as pd

from cimnli.datasets.kinds import IMPOSSIBLE, KINDS
from cimnli.datasets.operations import OPERATIONS

MAIN_SLICES = ("all", *OPERATIONS, "zh", "mh", *KINDS, IMPOSSIBLE)
# Each grade holds the values from its own bound up to the next one's, in percent.
SIZES = {"small": 0, "medium": 1, "large": 3}
OCCLUSIONS = {"none": 0, "slight": 1, "heavy": 20}

Slices = dict[str, pd.Series]  # for each, whether each example is in it


def slices(examples: pd.DataFrame) -> Slices:
    """Those that have examples. An impossible instruction is in no slice but its own."""
    chosen = _by_kind(examples) if "kind" in examples else _by_operation(examples)
    chosen |= {name: rows & chosen["all"] for name, rows in _by_traits(examples).items()}
    return {name: rows for name, rows in chosen.items() if rows.any()}


def _by_operation(examples: pd.DataFrame) -> Slices:
    """`zh` and `mh` leave out operations with a hop of their own, as add has."""
    operation, hops = examples["operation"], examples["hops"]
    own_hops = operation.map({name: kind.own_hops for name, kind in OPERATIONS.items()})
    chosen = {"all": hops >= 0} | {name: operation == name for name in OPERATIONS}
    chosen |= {"zh": (own_hops == 0) & (hops == 0), "mh": (own_hops == 0) & (hops > 0)}
    chosen |= {f"{name}/{k}": (operation == name) & (hops == k) for name in OPERATIONS for k in sorted(set(hops))}
    return chosen | _by_value("chain", hops - own_hops) | {"mh/nameable": chosen["mh"] & examples["nameable"]}


def _by_kind(examples: pd.DataFrame) -> Slices:
    kind = examples["kind"]
    chosen = {"all": kind != IMPOSSIBLE} | {name: kind == name for name in (*KINDS, IMPOSSIBLE)}
    return chosen | {name: rows & chosen["chain"] for name, rows in _by_value("chain", examples["hops"]).items()}


def _by_traits(examples: pd.DataFrame) -> Slices:
    chosen = _by_value("objects", examples["objects"]) | _by_value("hops", examples["hops"])
    if "object_hidden" in examples:  # a run of the first release has no traits
        chosen |= _by_word("attribute", examples["changed"]) | _by_word("relation", examples["relations"])
        chosen |= _by_grade("size", examples["object_size"], SIZES)
        chosen |= _by_grade("occlusion", examples["object_hidden"], OCCLUSIONS)
    return chosen


def _by_value(family: str, values: pd.Series) -> Slices:
    return {f"{family}/{value}": values == value for value in sorted(set(values.dropna()))}


def _by_word(family: str, cells: pd.Series) -> Slices:
    """An example is in the slice of each of its words."""
    words = {cell: cell.split() for cell in set(cells)}
    known = sorted({word for each in words.values() for word in each})
    return {f"{family}/{word}": cells.isin([cell for cell in words if word in words[cell]]) for word in known}


def _by_grade(family: str, values: pd.Series, grades: dict[str, int]) -> Slices:
    graded = pd.cut(values, [*grades.values(), float("inf")], right=False, labels=list(grades))
    return {f"{family}/{grade}": graded == grade for grade in grades}
