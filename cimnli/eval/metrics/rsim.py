"""`rsim`: GeNeVA's relational similarity, between the inspector's readings of the output and of the target."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from cimnli.datasets.scenes import Size
from cimnli.eval.features import dataset_features, encode
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.judge.inspector import Inspector, Sighting
from cimnli.judge.views import view_of

_UNLIKE = 1000.0


def _score(context: Context) -> Scores:
    split = context.split
    inspector = Inspector(split.domain, device=context.device, view=view_of(split))
    split.require_images(targets=True)
    outputs = encode(inspector, context.frames.image, context.keys)
    targets = dataset_features(inspector, split, context.targets)
    similarities = []
    for source, failed, *rows in zip(context.sources, context.failed, outputs, targets, strict=True):
        scene = split.scenes[source]
        output, target = (inspector.sightings(row, scene.camera, scene.image_size) for row in rows)
        similarities.append(0.0 if failed else relational_similarity(output, target, scene.image_size))
    return Scores({"rsim": similarities}, settings={"encoder": inspector.name})


def relational_similarity(output: Sequence[Sighting], target: Sequence[Sighting], size: Size) -> float:
    """In percent: the share of the target's objects that are found, times the share of their relations that hold."""
    if not output or not target:
        return 0.0
    # Objects match by class. GeNeVA has one of each; where we have twins, the nearest pair up.
    our_centres, their_centres = _centres(output, size), _centres(target, size)
    distances = np.linalg.norm(our_centres[:, None] - their_centres, axis=2)
    costs = distances + _UNLIKE * np.array([[o.attributes != t.attributes for t in target] for o in output])
    pairs = [(o, t) for o, t in zip(*linear_sum_assignment(costs), strict=True) if costs[o, t] < _UNLIKE]
    if not pairs:
        return 0.0
    ours, theirs = _sides(our_centres[[o for o, _ in pairs]]), _sides(their_centres[[t for _, t in pairs]])
    return 100 * len(pairs) / len(target) * float((ours == theirs).mean())


def _centres(things: Sequence[Sighting], size: Size) -> np.ndarray:
    """[n, 2] from 0 to 1."""
    boxes = np.array([thing.box for thing in things])
    return (boxes[:, :2] + boxes[:, 2:]) / 2 / size


def _sides(centres: np.ndarray) -> np.ndarray:
    """[n, n, 2]: on which side of j each i lies. On the diagonal, of the image's centre."""
    offsets = centres[:, None] - centres[None]
    offsets[np.diag_indices(len(centres))] = centres - 0.5
    return np.sign(offsets)


RSIM = Metric(("rsim",), 2, _score)
