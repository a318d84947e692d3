"""Whether a reader with only the image and the text finds what the programs find.

python benchmarks/reader.py ask OUT [--data DIR --split NAME]       writes pictures and questions for the reader
python benchmarks/reader.py score OUT [--data DIR --split NAME]     scores its OUT/answers.json

By default on cim-bench-1. The reader names objects by a pixel on them, so no label gives anything away.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np

from cimnli.datasets.executor import Facts, right_outcome
from cimnli.datasets.outcome import AT, Constraint, Outcome, Placed
from cimnli.datasets.storage.benchmarks import chosen_split
from cimnli.jobs.files import write

COUNT = 100
TASK = """Each line of questions.txt has an id, a picture and an instruction for an image editor. Say what each one asks
for. Write answers.json, which maps each id to a list of the edits that the finished picture must show.

An object is [x, y]: a pixel near its middle in the original picture, counted from the top left corner.

  ["remove", OBJECT]
  ["change", OBJECT, VALUE]                    swapping two colours is two changes
  ["move", OBJECT, WHERE, ANCHOR]              WHERE is left, right, front or behind
  ["move", OBJECT, "between", ANCHOR, ANCHOR]
  ["swap", OBJECT, OBJECT]                     of their places
  ["add", "SIZE COLOUR MATERIAL SHAPE", WHERE, ANCHOR]

The values are: {values}.
Give an empty list if the instruction can't be carried out, because what it describes is not there.
"""


def stated_outcome(split, instruction, edits):
    scene = split.scenes[instruction.source]
    mask = np.asarray(split.mask(scene.id))
    centres = np.array([thing.pixel_coords[:2] for thing in scene.objects])

    def at(pixel):
        x, y = pixel
        return int(mask[y, x]) - 1 if mask[y, x] else int(np.linalg.norm(centres - pixel, axis=1).argmin())

    gone, changed, placed = [], {}, []
    for name, subject, *rest in edits:
        if name == "remove":
            gone.append(at(subject))
        elif name == "change":
            changed.setdefault(at(subject), {})[split.domain.attribute_of[rest[0]]] = rest[0]
        elif name == "swap":
            pair = sorted([at(subject), at(rest[0])])
            placed += [Placed(scene.objects[a].attributes, (Constraint(AT, b),), a) for a, b in (pair, pair[::-1])]
        else:
            origin = at(subject) if name == "move" else None
            values = scene.objects[origin].attributes.values() if name == "move" else subject.split()
            attributes = {split.domain.attribute_of[value]: value for value in values}
            placed.append(Placed(attributes, (Constraint(rest[0], *sorted(map(at, rest[1:]))),), origin))
    return Outcome(tuple(sorted(gone)), changed, tuple(placed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("ask", "score"))
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--split")
    arguments = parser.parse_args()
    split = chosen_split(arguments.data, arguments.split, None if arguments.data else "cim-bench-1")
    instructions = split.instructions[:COUNT]
    if arguments.action == "ask":
        write(arguments.out / "task.txt", TASK.format(values=", ".join(split.domain.concepts)))
        write(arguments.out / "questions.txt", "".join(f"{i.id}\t{i.source}.png\t{i.text}\n" for i in instructions))
        for source in {instruction.source for instruction in instructions}:
            write(arguments.out / f"{source}.png", split.png(source))
        return
    answers = json.loads((arguments.out / "answers.json").read_text())
    agreed = Counter()
    for instruction in instructions:
        right = right_outcome(instruction, Facts.of(split.scenes[instruction.source]), split.domain)
        said = stated_outcome(split, instruction, answers[instruction.id])
        agreed[instruction.kind] += said == right
        if said != right:
            print(f"{instruction.id}: {instruction.text}\n  the reader:  {said}\n  the program: {right}")
    print(f"{agreed.total()} of {len(instructions)} agree: {dict(agreed)}")


if __name__ == "__main__":
    main()
