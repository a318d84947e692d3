"""Renders the `small` preset's 2,000 test images, and prints memory along the way.

python benchmarks/memory.py [--out DIR]
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from cimnli.generation.pipeline import generate_dataset

STEP = 200  # images between readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a dataset without a test split, or a new folder, to keep them in")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as thread:
        out = parser.parse_args().out or Path(scratch)
        started, process, due = time.perf_counter(), psutil.Process(), STEP
        run = thread.submit(generate_dataset, "small", out, splits="test")
        print("images  seconds  caller MB  each worker MB")
        while not run.done():
            time.sleep(2)
            images = sum(1 for _ in out.glob("test/images/*.png"))
            if images >= due - 10:  # the last reading must come while the workers still live
                caller, *workers = (p.memory_info().rss // 2**20 for p in (process, *process.children()))
                print(f"{images:6}  {time.perf_counter() - started:7.0f}  {caller:9}  {workers}", flush=True)
                due += STEP
        run.result()


if __name__ == "__main__":
    main()
