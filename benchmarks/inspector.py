"""The inspector's error rates, on scenes that it never trained on.

    python benchmarks/inspector.py DATA --clevr SCENES.json IMAGES_DIR [--scenes 30] [--renders DIR] [--record]

DATA needs `test` and `large` with their targets, of which it reads the first 300 and 90.
Wrong edits are rendered for the first --scenes of `test`.
--record writes the headline rates into the package, where every report reads them.
"""

import argparse
import json
import math
import tempfile
from collections import Counter, defaultdict
from functools import partial
from io import BytesIO
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image, ImageFilter
from tqdm import tqdm

from cimnli import Split
from cimnli.datasets.clevr import read_scenes
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.programs import Edit
from cimnli.datasets.scenes import offset_along
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, ATTRIBUTES
from cimnli.eval.features import dataset_features
from cimnli.eval.inspector.network import SHIPPED, Inspector
from cimnli.eval.inspector.verdict import MAX_DRIFT, judge
from cimnli.eval.metrics.recall import StageTwoMap, ranks
from cimnli.generation import layout
from cimnli.generation.official import fit_camera
from cimnli.generation.planning import photograph
from cimnli.generation.rendering import RenderOptions, draw, worker_threads
from cimnli.jobs.files import sha256
from cimnli.jobs.pools import cores, open_pool

BICUBIC = Image.Resampling.BICUBIC
VALID = "add placed elsewhere"


def jpeg(image):
    image.save(buffer := BytesIO(), "JPEG", quality=75)
    return Image.open(buffer)


def zoomed(image):
    x, y = (side * (1 - 1 / 1.02) / 2 for side in image.size)
    return image.resize(image.size, BICUBIC, (x, y, image.width - x, image.height - y))


def from_array(pixels):
    return Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))


DISTORTIONS = {
    "as rendered": lambda image: image,
    "JPEG 75": jpeg,
    "512x512": lambda image: image.resize((512, 512), BICUBIC).resize(image.size, BICUBIC),
    "192x144": lambda image: image.resize((192, 144), BICUBIC).resize(image.size, BICUBIC),
    "2% zoom": zoomed,
    "colour cast": lambda image: from_array(np.asarray(image) * [1.05, 1, 0.95]),
}


def with_value(solid, attribute, rng, avoid=()):
    value = rng.choice(
        [v for v in ATTRIBUTES[attribute].values if v not in (solid.attributes[attribute], *avoid)] or [None]
    )
    return value and layout.standing(
        solid.id, solid.attributes | {attribute: value}, *solid.position[:2], solid.rotation
    )


def attempt(kind, edit, subject, before, after, rng):
    """One random arrangement of this kind, as solids by id, or None. `after` is the true target's."""
    other = rng.choice([solid for solid in before.values() if solid.id != subject.id])
    edited = after[max(after)] if edit.placement else after.get(subject.id)
    named = [ATTRIBUTE_OF[value] for value in edit.values]
    if kind == "wrong object" and edit.operation == "remove":
        return {key: solid for key, solid in before.items() if key != other.id}
    if kind == "wrong object" and edit.operation == "change" and edit.values[0] not in other.attributes.values():
        new = layout.standing(
            other.id, other.attributes | {named[0]: edit.values[0]}, *other.position[:2], other.rotation
        )
        return before | {other.id: new}
    if kind == "wrong value" and edited:
        new = with_value(edited, rng.choice(named), rng, () if edit.placement else subject.attributes.values())
    elif kind == "second attribute changed" and edit.operation == "change":
        new = with_value(edited, rng.choice([name for name in ATTRIBUTES if name not in named]), rng)
    elif kind == "another object changed":
        new = with_value(other, rng.choice(list(ATTRIBUTES)), rng)
    elif kind == "another object moved":  # by one to three widths of a small object
        angle, distance = rng.uniform(0, 2 * math.pi), rng.uniform(0.7, 2.1)
        x, y = other.position[0] + distance * math.cos(angle), other.position[1] + distance * math.sin(angle)
        new = layout.standing(other.id, other.attributes, x, y, other.rotation)
    elif kind in ("wrong side", VALID) and edit.placement:
        new = layout.sample_spot(edited.id, edited.attributes, rng)
        offset = offset_along(edit.placement, subject, new) * (1 if kind == VALID else -1)
        if offset < 0.3 or math.dist(new.position, edited.position) < 1:
            return None
    else:
        return None
    return new and after | {new.id: new}


def other_edits(split, instructions):
    """(kind, instruction, scene) for each kind that an instruction allows. All objects stay apart and in view."""
    kinds = ["wrong object", "wrong value", "wrong side", "second attribute changed", VALID]
    for index, instruction in enumerate(instructions):
        rng = Random(instruction.id)
        source, target = split.scenes[instruction.source], split.scenes[instruction.target]
        before, after = ({thing.id: thing.solid for thing in scene.objects} for scene in (source, target))
        subject = source.objects[execute(instruction.program, Facts.of(source))[-1]].solid
        for kind in [*kinds, ["another object changed", "another object moved"][index % 2]]:
            for _ in range(100):
                solids = list((attempt(kind, Edit.of(instruction.program), subject, before, after, rng) or {}).values())
                apart = all(layout.apart(a, b, len(solids)) for i, a in enumerate(solids) for b in solids[:i])
                if solids and apart and layout.all_visible(solids, source.camera):
                    name = f"{split.fingerprint[:8]}-{instruction.id}-{kind.replace(' ', '-')}"
                    yield kind, instruction, photograph(name, source, solids, source.image_size)
                    break


def destroyed_background(split, instruction, way):
    pixels, rng = np.asarray(split.image(instruction.target), float), np.random.default_rng(way)
    floors = [
        np.full_like(pixels, 255),
        pixels + rng.normal(0, 20, pixels.shape),
        np.broadcast_to(pixels.mean((0, 1)), pixels.shape),
        pixels * [0.75, 0.9, 1.2],
    ]
    return from_array(np.where(np.asarray(split.mask(instruction.target))[..., None] > 0, pixels, floors[way % 4]))


def painted_over(split, instruction, way):
    """A removal by a dark patch, a light one, or a smear of the object itself."""
    source = split.scenes[instruction.source]
    index = execute(instruction.program, Facts.of(source))[-1]
    image, hole = split.image(source.id), np.asarray(split.mask(source.id))[..., None] == index + 1
    paints = [30, 235, np.asarray(image.filter(ImageFilter.GaussianBlur(8)))]
    grown = Image.fromarray(hole[..., 0].astype(np.uint8)).filter(ImageFilter.MaxFilter(9))
    others = (np.asarray(split.mask(source.id))[..., None] > 0) & ~hole
    return from_array(np.where((np.asarray(grown)[..., None] > 0) & ~others, paints[way % 3], np.asarray(image)))


def read_right(reading, things):
    """How many objects are found in their place with all attributes right."""
    return sum(
        any(
            seen.values == tuple(thing.attributes.values()) and math.dist(seen.ground, thing.position[:2]) <= MAX_DRIFT
            for seen in reading.sightings
        )
        for thing in things
    )


def percent(flags):
    return round(100 * sum(flags) / len(flags), 1)


def true_targets(inspector, split, instructions):
    accepted, reasons, right, objects = defaultdict(list), Counter(), 0, 0
    for instruction in tqdm(instructions, split.name):
        scene, target = split.scenes[instruction.source], split.scenes[instruction.target]
        source = inspector.read(split.image(scene.id), scene.camera)
        for name, distort in DISTORTIONS.items():
            output = inspector.read(distort(split.image(target.id)), scene.camera)
            verdict = judge(scene, instruction.program, source, output)
            accepted[name].append(verdict.success)
            if name == "as rendered":
                right, objects = right + read_right(output, target.objects), objects + len(target.objects)
                reasons.update([verdict.reason.partition(":")[0]] * (not verdict.success))
    print(f"\n{split.name}: {len(instructions)} targets; {right / objects:.2%} of {objects} objects read right")
    print(*(f"  {name:14}{percent(flags):6}% accepted" for name, flags in accepted.items()), sep="\n")
    print(f"  rejected as rendered: {dict(reasons)}", flush=True)
    return percent(accepted["as rendered"])


def wrong_edits(inspector, split, instructions, folder):
    cases = list(other_edits(split, instructions))
    todo = [scene for _, _, scene in cases if not (folder / scene.image_filename).exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with open_pool(cores()) as pool:
        images = pool.map(
            partial(draw, RenderOptions(split.manifest.settings.quality, "cpu", worker_threads(cores()))), todo
        )
        for scene, image in zip(tqdm(todo, "rendering"), images, strict=True):
            image.save(folder / scene.image_filename)
    outputs = [(kind, i, Image.open(folder / scene.image_filename).convert("RGB")) for kind, i, scene in cases]
    outputs += [("no edit", i, split.image(i.source)) for i in instructions]
    outputs += [("background destroyed", i, destroyed_background(split, i, k)) for k, i in enumerate(instructions)]
    removals = [instruction for instruction in instructions if instruction.operation == "remove"]
    outputs += [("painted over", i, painted_over(split, i, k)) for k, i in enumerate(removals)]

    encoder = StageTwoMap(torch.device("cpu"))
    gallery = dataset_features(encoder, split, split.scene_ids)
    targets = np.array([split.scene_ids.index(instruction.target) for _, instruction, _ in outputs])
    hits = ranks(np.concatenate([encoder([image]) for _, _, image in outputs]), gallery, targets) == 1
    results = defaultdict(list)
    for (kind, instruction, image), hit in zip(outputs, hits, strict=True):
        scene = split.scenes[instruction.source]
        readings = (inspector.read(each, scene.camera) for each in (split.image(scene.id), image))
        result = judge(scene, instruction.program, *readings).success, hit
        for name in [kind] if kind == VALID else [kind, "all wrong edits"]:
            results[name].append(result)
    print(f"\n{'':26}{'n':>5}{'accepted':>10}{'r1':>7}")
    for kind, rows in sorted(results.items()):
        print(f"{kind:26}{len(rows):5}{percent([r[0] for r in rows]):10}{percent([r[1] for r in rows]):7}")
    return percent([accepted for accepted, _ in results["all wrong edits"]])


def official(inspector, scenes_file, images):
    right = objects = extra = 0
    for scene in read_scenes(scenes_file):
        image = Image.open(images / scene.image_filename).convert("RGB")
        reading = inspector.read(image, fit_camera(scene))
        right, objects = right + read_right(reading, scene.objects), objects + len(scene.objects)
        extra += max(0, len(reading.sightings) - len(scene.objects))
    print(f"\nofficial images: {100 * right / objects:.1f}% of {objects} objects read right; {extra} too many seen")
    return round(100 * right / objects, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clevr", type=Path, nargs=2, required=True)
    parser.add_argument("--scenes", type=int, default=30)
    parser.add_argument("--renders", type=Path, help="keep the wrong edits here, for the next run")
    parser.add_argument("--weights", type=Path, default=SHIPPED)
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    inspector, test = Inspector(arguments.weights), Split(arguments.data, "test")
    rates = {"weights_sha256": sha256(arguments.weights)}
    splits = [(test, 300), (Split(arguments.data, "large"), 90)]
    rates["true_targets"] = {s.name: true_targets(inspector, s, s.instructions[:count]) for s, count in splits}
    with tempfile.TemporaryDirectory() as scratch:
        instructions = test.instructions[: 3 * arguments.scenes]
        rates["wrong_edits"] = wrong_edits(inspector, test, instructions, arguments.renders or Path(scratch))
    rates["official_objects"] = official(inspector, *arguments.clevr)
    if arguments.record:
        SHIPPED.with_name("error_rates.json").write_text(json.dumps(rates, indent=2) + "\n")


if __name__ == "__main__":
    main()
