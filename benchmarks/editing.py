"""How many images a NeuroSIM edits in a second, and where the time goes. Nothing is shared between edits.

python benchmarks/editing.py [DATA] [--model neurosim-plus] [--split test] [--limit 150] [--device cpu]

Without DATA it edits cim-bench-1. The aims on two cores are 15 a second at 320x240, and 3 at 1024x1024.
"""

import argparse
import contextlib
import time
from collections import Counter
from pathlib import Path

import torch

from cimnli import Refusal
from cimnli.datasets.storage.benchmarks import chosen_split
from cimnli.learning.detector import Detector
from cimnli.neurosim.plus import repainting
from cimnli.neurosim.plus.model import NeuroSIMPlus
from cimnli.neurosim.plus.networks import Networks
from cimnli.neurosim.plus.reader import Reader
from cimnli.neurosim.plus.reference import NeuroSIMGrammar

MODELS = {"neurosim-grammar": NeuroSIMGrammar, "neurosim-plus": NeuroSIMPlus}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--model", choices=MODELS, default="neurosim-grammar")
    parser.add_argument("--split", default="test")
    parser.add_argument("--limit", type=int, default=150)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    split = chosen_split(arguments.data, arguments.split, None if arguments.data else "cim-bench-1")
    editor = MODELS[arguments.model](device=arguments.device)
    examples = [(split.image(each.source), each.text) for each in split.instructions[: arguments.limit]]
    spent = Counter()

    def timed(name, owner, attribute):
        function = getattr(owner, attribute)

        def wrapper(*given):
            started = time.perf_counter()
            try:
                return function(*given)
            finally:
                spent[name] += time.perf_counter() - started

        setattr(owner, attribute, wrapper)

    timed("parsing", editor, "parser")
    timed("choosing the view", editor, "look_at")
    timed("detecting", Detector, "detect")
    timed("reading objects", Reader, "read")
    timed("changing and placing", Networks, "manipulate")
    timed("drawing layers", repainting, "draw_layers")
    timed("blending", repainting, "_blend")
    timed("drawing at full size", repainting, "_draw_over")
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
