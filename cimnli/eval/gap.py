"""The reasoning gap: success in the direct wording minus success in the original, on the same instructions."""

from collections.abc import Iterable

import pandas as pd

from cimnli.eval.comparison import paired_differences
from cimnli.eval.runs import Run


def direct_and_original(run: Run, others: Iterable[Run]) -> tuple[Run, Run] | None:
    """With the same model's run in the other wording that has the most examples, if there is one."""
    partners = [other for other in others if _wordings_of_one_test(run, other)]
    if not partners:
        return None
    partner = max(partners, key=lambda other: other.examples["id"].isin(run.examples["id"]).sum())
    if not partner.examples["id"].isin(run.examples["id"]).any():
        return None
    return (run, partner) if run.record.wording == "direct" else (partner, run)


def reasoning_gap(direct: Run, original: Run) -> pd.DataFrame:
    """slice, direct, original, gap, low, high, n."""
    table = paired_differences(direct, original, ["success"]).query("metric == 'success'").drop(columns="metric")
    return table.rename(columns={"a": "direct", "b": "original", "difference": "gap"}).reset_index(drop=True)


def _wordings_of_one_test(first: Run, second: Run) -> bool:
    def setting(run: Run) -> tuple[object, ...]:
        record = run.record
        judge = record.metrics["success"]
        test = record.dataset.fingerprint, record.dataset.checksums, judge.version, judge.settings
        return *test, record.model.series, record.prompt, record.seed

    scored = all(
        r.record.dataset.reasoning and r.record.finished and "success" in r.record.metrics for r in (first, second)
    )
    wordings = {first.record.wording, second.record.wording}
    return scored and wordings == {"original", "direct"} and setting(first) == setting(second)
