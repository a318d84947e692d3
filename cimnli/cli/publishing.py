"""The commands behind published figures: the whole reproduction, the leaderboard and the human study."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cimnli
from cimnli.cli.models import Device
from cimnli.cli.results import InceptionWeights
from cimnli.datasets.storage import DEFAULT_FOLDER


def reproduce(
    preset: Annotated[str, Option(help="demo, small, paper, or a TOML file.")] = "demo",
    out: Annotated[Path | None, Option(help="By default reproduction/PRESET.")] = None,
    models: Annotated[str | None, Option(help="Only these, as in neurosim,timgan,ablations.")] = None,
    data: Annotated[Path | None, Option(help="The dataset's folder: by default data/ in --out.")] = None,
    retrain: Annotated[bool, Option("--retrain", help="Train each model, where shipped weights would do.")] = False,
    minutes: Annotated[float | None, Option(help="At most so long for each training.")] = None,
    limit: Annotated[int | None, Option(help="Score only the first so many instructions.")] = None,
    device: Device = None,
    inception_weights: InceptionWeights = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the plan.")] = False,
) -> None:
    """Generate the data, train or load each model, evaluate, and write the tables. It skips what is done."""
    folder = cimnli.reproduce(
        preset,
        out,
        models=models,
        data=data,
        retrain=retrain,
        minutes=minutes,
        limit=limit,
        device=device,
        inception_weights=inception_weights,
        dry_run=dry_run,
    )
    if not dry_run:
        print(f"Wrote {folder}")


def leaderboard(
    folder: Annotated[Path, Argument(help="It holds runs/, and gets tables/ and README.md.")] = Path("leaderboards"),
    add: Annotated[list[Path] | None, Option(help="A run, or a folder of runs, to publish there.")] = None,
) -> None:
    """Write a leaderboard's page and tables from its runs."""
    print(f"Wrote {cimnli.leaderboard(folder, add or ())}")


def study(
    runs: Annotated[
        list[Path] | None, Argument(help="The runs to rate. With none, the study in --out goes on.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for the answers and table6.csv.")] = Path("study"),
    data: Annotated[Path, Option(help="The dataset that the runs are of.")] = DEFAULT_FOLDER,
    examples: Annotated[int | None, Option(help="How many every rater gets: by default 30.")] = None,
    seed: Annotated[int | None, Option(help="Decides which examples: by default 0.")] = None,
    port: Annotated[int, Option(help="On 127.0.0.1.")] = 8317,
) -> None:
    """Serve the paper's human study of these runs, and write its table."""
    served = cimnli.study(runs or (), out, data=data, examples=examples, seed=seed, port=port)
    with suppress(KeyboardInterrupt), served as address:
        print(f"Raters open {address}\nEach answer is saved at once. Stop with Ctrl+C.", flush=True)
        while True:
            time.sleep(60)
    print(f"Wrote {out / 'table6.csv'}, and {out / 'disagreements.csv'} with where the raters and the judge differ")
