"""The tables that don't come from runs: the human study (6) and the dataset's statistics (9 and 10)."""

from pathlib import Path

import pandas as pd

from cimnli.datasets.storage.manifest import read_manifest
from cimnli.errors import CimnliError
from cimnli.eval.study.tally import COLUMNS, QUESTIONS, TABLE
from cimnli.leaderboards.layouts import PAPERS_OPERATIONS, Cell
from cimnli.leaderboards.measured import Row
from cimnli.leaderboards.results import PAPERS_DATA, paper_rows

STATISTICS = "statistics.csv"
_PAPERS_COUNTS = Path(__file__).parent / "paper_counts.csv"  # from Tables 9 and 10 of arXiv 2305.14410
_PAPERS_STUDY = {"raters": 10, "examples": 30, "kappa": 0.646}
_SPREADS = [f"{name}_{figure}" for name in ("hops", "objects") for figure in ("min", "mean", "max")]
_TEXTS = ("model", "origin", "data", "note", "split", "operation", "fingerprint")
_COUNTS = ["train_size", "raters", "examples", "sources", "instructions"]
_COUNTS += [name for name in _SPREADS if not name.endswith("mean")]


def human_study(study: Path | None) -> pd.DataFrame:
    rows = [{"model": "", "origin": "not run", "note": "no people have rated these models; see `cimnli study`"}]
    if study:
        rows = _read(study / TABLE, COLUMNS, "Give a folder that `cimnli study` wrote.").to_dict("records")
    paper = paper_rows(6, {question: Cell("test", "all", question) for question in QUESTIONS})
    table = pd.DataFrame([*rows, *(row | _PAPERS_STUDY for row in paper)], columns=COLUMNS)
    return _with_counts(table)


def dataset_statistics(given: Path | None) -> dict[str, pd.DataFrame]:
    """From the file that `cimnli check` writes, or from a dataset that has been checked."""
    counts = pd.read_csv(_PAPERS_COUNTS).set_index("split")
    counts["all"] = counts[list(PAPERS_OPERATIONS)].sum(axis=1)
    paper = counts.reset_index().melt(
        ["split", "sources", "objects_min", "objects_max"], ["all", *PAPERS_OPERATIONS], "operation", "instructions"
    )
    of_splits = paper[["sources", "objects_min", "objects_max"]].where(paper["operation"] == "all", axis=0)
    paper = paper.assign(origin="paper", data=PAPERS_DATA, **of_splits)
    columns = ["split", "operation", "origin", "sources", "instructions", *_SPREADS, "data", "note"]
    ours = _measured_statistics(given, [*columns[:2], *columns[3:-2]]) if given else []
    absent = [split for split in counts.index if split not in {row["split"] for row in ours}]
    reason = "the dataset has no such split" if given else "no --statistics were given"
    ours += [{"split": split, "origin": "not run", "note": reason} for split in absent]
    rows = [*ours, *paper.sort_values("split", kind="stable").to_dict("records")]
    table = _with_counts(pd.DataFrame(rows, columns=columns))
    return {"table9": table[table["split"] != "large"], "table10": table[table["split"] == "large"]}


def _measured_statistics(given: Path, columns: list[str]) -> list[Row]:
    path = given / "check" / STATISTICS if given.is_dir() else given
    mend = "Run `cimnli check` on the dataset."
    table = _read(path, [*columns, "fingerprint"], mend)
    counted = dict(zip(table["split"], table["fingerprint"], strict=True))
    if given.is_dir() and counted != read_manifest(given).fingerprints():
        raise CimnliError(f"{given} has changed since {path} was written. {mend}")
    return table.assign(origin="measured", data=table["split"] + " " + table["fingerprint"].str[:8]).to_dict("records")


def _with_counts(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({name: "Int64" for name in table if name in _COUNTS})


def _read(path: Path, columns: list[str], mend: str) -> pd.DataFrame:
    kinds = {name: str if name in _TEXTS else "Int64" if name in _COUNTS else float for name in columns}
    try:
        return pd.read_csv(path, usecols=columns, dtype=kinds, keep_default_na=False, na_values="")
    except (OSError, ValueError, TypeError) as error:
        raise CimnliError(f"Could not read {path} ({error}). {mend}") from None
