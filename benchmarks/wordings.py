"""How much of what a writer asks for a model follows, from pixels and text.

    generate-dataset --seed 15 --splits test --scenes 15 --no-targets --out DATA
    python benchmarks/wordings.py pictures DATA --out DIR     numbered pictures for a new writer
    python benchmarks/wordings.py score DATA [--requests FILE]

A request is a line of scene, text and meaning, parted by tabs. A meaning is edits parted by ";", whose numbers are the
scene's objects: "remove 2", "change 3 red small", "swap 1 3", "move 2 right 1", "move 2 between 0 1",
"move 2 anywhere", "add red sphere front 4" or "add cube anywhere".

wordings.tsv has 900 requests from five models. The grammar was mended on them: a fair score needs new ones.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import cimnli
from cimnli.datasets.outcome import AT, Constraint
from cimnli.neurosim.plus.reference import NeuroSIMGrammar

REQUESTS = Path(__file__).with_suffix(".tsv")
SCENES, ZOOM = 15, 3


def write_pictures(split, out):
    out.mkdir(parents=True)
    lines = []
    for name in list(dict.fromkeys(instruction.source for instruction in split.instructions))[:SCENES]:
        image = split.image(name)
        image = image.resize((ZOOM * image.width, ZOOM * image.height), Image.Resampling.LANCZOS)
        for number, thing in enumerate(split.scenes[name].objects):
            middle = [ZOOM * value for value in thing.pixel_coords[:2]]
            ImageDraw.Draw(image).text(
                middle, str(number), "white", anchor="mm", font_size=22, stroke_width=2, stroke_fill="black"
            )
            lines.append(f"{name} {number}: {' '.join(thing.attributes.values())}\n")
        image.save(out / f"{name}.png")
    (out / "objects.txt").write_text("".join(lines))


def meant(meaning, scene, domain):
    """As a set of edits, in the form of `planned`."""
    edits = set()
    for name, *rest in (edit.split() for edit in meaning.split(";")):
        numbers = [int(word) for word in rest if word.isdigit()]
        values = frozenset(word for word in rest if word in domain.concepts)
        where = next((word for word in rest if word in (*domain.relations, "between", "near")), None)
        if name == "remove":
            edits.add(("remove", numbers[0]))
        elif name == "change":
            edits |= {
                ("change", numbers[0], value) for value in values - {*scene.objects[numbers[0]].attributes.values()}
            }
        elif name == "swap":
            edits |= {("move", first, AT, frozenset([second])) for first, second in (numbers, numbers[::-1])}
        elif name == "move":
            edits.add(("move", numbers[0], where, frozenset(numbers[1:])))
        else:
            edits.add(("add", values, where, frozenset(numbers)))
    return edits


def planned(model, image, text, scene):
    """The model's edits, with each object that it sees as the nearest true one."""
    sight, trace, outcome, _ = model.plan(image, text)
    boxes = np.array([thing.box for thing in scene.objects])
    true = [int(np.abs(boxes - seen.box).sum(1).argmin()) for seen in trace.objects]
    edits = {("remove", true[index]) for index in outcome.gone}
    for index, values in outcome.changed.items():
        edits |= {
            ("change", true[index], value) for value in {*values.values()} - {*sight.facts.attributes[index].values()}
        }
    for placed in outcome.placed:
        where = next(iter(placed.constraints), Constraint(None, 0)).relation
        anchors = frozenset(true[anchor] for constraint in placed.constraints for anchor in constraint.anchors)
        if placed.origin is None:
            edits.add(("add", frozenset(placed.attributes.values()), where, anchors))
            continue
        # A move toward one side is measured from the object's own place, and the meaning names no anchor for it.
        own = anchors == {true[placed.origin]}
        edits.add(("move", true[placed.origin], None if own else where, frozenset() if own else anchors))
        before = sight.facts.attributes[placed.origin].values()
        edits |= {("change", true[placed.origin], value) for value in {*placed.attributes.values()} - {*before}}
    return edits


def score(split, requests):
    model = NeuroSIMGrammar()
    results = Counter()
    with requests.open(newline="", encoding="utf-8") as file:
        for name, text, meaning in csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            scene = split.scenes[name]
            try:
                found = planned(model, split.image(name), text, scene)
                result = "followed" if found == meant(meaning, scene, split.domain) else "wrong"
            except cimnli.Refusal as refusal:
                result, found = "refused", str(refusal)[:130]
            results[result] += 1
            if result != "followed":
                print(f"{result}: {name} {text}\n    meant: {meaning}\n    found: {found}")
    print({result: f"{count} ({100 * count / results.total():.1f}%)" for result, count in results.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("pictures", "score"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--requests", type=Path, default=REQUESTS)
    arguments = parser.parse_args()
    split = cimnli.Split(arguments.data, "test")
    if arguments.action == "pictures":
        write_pictures(split, arguments.out)
    else:
        score(split, arguments.requests)


if __name__ == "__main__":
    main()
