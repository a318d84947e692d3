"""How many images NeuroSIM-plus edits in a second, and where the time goes. Nothing is shared between edits.

python benchmarks/editing.py DATA [--split test] [--limit 150] [--device cpu]
"""

import argparse
import contextlib
import time
from collections import Counter
from pathlib import Path

import torch

from cimnli import Refusal, Split
from cimnli.neurosim.plus import model, repainting


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--limit", type=int, default=150)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    split, editor = Split(arguments.data, arguments.split), model.NeuroSIMPlus(device=arguments.device)
    examples = [(split.image(each.source), each.text) for each in split.instructions[: arguments.limit]]
    networks, spent = editor.networks, Counter()

    def timed(name, owner, attribute):
        function = getattr(owner, attribute)

        def wrapper(*given):
            started = time.perf_counter()
            try:
                return function(*given)
            finally:
                spent[name] += time.perf_counter() - started

        setattr(owner, attribute, wrapper)

    timed("parsing", networks.parser, "parse")
    timed("detecting", networks.detector, "detect")
    timed("reading objects", networks.reader, "read")
    timed("changing and placing", networks, "manipulate")
    timed("drawing layers", repainting, "draw_layers")
    timed("blending", repainting, "_blend")
    started = time.perf_counter()
    for image, text in examples:
        with contextlib.suppress(Refusal):
            editor(image, text)
    total = time.perf_counter() - started
    print(f"{len(examples) / total:.1f} images a second, on {torch.get_num_threads()} threads")
    for name, seconds in (spent | Counter(other=total - spent.total())).items():
        print(f"  {name:22}{1000 * seconds / len(examples):6.1f} ms")


if __name__ == "__main__":
    main()
