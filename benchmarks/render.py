"""`default` beside `reference` on the same scenes: time for each image, and PSNR overall, on objects and on the edit.

python benchmarks/render.py [--scenes 8] [--references DIR] [--high] [--domain NAME] [--device cuda] [--out DIR]

A reference takes about a minute on two cores, so each is kept, with its time. Keep the folder to one machine.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from scipy.ndimage import gaussian_filter

from cimnli.datasets.domain import load_domain
from cimnli.datasets.storage.images import png
from cimnli.generation import rendering
from cimnli.generation.planning import sample_family
from cimnli.generation.raycast import cast_mask
from cimnli.generation.streams import Streams
from cimnli.jobs.caches import cache_folder
from cimnli.jobs.files import atomic, write
from cimnli.jobs.pools import cores

DOMAIN = load_domain("clevr")
SIZE, OBJECTS = (320, 240), (3, 8)
CHANGED = 3  # levels of 255 between the references of a source and a target, smoothed so that their noise cancels


def psnr(image, reference, where=...):
    return 10 * np.log10(255**2 / ((np.asarray(image, float) - np.asarray(reference)) ** 2)[where].mean())


def families_of(count, objects=OBJECTS, size=SIZE, domain=DOMAIN):
    return [sample_family(domain, Streams(0, "benchmark", index), objects, size).scenes for index in range(count)]


def in_full(families):
    """The baseline: each target rendered as if it were a source."""
    return [[scene.model_copy(update={"difference": None}) for scene in family] for family in families]


def reference(scene, folder, device):
    """Its image and seconds. On a processor, that is the time of all threads over their number, which can't flatter."""
    path = folder / scene.image_filename
    if not path.exists():
        options = rendering.RenderOptions("reference", device, cores())
        rendering.prepare(options)
        started, used = time.perf_counter(), time.process_time()
        image = rendering.draw(options, scene)
        spent = time.process_time() - used if device == "cpu" else (time.perf_counter() - started) * cores()
        notes = PngInfo()
        notes.add_text("processor seconds", str(spent))
        with atomic(path) as file:
            image.save(file, "PNG", pnginfo=notes)
    image = Image.open(path)
    return image, float(image.text["processor seconds"]) / cores()


def timed(families, quality, device, domain=DOMAIN):
    """Each scene's image by id, and the mean seconds of a source and of a target."""
    options = rendering.RenderOptions(quality, device, cores(), domain.studio)
    rendering.draw(options, families[0][0])  # a worker builds the studio and loads the denoiser once
    images, seconds = {}, []
    for scene in (scene for family in families for scene in family):
        started = time.perf_counter()
        images[scene.id] = rendering.draw(options, scene)
        seconds.append(time.perf_counter() - started)
    seconds = np.reshape(seconds, (len(families), -1))
    return images, seconds[:, 0].mean(), seconds[:, 1:].mean()


def scores(families, images, references):
    """For each measure, every image's dB by id. Only targets have changed pixels."""
    overall, on_objects, on_the_edit = {}, {}, {}
    for family in families:
        for scene in family:
            image, true = images[scene.id], references[scene.id]
            overall[scene.id] = psnr(image, true)
            on_objects[scene.id] = psnr(image, true, cast_mask(scene.objects, scene.camera, SIZE) > 0)
            if scene.source:
                difference = gaussian_filter(np.asarray(true, float) - references[scene.source], 1, axes=(0, 1))
                on_the_edit[scene.id] = psnr(image, true, np.abs(difference).max(2) > CHANGED)
    return overall, on_objects, on_the_edit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=8, help="sources, each with its three targets")
    parser.add_argument("--references", type=Path, help="by default in cimnli's cache")
    parser.add_argument("--high", action="store_true", help="measure that quality too")
    parser.add_argument("--domain", help="only time this domain's scenes beside CLEVR's, which needs no references")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", type=Path, help="keep the images here")
    arguments = parser.parse_args()
    device = arguments.device
    console = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Blender reports every sample there

    if arguments.domain:
        for domain in (DOMAIN, load_domain(arguments.domain)):
            scenes = families_of(arguments.scenes, domain.objects["usual"], domain=domain)
            _, source, target = timed(scenes, "default", device, domain)
            print(f"{domain.name:9} {source:6.3f} s a source, {target:6.3f} s a target", file=console)
        return

    families = families_of(arguments.scenes)
    folder = arguments.references or cache_folder() / "references" / device
    found = {scene.id: reference(scene, folder, device) for family in families for scene in family}
    references = {name: image for name, (image, _) in found.items()}
    slow = np.mean([seconds for _, seconds in found.values()])
    print(f"{len(found)} images, {cores()} threads; reference takes {slow:.1f} s", file=console)
    print("          source  target  times as fast  dB (worst): overall, on objects, on changed pixels", file=console)
    rows = {"default": ("default", families), "in full": ("default", in_full(families))}
    for name, (quality, scenes) in (rows | ({"high": ("high", families)} if arguments.high else {})).items():
        images, source, target = timed(scenes, quality, device)
        measured = scores(families, images, references)
        cells = [f"{np.mean([*each.values()]):.1f} ({min(each.values()):.1f})" for each in measured]
        times = f"{name:9} {source:6.3f}  {target:6.3f}  {4 * slow / (source + 3 * target):13.1f}"
        print(times, *cells, f"worst edit: {min(measured[2], key=measured[2].get)}", sep="  ", file=console)
        for scene_id, image in images.items() if arguments.out else ():
            write(arguments.out / name / f"{scene_id}.png", png(image))

    for name, scenes in {"large": families_of(4, (10, 13)), "1024x1024": families_of(2, size=(1024, 1024))}.items():
        _, source, target = timed(scenes, "default", device)
        gain = 4 * source / (source + 3 * target)
        print(f"{name:9} {source:6.3f}  {target:6.3f}  {gain:.1f} times as fast as sources alone", file=console)


if __name__ == "__main__":
    main()
