"""`l1`: the mean absolute difference from the target, with RGB in [0, 1]."""

import numpy as np

from cimnli.eval.metrics.context import Attempt
from cimnli.eval.metrics.functions import per_attempt


def _l1(attempt: Attempt) -> float:
    return np.abs(np.asarray(attempt.output, np.int16) - np.asarray(attempt.target)).mean() / 255


L1 = per_attempt("l1", _l1, version=2)
