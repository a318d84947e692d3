"""`shift`, `zoom` and `tone`: how far each output had to be corrected, which the other metrics forgive."""

import numpy as np

from cimnli.eval.metrics.context import Context, Metric, Scores


def _score(context: Context) -> Scores:
    """An example with no image has none of the three."""
    arrivals = [context.frames.arrivals.get(key) for key in context.keys]
    columns = {
        "shift": [arrival.alignment.shift if arrival else np.nan for arrival in arrivals],
        "zoom": [abs(arrival.alignment.zoom) if arrival else np.nan for arrival in arrivals],
        "tone": [a.correction.tone.change if a and a.correction else np.nan for a in arrivals],
    }
    return Scores({name: np.round(column, 2) for name, column in columns.items()})


FIDELITY = Metric(("shift", "zoom", "tone"), 1, _score)
