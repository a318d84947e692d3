"""How often an object's shape is read rightly when the frame's left or right edge cuts off 15 to 55% of it.

python benchmarks/cut_objects.py DATA [--scenes 60]
"""

import argparse
from random import Random

import numpy as np
import torch

import cimnli
from cimnli.learning.backbones import to_tensor
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.neurosim.plus.networks import NAME, REFERENCE, SHIPPED, load_networks


@torch.no_grad()
def share_right(name, split, scenes):
    reader = load_networks(SHIPPED / f"{name}.safetensors", name)[0].reader
    rng, width, right = Random(0), IMAGE_SIZE[0], []
    for scene in [scene for scene in split.scenes.values() if not scene.source][:scenes]:
        [frame] = to_tensor([split.image(scene.id)], IMAGE_SIZE, torch.device("cpu"))
        for thing in scene.objects:
            left, _, far, _ = thing.box
            lost = (far - left) * rng.uniform(0.15, 0.55)
            shift = round(rng.choice([left + lost, far - lost - width]))
            shifted = frame[:, :, (torch.arange(width) + shift).clamp(0, width - 1)]
            box = (torch.tensor([thing.box]) - torch.tensor([shift, 0.0, shift, 0])).clamp(0, width)
            right.append(reader.read(shifted, box).concepts[0, split.domain.concepts.index(thing.attributes["shape"])])
    return float(np.mean(right)), len(right)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--scenes", type=int, default=60)
    arguments = parser.parse_args()
    for name in (NAME, REFERENCE):
        share, count = share_right(name, cimnli.Split(arguments.data, "test"), arguments.scenes)
        print(f"{name}: {100 * share:.1f}% of {count}")
