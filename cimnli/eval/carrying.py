"""Keeps a run's earlier figures when it is scored again, for as long as they still hold."""

from collections.abc import Collection

import pandas as pd

from cimnli.errors import CimnliError
from cimnli.eval import scoring
from cimnli.eval.runs import Run, RunRecord
from cimnli.eval.scoring import Chosen, Results
from cimnli.eval.summary import overall_mean

ROW_KEYS = ["id", "sample"]


class EarlierScores:
    """`record` and `table` are the new run's, before any metric is added to them."""

    def __init__(self, earlier: Run, record: RunRecord, table: pd.DataFrame) -> None:
        self._earlier = earlier
        self._rows = _joined(earlier, table) if earlier.record.finished else None
        self._own_columns = set(table)
        old, new = earlier.record.predictions, record.predictions
        same_images = new is None or (old is not None and old.sha256 == new.sha256)
        self.valid: list[str] = []  # the figures that still hold
        self.outdated: Chosen = {}  # those that don't, where they can be computed again
        for name, stored in earlier.record.metrics.items():
            metric = scoring.installed(name)
            current = metric is None or metric.version == stored.version
            if current and (same_images or (metric and not metric.of_images)) and self._has(name):
                self.valid.append(name)
            elif metric:
                self.outdated[name] = metric
        # Those that would come out the same again. A user's metric may depend on anything, and so may a retriever's.
        alike = earlier.record.versions == record.versions and self._rows is not None and "text" in self._rows
        ours = set(scoring.BUILT_IN) - {"retrieval_r1", "retrieval_r3"}
        self.final = ours.intersection(self.valid) if alike and new and self._has_verdicts() else set()

    def _has_verdicts(self) -> bool:
        """A user may have deleted the columns that explain them."""
        judged = "success" in self._earlier.record.metrics
        return not judged or {"failed_as", "fault", "reason", "fault_boxes"} <= set(self._earlier.examples)

    @property
    def whole(self) -> bool:
        """Whether all that the earlier files say can go into the new ones."""
        return self._rows is not None and len(self.valid) == len(self._earlier.record.metrics)

    def add_to(self, results: Results, replaced: Collection[str]) -> None:
        """Also keeps any columns that the user added. `replaced` are those that were computed anew, or dropped."""
        if self._rows is None:
            return
        overall = self._earlier.summary.query("slice == 'all'").set_index("metric")
        for name in (name for name in self.valid if name not in results.records):
            results.records[name] = self._earlier.record.metrics[name]
            results.notes[name] = overall.loc[name, "note"]
            if name in self._rows:
                results.columns[name] = self._rows[name].to_numpy()
            else:
                results.overall[name] = overall.loc[name, "value"]
        known = {*self._own_columns, *replaced, *self._earlier.record.metrics}
        results.columns |= {name: self._rows[name].to_numpy() for name in self._rows if name not in known}

    def _has(self, name: str) -> bool:
        """Whether its figures are there, and still give the mean that was published with them."""
        if self._rows is None or (mean := self._earlier.value(name)) is None:
            return False
        if name not in self._rows:
            return not (self._earlier.summary.query("slice != 'all'")["metric"] == name).any()
        return bool(abs(overall_mean(self._rows, pd.to_numeric(self._rows[name], errors="coerce")) - mean) < 1e-4)


def _joined(earlier: Run, table: pd.DataFrame) -> pd.DataFrame | None:
    """The earlier rows in the table's order, which a spreadsheet may have changed. None if the sets differ."""
    try:
        old, _ = earlier.examples, earlier.summary
    except CimnliError:
        return None
    keys = [key for key in ROW_KEYS if key in table]
    if len(old) != len(table) or not set(keys) <= set(old):
        return None
    old = old.set_index(keys)
    wanted = table.set_index(keys).index
    return old.loc[wanted].reset_index() if wanted.isin(old.index).all() else None
