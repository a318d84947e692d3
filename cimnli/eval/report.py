"""`report.html`: one page that needs no network. It links to the images, so it stays small."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader

from cimnli.datasets.storage.split import Split
from cimnli.eval.attribution import STAGES
from cimnli.eval.runs import ALIGNED, Run
from cimnli.eval.summary import MAIN_SLICES
from cimnli.judge.error_rates import close_error_rates, error_rates
from cimnli.judge.faults import Fault


def render_report(run: Run, split: Split, failures: Mapping[str, Fault]) -> str:
    """`failures` say why an example has no image, which is needed only where there are no verdicts."""
    record, examples, summary = run.record, run.examples, run.summary
    asked = record.examples(split)
    by_kind = record.dataset.reasoning
    cells = {(row["metric"], row["slice"]): row for row in summary.dropna(subset="value").to_dict("records")}
    plotted = next((metric for metric in ("success", "r1", "retrieval_r1") if metric in examples), None)
    blank = pd.Series("", examples.index)
    reasons = examples.get("reason", examples.get("failure", blank))
    stages = examples.get("stage", blank)
    kinds = examples.get("fault", pd.Series([str(failures[e.key].kind) if e.key in failures else "" for e in asked]))
    verdicts = kinds.mask(kinds == "", "success" if "reason" in examples else "not judged")
    drawn = [(run.folder / ALIGNED / f"{example.key}.png").exists() for example in asked]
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
            for operation, part in (examples.groupby("operation") if plotted and not by_kind else ())
        },
        kinds=kinds[kinds != ""].value_counts().to_dict(),
        stages={stage: int((stages == stage).sum()) for stage in STAGES if "stage" in examples},
        error_rates=(close_error_rates() if by_kind else error_rates(split.domain)) if "reason" in examples else None,
        gap=None if (gap := run.reasoning_gap) is None else gap.set_index("slice").to_dict("index"),
        gallery={
            "images": quote(Path(os.path.relpath(split.folder.resolve() / "images", run.folder.resolve())).as_posix()),
            "suffix": split.image_suffix,
            "targets": split.has_targets,
            "rows": [
                [
                    e.key,
                    e.instruction.source,
                    e.instruction.target,
                    e.text,
                    e.instruction.kind or e.instruction.operation,
                    e.instruction.hops,
                    *rest,
                ]
                for e, *rest in zip(asked, verdicts, reasons, stages, drawn, strict=True)
            ],
        },
    )
