"""The judge's error rates, on scenes that it was neither trained nor tuned on.

    python benchmarks/inspector.py DATA --renders DIR [--clevr SCENES.json IMAGES_DIR] [--record]

DATA needs `test` and `large` with their targets. Further renders are kept in --renders for the next run.
While tuning, use a dataset of another seed and leave `held-out` out of --parts.
--record writes the headline rates into the package, where every report reads them.
"""

import argparse
import json
import math
import zlib
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from damage import BOTCHES, HELD_OUT, Case
from habits import HABITS, Output, from_array, several, share_cut
from other_edits import VALID, other_edits
from scipy import ndimage

from cimnli import Judge
from cimnli.datasets.storage.clevr import read_scenes
from cimnli.datasets.storage.images import png, read_image
from cimnli.eval.features import dataset_features
from cimnli.eval.metrics.recall import StageTwoMap, ranks
from cimnli.generation.official import fit_camera
from cimnli.generation.redrawing import relit, render_missing
from cimnli.jobs.files import write
from cimnli.judge.error_rates import ErrorRates, error_rates_file
from cimnli.judge.faults import FaultKind
from cimnli.judge.pairing import MAX_DRIFT
from cimnli.judge.training.autoencoder import autoencoded
from cimnli.judge.verdict import VERSION

PARTS = ("targets", "habits", "autoencoder", "redrawn", "wrong", "botches", "held-out")
RENDERED_PARTS = ("autoencoder", "redrawn", "wrong")
CHUNK = 32  # outputs in memory at a time
DRAWS = 8  # of damage on one case, at most
CLEARLY_CUT = 0.3  # of an object's box


def random_for(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def percent(flags):
    return round(100 * sum(flags) / len(flags), 1)


class Bench:
    def __init__(self, data, arguments):
        self.judge = Judge(data, "test", weights=arguments.weights)
        self.large = Judge(data, "large", weights=arguments.weights)
        self.split, self.mistakes = self.judge.split, arguments.mistakes
        self.folder = arguments.renders / self.split.fingerprint[:8]
        self.instructions = self.split.instructions[: 3 * arguments.scenes]
        self.rendered = self.split.instructions[: 3 * arguments.rendered_scenes]

    def verdicts(self, cases, judge=None):
        """Cases are (instruction, image), and are made a chunk at a time."""
        cases = iter(cases)
        while chunk := list(islice(cases, CHUNK)):
            ids, images = [instruction.id for instruction, _ in chunk], [image for _, image in chunk]
            yield from zip(ids, images, (judge or self.judge)(ids, images), strict=True)

    def row(self, name, cases, *, right, judge=None):
        """Prints the share that is accepted, and returns each case's success."""
        accepted, reasons = [], Counter()
        for example_id, image, verdict in self.verdicts(cases, judge):
            accepted.append(verdict.success)
            reasons.update(str(fault.kind) for fault in verdict.faults[:1])
            if self.mistakes and verdict.success != right:
                write(self.mistakes / name / f"{example_id} {len(accepted)} {verdict.reason}.png", png(image))
        commonest = ", ".join(f"{kind} {count}" for kind, count in reasons.most_common(4))
        print(f"  {name:42}{len(accepted):5}{percent(accepted) if accepted else '':>7}   {commonest}", flush=True)
        return accepted

    def target(self, instruction):
        return self.split.image(instruction.target)

    def after(self, habit, cases):
        """(instruction, image) after the habit, for those cases in which it cuts off nothing."""
        for number, (instruction, image, scene) in enumerate(cases):
            output = habit(image, random_for(instruction.id, number))
            if share_cut(output.window, [self.split.scenes[instruction.source], scene]) < 1e-6:
                yield instruction, output.image

    def true_cases(self):
        return ((i, self.target(i), self.split.scenes[i.target]) for i in self.instructions)

    def renders(self, scenes):
        render_missing(self.split.domain, scenes, self.split.manifest.settings.quality, self.folder)
        return [read_image(self.folder / scene.image_filename) for scene in scenes]

    def through_autoencoder(self, name, image):
        path = self.folder / f"{name}-autoencoded.png"
        if not path.exists():
            write(path, png(autoencoded(image, torch.device("cpu"))))
        return read_image(path)

    def other_renders(self, *, right):
        """(kind, instruction, image, scene)"""
        chosen = [edit for edit in other_edits(self.split, self.rendered) if (edit[0] == VALID) == right]
        kinds, instructions, scenes = zip(*chosen, strict=True)
        return list(zip(kinds, instructions, self.renders(scenes), scenes, strict=True))


def true_targets(bench):
    rates = {}
    for judge in (bench.judge, bench.large):
        cases = ((i, judge.split.image(i.target)) for i in judge.split.instructions)
        accepted = bench.row(f"true targets of {judge.split.name}", cases, right=True, judge=judge)
        rates[judge.split.name] = percent(accepted)
    return rates


def habits(bench):
    rates = {}
    for name, habit in HABITS.items():
        rates[name] = percent(bench.row(name, bench.after(habit, bench.true_cases()), right=True))
    cut = []
    for instruction, image, _ in bench.true_cases():
        output = HABITS["cropped"](image, random_for(instruction.id, "cut"))
        if share_cut(output.window, [bench.split.scenes[instruction.source]]) > CLEARLY_CUT:
            cut.append((instruction, output.image))
    said = [FaultKind.CROPPED_OBJECT in (fault.kind for fault in v.faults) for *_, v in bench.verdicts(cut)]
    print(f"  of {len(said)} crops that cut an object, the verdict says so for {percent(said)}%")
    return rates


def autoencoder(bench):
    cases = ((i, bench.through_autoencoder(i.target, bench.target(i))) for i in bench.rendered)
    return percent(bench.row("through Stable Diffusion's autoencoder", cases, right=True))


def redrawn(bench):
    scenes = [
        relit(bench.split.domain, bench.split.scenes[i.source], bench.split.scenes[i.target]) for i in bench.rendered
    ]
    cases = list(zip(bench.rendered, bench.renders(scenes), scenes, strict=True))
    bench.row("other lamps, noise and rotation", [case[:2] for case in cases], right=True)
    bench.row("the same, and several habits", bench.after(several, cases), right=True)
    bench.row(VALID, [(i, image) for _, i, image, _ in bench.other_renders(right=True)], right=True)
    adds = [Case(bench.split, i) for i in bench.instructions if i.operation == "add"]
    cut_out = ((c, ndimage.gaussian_filter(c.new.astype(float), 0.5)[..., None]) for c in adds)
    cases = ((c.instruction, from_array(c.source + (c.target - c.source) * opacity)) for c, opacity in cut_out)
    bench.row("added without a shadow", cases, right=True)


def wrong_edits(bench):
    """Each as rendered, after one habit in turn, and after several. A few also go through the autoencoder."""
    outputs = bench.other_renders(right=False)
    outputs += [("no edit", i, bench.split.image(i.source), bench.split.scenes[i.source]) for i in bench.rendered]
    in_turn, accepted = cycle(HABITS.values()), []
    for kind in sorted({case[0] for case in outputs}):
        cases = [case[1:] for case in outputs if case[0] == kind]
        ways = (lambda image, rng: Output(image), lambda image, rng: next(in_turn)(image, rng), several)
        accepted += bench.row(kind, (case for way in ways for case in bench.after(way, cases)), right=False)
    cases = ((i, bench.through_autoencoder(scene.id, image)) for _, i, image, scene in outputs[::24])
    accepted += bench.row("one in 24 of them, through the autoencoder", cases, right=False)

    encoder = StageTwoMap(torch.device("cpu"))
    gallery = dataset_features(encoder, bench.split, bench.split.scene_ids)
    targets = np.array([bench.split.scene_ids.index(case[1].target) for case in outputs])
    hits = ranks(np.concatenate([encoder([case[2]]) for case in outputs]), gallery, targets) == 1
    print(f"  in all, {percent(accepted)}% of {len(accepted)}; as rendered, r1 accepts {percent(hits)}% of {len(hits)}")
    return percent(accepted)


def damaged(bench, kinds):
    """Every other one is also put through several habits. A kind that fits few cases is drawn again on each."""
    cases, rates = [Case(bench.split, instruction) for instruction in bench.split.instructions], {}

    def outputs(name, damage):
        drawn = ((case, random_for(case.instruction.id, name, draw)) for draw in range(DRAWS) for case in cases)
        made = ((case, damage(case, rng)) for case, rng in drawn)
        made = ((case, from_array(pixels)) for case, pixels in made if pixels is not None)
        for number, (case, image) in zip(range(len(bench.instructions)), made, strict=False):
            output = several(image, random_for(case.instruction.id, name, number)) if number % 2 else Output(image)
            whole = all(np.array(output.window) * [-1, -1, 1, 1] >= [0, 0, 1, 1])  # or the damage could be cut off
            objects_whole = name != "a caption" and not share_cut(output.window, case.scenes)
            yield case.instruction, output.image if whole or objects_whole else image

    for name, damage in kinds.items():
        if accepted := bench.row(name, outputs(name, damage), right=False):  # a domain may have no case of a kind
            rates[name] = percent(accepted)
    return rates


def official(inspector, scenes_file, images):
    """The share of objects that are found in their place with all attributes right."""
    right = []
    for scene in read_scenes(scenes_file):
        [sightings] = inspector.read([read_image(images / scene.image_filename)], [fit_camera(scene)])
        for thing in scene.objects:
            near = [seen for seen in sightings if math.dist(seen.ground, thing.position[:2]) <= MAX_DRIFT]
            right.append(any(seen.attributes == thing.attributes for seen in near))
    print(f"  in official CLEVR images, {percent(right)}% of {len(right)} objects are read right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--renders", type=Path, required=True)
    parser.add_argument("--rendered-data", type=Path, help="another dataset, for what needs further renders")
    parser.add_argument("--clevr", type=Path, nargs=2)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--scenes", type=int, default=80, help="of test, for habits and damage")
    parser.add_argument("--rendered-scenes", type=int, default=60, help="of test, for what needs further renders")
    parser.add_argument("--weights", type=Path, help="a folder of networks to use in place of the shipped ones")
    parser.add_argument("--mistakes", type=Path, help="keep each wrongly judged output here")
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    if arguments.record and ({*arguments.parts} != {*PARTS} or arguments.weights):
        parser.error("--record needs all the parts, and the shipped weights")

    bench = Bench(arguments.data, arguments)
    rendered = Bench(arguments.rendered_data or arguments.data, arguments)
    measures = [true_targets, habits, autoencoder, redrawn, wrong_edits]
    measures += [lambda bench: damaged(bench, BOTCHES), lambda bench: damaged(bench, HELD_OUT)]
    print(f"{'':44}{'n':>5}{'%':>7}   the commonest faults")
    rates = {}
    for part, measure in zip(PARTS, measures, strict=True):
        if part in arguments.parts:
            print(part, flush=True)
            rates[part] = measure(rendered if part in RENDERED_PARTS else bench)
    if arguments.clevr:
        official(bench.judge.inspector, *arguments.clevr)
    if arguments.record:
        record = ErrorRates(
            version=VERSION,
            weights_sha256=bench.judge.weights_sha256,
            true_targets=rates["targets"],
            worst_habit=min(*rates["habits"].values(), rates["autoencoder"]),
            wrong_edits=rates["wrong"],
            worst_botch=max(rates["botches"].values()),
            worst_held_out=max(rates["held-out"].values()),
        )
        write(error_rates_file(bench.split.domain), json.dumps(record.model_dump(), indent=2) + "\n")


if __name__ == "__main__":
    main()
