"""The commands that score models and tabulate their runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import cimnli
from cimnli.cli.datasets import Benchmark, Scheduler
from cimnli.cli.models import Device, Options, Weights, parse_options

if TYPE_CHECKING:
    import pandas as pd

InceptionWeights = Annotated[Path | None, Option(help="pytorch-fid's weights file, if it can't be downloaded.")]

_FORMS = "FILE.py:NAME, MODULE:NAME, diffusers:REPO, openai:MODEL or gemini:MODEL"


def evaluate(
    model: Annotated[str | None, Option(help=f"A name such as neurosim or timgan; or {_FORMS}.")] = None,
    predictions: Annotated[Path | None, Option(help="Or else a folder or zip of images named by id.")] = None,
    benchmark: Benchmark = None,
    weights: Weights = None,
    option: Options = None,
    data: Annotated[Path | None, Option(help="By default data/cim-nli, which is generated if need be.")] = None,
    split: Annotated[str, Option(help="test, large, hard, or another of the dataset's.")] = "test",
    out: Annotated[Path | None, Option(help="The run's folder: by default runs/MODEL-SPLIT.")] = None,
    metrics: Annotated[str | None, Option(help="Only these, as in success,r1,mine.py:my_metric.")] = None,
    limit: Annotated[int | None, Option(help="Only the first so many instructions.")] = None,
    ids: Annotated[Path | None, Option(metavar="FILE", help="Only the instructions whose ids it lists.")] = None,
    samples: Annotated[int, Option(help="Outputs for each instruction.")] = 1,
    prompt: Annotated[str | None, Option(help='A template, as in "Edit this photo. {instruction}".')] = None,
    wording: Annotated[
        str, Option(help="original; direct, with the fewest hops; or a CSV of id and text.")
    ] = "original",
    device: Device = None,
    seed: Annotated[int, Option(help="From which each example's own seed is derived.")] = 0,
    name: Annotated[str | None, Option(help="The model's name in reports and tables.")] = None,
    model_version: Annotated[str | None, Option(help="Any text. While it stays, so do the predictions.")] = None,
    train_size: Annotated[int | None, Option(help="The triplets that it was trained on, for the tables.")] = None,
    supervision: Annotated[str | None, Option(help="zero-shot, weak or supervised, for the leaderboard.")] = None,
    rewrites: Annotated[
        bool, Option("--rewrites", help="It rewords the instruction first, so it ranks apart.")
    ] = False,
    workers: Annotated[int, Option(help="Calls at a time, for a model that waits on a network.")] = 1,
    scheduler: Scheduler = None,
    inception_weights: InceptionWeights = None,
) -> None:
    """Score a model, or a folder of its predictions."""
    from cimnli.eval.slices import MAIN_SLICES

    run = cimnli.evaluate(
        model,
        predictions=predictions,
        weights=weights,
        options=parse_options(option),
        data=data,
        split=split,
        benchmark=benchmark,
        out=out,
        metrics=metrics,
        limit=limit,
        ids=ids,
        samples=samples,
        prompt=prompt,
        wording=wording,
        device=device,
        seed=seed,
        name=name,
        version=model_version,
        train_size=train_size,
        supervision=supervision,
        rewrites=rewrites or None,
        workers=workers,
        scheduler=scheduler,
        inception_weights=inception_weights,
    )
    measured = run.summary.dropna(subset="value")
    if len(measured):
        table = measured.pivot(index="metric", columns="slice", values="value")
        table = table.loc[measured["metric"].unique(), [name for name in MAIN_SLICES if name in table]]
        if (gap := run.reasoning_gap) is not None:
            table.loc["reasoning gap"] = gap.set_index("slice")["gap"]
        print(table.rename_axis(index=None, columns=None).to_string(na_rep="", float_format=_figure))
        if gap is not None:
            print(_gap_in_words(gap))
    for note, rows in run.summary[run.summary["note"] != ""].groupby("note", sort=False):
        print(f"{', '.join(rows['metric'])}: {note}")
    print(f"Wrote {run.folder}; open {run.folder / 'report.html'}")


def compare(
    runs: Annotated[list[Path], Argument(help="Two or more runs' folders, on the same data. The first is A.")],
    out: Annotated[Path | None, Option(help="Write every slice to this CSV file.")] = None,
    page: Annotated[Path | None, Option(help="The page to write: by default compare-A-B.html.")] = None,
) -> None:
    """Print A minus each other run with 95% intervals, and write a page with their outputs side by side."""
    from cimnli.eval.gap import direct_and_original, reasoning_gap
    from cimnli.eval.slices import MAIN_SLICES
    from cimnli.jobs.outputs import replace_file
    from cimnli.jobs.spreadsheets import to_csv

    if len(runs) < 2:
        raise cimnli.CimnliError("Give two or more runs, as in: cimnli compare runs/neurosim-test runs/timgan-test")
    page = page or Path("-".join(["compare", *(run.resolve().name for run in runs)])[:150] + ".html")
    if out and out.resolve() == page.resolve():
        raise cimnli.CimnliError(f"--out and --page are both {out}. Give each a file of its own.")
    table = cimnli.compare(*runs, page=page)
    print(table[table["slice"].isin(MAIN_SLICES)].to_string(index=False, na_rep="", float_format=_figure))
    if pair := direct_and_original(cimnli.open_run(runs[0]), map(cimnli.open_run, runs[1:])):
        print(_gap_in_words(reasoning_gap(*pair)))
    if out:
        replace_file(out, to_csv(table).encode())
    print(f"Open {page}", file=sys.stderr)  # so that standard output holds only the figures


def figure(
    runs: Annotated[list[Path], Argument(help="One or more runs' folders, on the same data.")],
    ids: Annotated[str, Option(help="The examples, as in test_000003_1,test_000007_0.")],
    out: Annotated[Path, Option(help="The files' name, to which .pdf and .png are added.")] = Path("figure"),
) -> None:
    """Write chosen examples as a figure for a paper, with their instructions and verdicts."""
    print(f"Wrote {' and '.join(map(str, cimnli.figure(runs, ids, out)))}")


def tables(
    runs: Annotated[list[Path] | None, Argument(help="Runs, or folders of them: by default runs/.")] = None,
    out: Annotated[Path, Option(help="The folder for table2.csv and the others.")] = Path("tables"),
    statistics: Annotated[Path | None, Option(help="For Tables 9 and 10: a dataset that `check` has passed.")] = None,
    study: Annotated[Path | None, Option(help="For Table 6: a folder that `study` wrote.")] = None,
) -> None:
    """Write the paper's tables and ours as CSV, Markdown and LaTeX, with measured rows above the paper's own."""
    made = cimnli.tables(runs or "runs", out, statistics=statistics, study=study)
    if "reasoning" in made:
        print(
            made["reasoning"]
            .loc[:, "model":"gap"]
            .drop(columns=["train_size", "origin"])
            .to_string(index=False, na_rep="", float_format=_figure)
        )
    for table in (table for table in made.values() if "metric" in table):  # of another domain
        print(table[["model", "metric", "on", "all", "add", "remove", "change"]].to_string(index=False, na_rep=""))
    if "success" in made:
        _print_ranking(made)
    print(f"Wrote {len(made)} {'table' if len(made) == 1 else 'tables'} in {out}")


def _print_ranking(made: dict[str, "pd.DataFrame"]) -> None:
    ranked = made["success"].query("origin == 'measured'").sort_values("all", ascending=False, kind="stable")
    # Without verdicts, as for retrievers, whichever of the paper's tables has figures stands in.
    others = [made[name].query("origin == 'measured'") for name in ("table2", "table4")]
    for table in [ranked] if ranked["all"].notna().any() else others:
        figures = table.loc[:, "origin":"data"].iloc[:, 1:-1].dropna(how="all").dropna(how="all", axis=1).iloc[:, :4]
        if len(figures):
            shown = table.loc[figures.index, ["model", "train_size", *figures, "data", "note"]]
            print(shown.astype({"train_size": "string"}).fillna({"train_size": ""}).to_string(index=False, na_rep=""))


def _gap_in_words(gap: "pd.DataFrame") -> str:
    row = gap.iloc[0]
    return (
        f"reasoning gap: {row['gap']:.1f} (95% interval {row['low']:.1f} to {row['high']:.1f}), "
        f"from {row['direct']:.1f} in the direct wording and {row['original']:.1f} in the original"
    )


def _figure(value: float) -> str:
    return f"{value:.3f}" if 0 < abs(value) < 1 else f"{value:.1f}"
