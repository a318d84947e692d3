"""The commands that make, check and export datasets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cimnli
from cimnli.datasets.storage import DEFAULT_FOLDER
from cimnli.errors import CimnliError

Dataset = Annotated[Path | None, Argument(help=f"The dataset's folder: by default {DEFAULT_FOLDER}.")]
Benchmark = Annotated[str | None, Option(help="cim-bench-1, in place of a dataset.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]

_FAULTS_SHOWN = 50


def generate(
    preset: Annotated[str, Option(help="demo, small, paper, reasoning, or a TOML file.")] = "demo",
    out: Annotated[Path, Option(help="The dataset's folder.")] = DEFAULT_FOLDER,
    domain: Annotated[str | None, Option(help="The world: clevr, or minecraft.")] = None,
    seed: Annotated[int | None, Option(help="0 unless the preset says otherwise.")] = None,
    splits: Annotated[str | None, Option(help="Only these, as in test,large.")] = None,
    scenes: Annotated[int | None, Option(help="Source scenes in each chosen split.")] = None,
    objects: Annotated[str | None, Option(help="Objects in a scene, as in 3-8.")] = None,
    size: Annotated[str | None, Option(help="Width and height, as in 320x240.")] = None,
    quality: Annotated[str | None, Option(help="default, high or reference.")] = None,
    workers: Annotated[int | None, Option(help="Blender processes: one for each core, up to 8.")] = None,
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
    scheduler: Scheduler = None,
    no_targets: Annotated[bool, Option("--no-targets", help="Render only the sources.")] = False,
    no_images: Annotated[bool, Option("--no-images", help="Write only the records.")] = False,
    from_clevr: Annotated[Path | None, Option(help="A file or a folder of CLEVR scenes, to be the test split.")] = None,
    images: Annotated[Path | None, Option(help="With --from-clevr: its images, to be the sources.")] = None,
) -> None:
    """Generate CIM-NLI in Blender, or whatever is still missing of it."""
    folder = cimnli.generate_dataset(
        preset,
        out,
        domain=domain,
        seed=seed,
        splits=splits,
        scenes=scenes,
        objects=objects,
        size=size,
        quality=quality,
        workers=workers,
        device=device,
        scheduler=scheduler,
        targets=not no_targets,
        images=not no_images,
        from_clevr=from_clevr,
        clevr_images=images,
    )
    from cimnli.datasets.storage.manifest import read_manifest

    for name, entry in read_manifest(folder).splits.items():
        counts = entry.contents and entry.contents.counts
        held = f"{counts.sources} scenes, {counts.instructions} instructions" if counts else "unfinished"
        print(f"{folder / name}: {held}")


def check(
    data: Dataset = None,
    benchmark: Benchmark = None,
    out: Annotated[
        Path | None, Option(help="Where the card and statistics go: by default check/ in the dataset.")
    ] = None,
) -> None:
    """Verify a dataset's files and records, and write its statistics and card."""
    report = cimnli.check(data, out, benchmark=benchmark)
    if report.faults:
        print(*report.faults[:_FAULTS_SHOWN], sep="\n")
        raise CimnliError(
            f"{benchmark or data or DEFAULT_FOLDER} has {len(report.faults)} faults. The first: {report.faults[0]}"
        )
    print(report.tables["statistics"].to_string(index=False))
    if len(shortcuts := report.tables["shortcuts"]):
        best = ", ".join(f"{row.split} {row.best:.1f}%" for row in shortcuts.query("chain_hops == 'all'").itertuples())
        print(f"\nWithout a chain's first description, the best solver finds its object in: {best}")
    if len(solvers := report.tables["solvers"]):
        print("\nThe best solver that skips the reasoning passes, in percent:")
        print(solvers.pivot_table("passes", "split", "kind", "max", sort=False).rename_axis(None).to_string())
    print(f"\nNo faults. The card, balance and shortcuts are in {report.folder}")


def export(
    data: Dataset = None,
    benchmark: Benchmark = None,
    out: Annotated[Path, Option(help="A folder for the exported files.")] = Path("export"),
    format: Annotated[str | None, Option(help="inputs, prompts, parquet or clevr: by default the last two.")] = None,
    splits: Annotated[str | None, Option(help="Only these, as in train,val. Inputs are by default test's.")] = None,
    size: Annotated[str | None, Option(help="Pad and enlarge the inputs to this, as in 1024x1024.")] = None,
    wording: Annotated[str, Option(help="Of inputs and prompts: original or direct.")] = "original",
    limit: Annotated[int | None, Option(help="Only the instructions that `evaluate --limit` takes.")] = None,
) -> None:
    """Write the inputs for another tool, or the dataset as Parquet and as CLEVR's JSON."""
    folder = cimnli.export(
        data, out, benchmark=benchmark, format=format, splits=splits, size=size, wording=wording, limit=limit
    )
    print(f"Wrote {folder}")
