"""How closely the studio matches CLEVR's own images: PSNR at 480x320, with the lamps unjittered.

python benchmarks/official.py SCENES.json IMAGES_DIR [--scenes N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from render import psnr

import cimnli


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--scenes", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cimnli.generate_dataset(out=folder, from_clevr=arguments.file, scenes=arguments.scenes, targets=False)
        split = cimnli.Split(folder, "test")
        scores = [
            psnr(split.image(scene.id), Image.open(arguments.images / scene.clevr_image).convert("RGB"))
            for scene in split.scenes.values()
            if scene.clevr_image
        ]
    print(f"{len(scores)} images: mean {np.mean(scores):.1f} dB, worst {min(scores):.1f} dB")


if __name__ == "__main__":
    main()
