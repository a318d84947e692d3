"""Can each baseline learn 16 triplets by heart? One that can't has a bug, whatever it scores on test.

python benchmarks/overfit.py FOLDER [MODEL...]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import cimnli

TRIPLETS = 16
RETRIEVAL = {"steps": 200, "batch": 16}
# All else is the `cpu` config.
SHORTENED = {
    "timgan": {"autoencoder.steps": 400, "operator.steps": 400, "operator.batch": 8},
    "geneva": {"steps": 1500, "batch": 8},
    **dict.fromkeys(["tirg", "concat", "image-only", "text-only"], RETRIEVAL),
}


def nearest_in_pixels(run, split):
    """How many outputs are nearer to their target than to any other image. Unlike r1, it forgives blur."""
    gallery = np.stack([split.image(scene) for scene in split.scene_ids]).astype(float)
    outputs = {name: np.asarray(Image.open(run.folder / f"aligned/{name}.png")) for name in run.examples["id"]}
    errors = {name: np.square(gallery - output).sum((1, 2, 3)) for name, output in outputs.items()}
    return sum(split.scene_ids[error.argmin()] == name for name, error in errors.items())


if __name__ == "__main__":
    folder, models = Path(sys.argv[1]), sys.argv[2:] or SHORTENED
    data = cimnli.generate_dataset("small", folder / "data", splits="train", scenes=6)
    for model in models:
        weights = cimnli.train(model, data, folder / model, train_size=TRIPLETS, options=SHORTENED[model])
        metric = "retrieval_r1" if SHORTENED[model] is RETRIEVAL else "r1"
        where = {"data": data, "split": "train", "limit": TRIPLETS, "out": folder / "runs" / model}
        run = cimnli.evaluate(model, weights=weights, metrics=metric, **where)
        print(f"{model}: {metric} {run.value(metric):.0f}")
        if metric == "r1":
            print(f"{model}: {nearest_in_pixels(run, cimnli.Split(data, 'train'))} of {TRIPLETS} nearest in pixels")
