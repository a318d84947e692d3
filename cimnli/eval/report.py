"""`report.html`: one page that needs no network. It links to the images, so it stays small."""

import os
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader

from cimnli.eval.attribution import STAGES
from cimnli.eval.metrics.context import Context
from cimnli.eval.runs import RunRecord
from cimnli.eval.summary import MAIN_SLICES
from cimnli.judge.error_rates import error_rates


def render_report(record: RunRecord, context: Context, examples: pd.DataFrame, summary: pd.DataFrame) -> str:
    cells = {(row["metric"], row["slice"]): row for row in summary.dropna(subset="value").to_dict("records")}
    plotted = next((metric for metric in ("success", "r1", "retrieval_r1") if metric in examples), None)
    blank = pd.Series("", examples.index)
    failures = context.aligned.failures if context.aligned else {}
    reasons = examples.get("reason", examples.get("failure", blank))
    stages = examples.get("stage", blank)
    kinds = examples.get(
        "fault", pd.Series([str(failures[key].kind) if key in failures else "" for key in context.keys])
    )
    verdicts = kinds.mask(kinds == "", "success" if "reason" in examples else "not judged")
    drawn = [context.aligned is not None and key not in failures for key in context.keys]
    page = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("report.html.jinja")
    return page.render(
        record=record,
        count=len(examples),
        slices=[name for name in MAIN_SLICES if (summary["slice"] == name).any()],
        notes=dict(summary.loc[summary["slice"] == "all", ["metric", "note"]].to_numpy()),
        cells=cells,
        plotted=plotted,
        hop_counts=sorted(set(examples["hops"])),
        lines={
            operation: [(hops, cells[plotted, f"{operation}/{hops}"]) for hops in sorted(set(part["hops"]))]
            for operation, part in (examples.groupby("operation") if plotted else ())
        },
        kinds=kinds[kinds != ""].value_counts().to_dict(),
        stages={stage: int((stages == stage).sum()) for stage in STAGES if "stage" in examples},
        error_rates=error_rates() if "reason" in examples else None,
        gallery={
            "images": quote(
                Path(os.path.relpath(context.split.folder.resolve() / "images", context.folder.resolve())).as_posix()
            ),
            "targets": context.split.has_targets,
            "rows": [
                [
                    e.key,
                    e.instruction.source,
                    e.instruction.target,
                    e.text,
                    e.instruction.operation,
                    e.instruction.hops,
                    *rest,
                ]
                for e, *rest in zip(context.examples, verdicts, reasons, stages, drawn, strict=True)
            ],
        },
    )
