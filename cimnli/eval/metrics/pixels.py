"""`l1`: the mean absolute difference from the target, with RGB in [0, 1]."""

import numpy as np
from tqdm.auto import tqdm

from cimnli.eval.metrics.context import Context, Scores


def score(context: Context) -> Scores:
    context.split.require_images(targets=True)
    errors = []
    for example in tqdm(context.examples, desc="l1", unit="image", delay=1):
        output = np.asarray(context.predictions.image(example.id), np.int16)
        errors.append(np.abs(output - np.asarray(context.split.image(example.instruction.target))).mean() / 255)
    return Scores({"l1": errors})
