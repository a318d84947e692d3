"""Seconds and peak memory of each feature, through the command and through Python, on two sizes of input.

    python benchmarks/speed.py SCRATCH [--only PATTERN] [--scenes 5] [--outputs 100] [--seed 24]

The large input is ten times the small one. Every case runs in a new process, so each time includes starting Python and
importing. SCRATCH keeps the inputs for the next call, so each seed needs its own. A case is run with the dataset's own
features cached, as they are from a user's second run on, unless its name says "first".
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from habits import from_array, reframed
from pages import page_seconds
from PIL import Image

import cimnli
from cimnli.datasets.storage.benchmarks import open_benchmark

MODELS = ("neurosim", "neurosim-e2e", "neurosim-plus", "neurosim-grammar", "timgan", "timgan-ns", "geneva", "tirg")
METRICS = ("success", "r1", "rsim", "l1", "fd_dino", "clip_i")


def prepare(folder, scenes, outputs, seed):
    """A dataset, and megapixel PNGs for the benchmark. Half of those are shifted a little, as an editor's may be."""
    cimnli.generate_dataset(out=folder / "data", seed=seed, splits="test", scenes=scenes)
    bench, rng = open_benchmark("cim-bench-1"), np.random.default_rng(seed)
    instructions = bench.instructions[:outputs]
    (folder / "ids.txt").write_text("\n".join(instruction.id for instruction in instructions))
    if (folder / "edits.zip").exists():
        return
    (folder / "edits").mkdir(exist_ok=True)
    grain = rng.normal(0, 1, (1024, 1024, 1)).astype(np.float32)  # or the files would be unusually small
    for number, instruction in enumerate(instructions):
        image = from_array(bench.image(instruction.target).resize((1024, 1024), Image.Resampling.BICUBIC) + grain)
        image = reframed(image, rng, shift=rng.uniform(-0.01, 0.01, 2)).image if number % 2 else image
        image.save(folder / f"edits/{instruction.id}.png", compress_level=1)
    shutil.make_archive(folder / "edits", "zip", folder / "edits")


def cases():
    """By name: the function, its positional arguments, its options, and whether it starts from an empty --out."""
    on_bench = {"benchmark": "cim-bench-1", "ids": "ids.txt"}
    image = "data/test/images/test_000000.png"
    yield "edit", "edit", [image, "Remove the leftmost thing."], {}, True
    for model in MODELS:
        options = {"model": model, "data": "data", "metrics": "retrieval_r1" if model == "tirg" else "l1"}
        yield model, "evaluate", [], options | {"out": f"runs/{model}"}, True
    for metric in METRICS:
        options = {"model": "copy", "data": "data", "metrics": metric, "out": f"runs/copy-{metric}"}
        yield f"{metric}, first", "evaluate", [], options, True
        yield metric, "evaluate", [], options, True
    yield "megapixel folder, first", "evaluate", [], on_bench | {"predictions": "edits", "out": "bench/folder"}, True
    yield (
        "megapixel folder, repeated",
        "evaluate",
        [],
        on_bench | {"predictions": "edits", "out": "bench/folder"},
        False,
    )
    yield "megapixel zip", "evaluate", [], on_bench | {"predictions": "edits.zip", "out": "bench/zip"}, True
    yield "check", "check", ["data"], {"out": "checked"}, True
    yield "export", "export", ["data"], {"out": "exported"}, True
    yield "compare", "compare", ["bench/folder", "bench/zip"], {"page": "compare.html"}, False
    yield "tables of the benchmark", "tables", ["bench/folder"], {"out": "tables"}, True
    yield "tables of the paper", "tables", ["runs/copy-success"], {"out": "tables"}, True


def calls(function, arguments, options):
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    python = f"import cimnli; cimnli.{function}(*{arguments!r}, **{options!r})"
    return {"command": [Path(sys.executable).with_name("cimnli"), function, *arguments, *flags],
            "Python": [sys.executable, "-c", python]}  # fmt: skip


def measured(words, folder):
    """Seconds, and the peak of the resident memory in MB."""
    environment = os.environ | {"CIMNLI_CACHE": str(folder.resolve() / "cache")}
    with (folder / "log.txt").open("w") as log:
        started = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{shlex.join(map(str, words))} failed: see {folder / 'log.txt'}")
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--only", default="", help="the cases whose names match. Later ones need the earlier runs")
    parser.add_argument("--interfaces", nargs="+", default=["command", "Python"])
    parser.add_argument("--scenes", type=int, default=5, help="of the small dataset")
    parser.add_argument("--outputs", type=int, default=100, help="of the small folder of megapixel PNGs")
    parser.add_argument("--seed", type=int, default=24, help="of the inputs. While profiling, give another")
    arguments = parser.parse_args()
    folders = {arguments.scratch / "small": 1, arguments.scratch / "large": 10}
    for folder, times in folders.items():
        # In a process of its own, since a child's peak memory starts from its parent's.
        given = f"{arguments.scenes * times}, {arguments.outputs * times}, {arguments.seed}"
        code = f"from speed import *; prepare(Path({str(folder.resolve())!r}), {given})"
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)

    seconds, megabytes = measured([Path(sys.executable).with_name("cimnli"), "--help"], arguments.scratch)
    print(f"{'':38}{'small':>17}{'ten times that':>17}\n{'--help':38}{seconds:7.2f} s {megabytes:4.0f} MB")
    for name, function, given, options, afresh in (case for case in cases() if re.search(arguments.only, case[0])):
        for interface, words in calls(function, given, options).items():
            if interface not in arguments.interfaces:
                continue
            cells = []
            for folder in folders:
                for stale in (afresh and options.get("out"), name.endswith("first") and "cache/features"):
                    shutil.rmtree(folder / (stale or "nothing"), ignore_errors=True)
                cells.append("{:7.1f} s {:4.0f} MB".format(*measured(words, folder)))
            print(f"{name:28}{interface:10}{''.join(cells)}", flush=True)
    for page in ("bench/folder/report.html", "compare.html"):
        if all((folder / page).exists() for folder in folders):
            print(
                f"{Path(page).name:38}" + "".join(f"{page_seconds(folder / page):7.2f} s{'':8}" for folder in folders)
            )


if __name__ == "__main__":
    main()
