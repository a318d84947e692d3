"""`report.html`: a run's result, why it failed, and every example."""

from collections import Counter

from cimnli.datasets.domain import load_domain
from cimnli.eval.attribution import STAGES
from cimnli.eval.pages.gallery import NOT_JUDGED, SUCCESS, families_of, gallery, outputs_of
from cimnli.eval.pages.templates import filled
from cimnli.eval.runs import Run
from cimnli.eval.slices import MAIN_SLICES
from cimnli.judge.error_rates import close_error_rates, error_rates
from cimnli.judge.faults import Failure


def render_report(run: Run) -> str:
    record, examples, summary = run.record, run.examples, run.summary
    cells = {(row["metric"], row["slice"]): row for row in summary.dropna(subset="value").to_dict("records")}
    judged = "reason" in examples
    headline = next((metric for metric in ("success", "r1", "retrieval_r1") if metric in examples), None)
    failed = [output for output in outputs_of(run).values() if output.verdict not in (SUCCESS, NOT_JUDGED)]
    faults = {
        failure: Counter(output.fault for output in failed if output.verdict == failure).most_common()
        for failure in (Failure if judged else ())
    }
    stages = Counter(output.stage for output in failed)
    rates = None
    if judged:
        domain = load_domain(record.dataset.domain)
        rates = close_error_rates() if record.dataset.reasoning else error_rates(domain)
    return filled(
        "report",
        record=record,
        count=len(examples),
        slices=[name for name in MAIN_SLICES if (summary["slice"] == name).any()],
        notes=dict(summary.loc[summary["slice"] == "all", ["metric", "note"]].to_numpy()),
        cells=cells,
        headline=headline,
        references=record.metrics[headline].references if headline in record.metrics else {},
        families=families_of([name for metric, name in cells if metric == headline]),
        faults=faults,
        stages={stage: stages[stage] for stage in STAGES if "stage" in examples},
        error_rates=rates,
        gap=None if (gap := run.reasoning_gap) is None else gap.set_index("slice").to_dict("index"),
        gallery=gallery([run], run.folder),
    )
