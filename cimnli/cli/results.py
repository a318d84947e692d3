"""The commands that score models and tabulate their runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cimnli
from cimnli.cli.datasets import Scheduler
from cimnli.cli.models import Device, Options, Weights, parse_options
from cimnli.jobs.files import write

InceptionWeights = Annotated[Path | None, Option(help="pytorch-fid's weights file, if it can't be downloaded.")]

_SLICES = ["all", "add", "remove", "change", "zh", "mh"]


def evaluate(
    model: Annotated[
        str | None,
        Option(help="A name such as neurosim, timgan or ip2p; FILE.py:NAME, MODULE:NAME or diffusers:REPO."),
    ] = None,
    predictions: Annotated[Path | None, Option(help="In place of a model: images named by instruction id.")] = None,
    weights: Weights = None,
    option: Options = None,
    data: Annotated[Path | None, Option(help="By default data/cim-nli, which is generated if need be.")] = None,
    split: Annotated[str, Option(help="test, large, hard, or another of the dataset's.")] = "test",
    out: Annotated[Path | None, Option(help="The run's folder: by default runs/MODEL-SPLIT.")] = None,
    metrics: Annotated[str | None, Option(help="Only these, as in success,r1,fid.")] = None,
    limit: Annotated[int | None, Option(help="Only the first so many instructions.")] = None,
    wording: Annotated[str, Option(help="original, or direct: the same edits with the fewest hops.")] = "original",
    device: Device = None,
    seed: Annotated[int, Option(help="From which each example's own seed is derived.")] = 0,
    name: Annotated[str | None, Option(help="The model's name in reports and tables.")] = None,
    model_version: Annotated[str | None, Option(help="Any text. Change it to have the model predict afresh.")] = None,
    train_size: Annotated[int | None, Option(help="The triplets that it was trained on, for the tables.")] = None,
    supervision: Annotated[str | None, Option(help="zero-shot, weak or supervised, for the leaderboard.")] = None,
    scheduler: Scheduler = None,
    inception_weights: InceptionWeights = None,
) -> None:
    """Score a model, or a folder of its predictions."""
    run = cimnli.evaluate(
        model,
        predictions=predictions,
        weights=weights,
        options=parse_options(option),
        data=data,
        split=split,
        out=out,
        metrics=metrics,
        limit=limit,
        wording=wording,
        device=device,
        seed=seed,
        name=name,
        version=model_version,
        train_size=train_size,
        supervision=supervision,
        scheduler=scheduler,
        inception_weights=inception_weights,
    )
    summary = run.summary
    table = summary.pivot(index="metric", columns="slice", values="value")
    table = table.loc[summary["metric"].unique(), [name for name in _SLICES if name in table]]
    print(table.rename_axis(index=None, columns=None).to_string(na_rep="", float_format=_figure))
    for row in summary[summary["note"] != ""].itertuples():
        print(f"{row.metric}: {row.note}")
    print(f"Wrote {run.folder}; open {run.folder / 'report.html'}")


def compare(
    a: Annotated[Path, Argument(help="A run's folder.")],
    b: Annotated[Path, Argument(help="Another, on the same data.")],
    out: Annotated[Path | None, Option(help="Write every slice to this CSV file.")] = None,
) -> None:
    """Print A minus B with 95% intervals, on the examples that both have."""
    table = cimnli.compare(a, b)
    print(table[table["slice"].isin(_SLICES)].to_string(index=False, na_rep="", float_format=_figure))
    if out:
        write(out, table.to_csv(index=False))


def tables(
    runs: Annotated[list[Path] | None, Argument(help="Runs, or folders of them: by default runs/.")] = None,
    out: Annotated[Path, Option(help="The folder for table2.csv and the others.")] = Path("tables"),
    statistics: Annotated[Path | None, Option(help="For Tables 9 and 10: a dataset that `check` has passed.")] = None,
    study: Annotated[Path | None, Option(help="For Table 6: a folder that `study` wrote.")] = None,
) -> None:
    """Write the paper's tables and ours as CSV, Markdown and LaTeX, with measured rows above the paper's own."""
    made = cimnli.tables(runs or "runs", out, statistics=statistics, study=study)
    for name in ("table2", "table3", "table4"):
        shown = made[name].loc[:, :"data"].astype({"train_size": "string"}).fillna({"train_size": ""})
        print(f"{out / name}.csv\n{shown.to_string(index=False, na_rep='')}\n")
    print(f"Wrote these and {len(made) - 3} more tables in {out}")


def _figure(value: float) -> str:
    return f"{value:.3f}" if 0 < abs(value) < 1 else f"{value:.1f}"
