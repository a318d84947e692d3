"""Each quality beside `reference`, on the same scenes: time per image, and PSNR overall and on objects.

python benchmarks/render.py [--scenes 3] [--device cuda] [--out DIR]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from cimnli.datasets.domain import load_domain
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.manifest import Settings, image_file, mask_file
from cimnli.generation import rendering
from cimnli.generation.planning import GENERATOR, family_ids, sample_family
from cimnli.generation.qualities import QUALITIES, RENDERER
from cimnli.generation.raycast import cast_mask
from cimnli.generation.streams import Streams
from cimnli.generation.tasks import Task, run_task
from cimnli.jobs.files import write
from cimnli.jobs.pools import cores

DOMAIN = load_domain("clevr")
SIZE, OBJECTS = (320, 240), (3, 8)


def psnr(image, reference, where=...):
    return 10 * np.log10(255**2 / ((np.asarray(image, float) - np.asarray(reference)) ** 2)[where].mean())


def timed_renders(options, scenes):
    rendering.prepare(options)
    if options.quality != "reference":  # a worker loads the denoiser once; for reference, a start-up is nothing
        rendering.draw(options, scenes[0])
    started = time.perf_counter()
    images = [rendering.draw(options, scene) for scene in scenes]
    return images, time.perf_counter() - started


def share_outside_rendering(device, count=6):
    """Of one worker's time on whole scenes with questions, plus the caller's time to write them."""
    options, inside = rendering.RenderOptions("default", device, rendering.worker_threads(cores())), []
    settings = Settings(domain=DOMAIN.name, size=SIZE, quality="default", generator=GENERATOR, renderer=RENDERER)
    renderer = rendering._renderer(options)
    render = renderer.render
    render(sample_family(DOMAIN, Streams(0, "benchmark", 0), OBJECTS, SIZE).scenes[0])

    def timed(scene):
        started = time.perf_counter()
        image = render(scene)
        inside.append(time.perf_counter() - started)
        return image

    renderer.render, started = timed, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        for index in range(count):
            files = frozenset(f(scene) for scene in family_ids("overhead", index) for f in (image_file, mask_file))
            product = run_task(
                Task(DOMAIN, Streams(0, "overhead", index), settings, options, OBJECTS, True, False, None, files)
            )
            for name, content in product.files.items():
                write(Path(folder, name), content)
        return 1 - sum(inside) / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=3, help="sources, each with its three targets")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", type=Path, help="keep the images here")
    arguments = parser.parse_args()
    console = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Blender reports every sample there
    print(
        f"Rendering {4 * arguments.scenes} references, at about a minute each on two cores.", file=console, flush=True
    )
    families = [
        sample_family(DOMAIN, Streams(0, "benchmark", index), OBJECTS, SIZE) for index in range(arguments.scenes)
    ]
    scenes = [scene for family in families for scene in family.scenes]
    masks = [cast_mask(scene.objects, scene.camera, SIZE) > 0 for scene in scenes]

    results = {name: ([], 0.0) for name in QUALITIES}
    for family in families:  # in turns, so that a machine whose speed drifts is fair to all
        for name, (images, seconds) in results.items():
            more, taken = timed_renders(rendering.RenderOptions(name, arguments.device, cores()), family.scenes)
            results[name] = (images + more, seconds + taken / len(scenes))
    references, slow = results["reference"]
    lines = [f"{len(scenes)} images of {[len(f.scenes[0].objects) for f in families]} objects, {cores()} threads"]
    lines.append("quality    s/image  times as fast  dB overall (worst)  dB on objects (worst)")
    for name, (images, seconds) in results.items():
        lines.append(f"{name:10} {seconds:7.2f}  {slow / seconds:13.1f}")
        if name != "reference":
            for where in ([...] * len(scenes), masks):
                scores = [psnr(*each) for each in zip(images, references, where, strict=True)]
                lines[-1] += f"  {np.mean(scores):10.1f} ({min(scores):.1f}) "
        for scene, image in zip(scenes, images, strict=True) if arguments.out else ():
            write(arguments.out / name / scene.image_filename, png(image))
    lines.append(f"outside rendering: {share_outside_rendering(arguments.device):.1%} of the time")
    print(*lines, sep="\n", file=console, flush=True)


if __name__ == "__main__":
    main()
