"""`rsim`: GeNeVA's relational similarity, between the inspector's readings of the output and of the target."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from cimnli.eval.inspector.network import Sighting

_UNLIKE = 1000.0


def relational_similarity(output: Sequence[Sighting], target: Sequence[Sighting]) -> float:
    """In percent: the share of the target's objects that are found, times the share of their relations that hold."""
    if not output or not target:
        return 0.0
    # Objects match by class. GeNeVA has one of each; where we have twins, the nearest pair up.
    costs = np.array(
        [[np.linalg.norm(o.centre - t.centre) + _UNLIKE * (o.values != t.values) for t in target] for o in output]
    )
    pairs = [(o, t) for o, t in zip(*linear_sum_assignment(costs), strict=True) if costs[o, t] < _UNLIKE]
    if not pairs:
        return 0.0
    ours, theirs = _sides([output[o] for o, _ in pairs]), _sides([target[t] for _, t in pairs])
    return 100 * len(pairs) / len(target) * float((ours == theirs).mean())


def _sides(things: Sequence[Sighting]) -> np.ndarray:
    """[n, n, 2]: on which side of j each i lies. On the diagonal, of the image's centre."""
    centres = np.array([thing.centre for thing in things])
    offsets = centres[:, None] - centres[None]
    offsets[np.diag_indices(len(things))] = centres - 0.5
    return np.sign(offsets)
