"""How quickly one-megapixel outputs are judged, beside `clip_i` on the same images.

    python benchmarks/judging.py DATA [--outputs 300]

DATA needs `test` with its targets. Each output is a target after several of an editor's habits at once, so that all
need aligning. The target is 20 a second on two cores, decoding aside.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from habits import reframed, several

import cimnli
from cimnli.eval.metrics.clip import Clip
from cimnli.learning.device import choose_device

BATCH = 32


def timed(name, count, work):
    started = time.perf_counter()
    work()
    print(f"{name:62}{count / (time.perf_counter() - started):7.1f} a second", flush=True)


def in_batches(function, *columns):
    for start in range(0, len(columns[0]), BATCH):
        function(*(column[start : start + BATCH] for column in columns))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--outputs", type=int, default=300)
    arguments = parser.parse_args()
    split, rng = cimnli.Split(arguments.data, "test"), np.random.default_rng(0)
    instructions = split.instructions[: arguments.outputs]
    ids, count = [instruction.id for instruction in instructions], len(instructions)
    outputs = [several(split.image(instruction.target), rng).image for instruction in instructions]

    judge, clip = cimnli.Judge(arguments.data), Clip(choose_device(None))
    timed("Judge, on PIL images", count, lambda: in_batches(judge, ids, outputs))
    timed("clip_i's encoder, on the same, without aligning", count, lambda: in_batches(clip, outputs))

    # As in reinforcement learning: groups of tries at one instruction, in one tensor.
    group = [
        reframed(split.image(ids[0]), rng, shift=rng.uniform(-0.02, 0.02, 2), shape=1, area=2**20) for _ in range(16)
    ]
    tensor = torch.from_numpy(np.stack([output.image for output in group])).permute(0, 3, 1, 2).contiguous() / 255
    metadata = [{"id": ids[0]}] * 16
    timed(
        "Judge.reward, on a tensor [16, 3, 1024, 1024]",
        160,
        lambda: [judge.reward(tensor, None, metadata) for _ in range(10)],
    )

    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "outputs")).mkdir()
        for name, output in zip(ids, outputs, strict=True):
            output.save(folder / f"{name}.png", compress_level=1)
        options = {"data": arguments.data, "limit": count}
        cimnli.evaluate("copy", out=Path(scratch, "caches"), metrics="success,clip_i", **options)
        for metric in ("success", "clip_i"):
            given = options | {"predictions": folder, "out": Path(scratch, metric), "metrics": metric}
            timed(
                f"evaluate --metrics {metric}, from PNG files to the report",
                count,
                lambda o=given: cimnli.evaluate(**o),
            )


if __name__ == "__main__":
    main()
