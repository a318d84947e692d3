"""Finds the metrics that were asked for, and has each score the run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cimnli.errors import CimnliError, unknown_name
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.eval.metrics.functions import per_attempt
from cimnli.eval.runs import MetricRecord
from cimnli.models import FatalError
from cimnli.models.loading import load_named

OF_THE_JUDGE = ("success", "edit_made", "rest_kept")  # they need no download, and no target
DEFAULT: tuple[str, ...] = (*OF_THE_JUDGE, "rsim", "r1", "r3", "retrieval_r1", "retrieval_r3")
DEFAULT += ("fid", "l1")
BUILT_IN = (*DEFAULT, "fd_dino", "clip_i", "clip_dir")  # the last three cost 665 MB of downloads, and are in no table
FIDELITY = ("shift", "zoom", "tone")  # they come with every metric of images
_TAKEN = {"id", "source", "kind", "operation", "hops", "sample", "objects", "nameable", "seconds", "usage"}
_TAKEN |= {"fault", "reason", "stage", "failure", "retrieval_failure", "no_image", "solved_once"}
_TAKEN |= {"text", "changed", "relations", "object_size", "object_hidden", "failed_as", "fault_boxes"}

Given = str | Metric | Callable[..., float]
Chosen = dict[str, Metric]  # each figure's name, and the metric that gives it


@dataclass
class Results:
    """Of several metrics."""

    columns: dict[str, ArrayLike] = field(default_factory=dict)
    overall: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    records: dict[str, MetricRecord] = field(default_factory=dict)  # of those that have figures


def choose_metrics(given: Given | Sequence[Given] | None) -> Chosen:
    """From names, "file.py:name" and "module:name", functions and Metrics, in a list or as text with commas."""
    if isinstance(given, str):
        given = [part for part in given.split(",") if part.strip()]
    chosen: Chosen = {}
    for each in DEFAULT if given is None else (given or [""]) if isinstance(given, Sequence) else [given]:
        for name, metric in _resolved(each).items():
            if chosen.setdefault(name, metric).version != metric.version:
                raise CimnliError(f"Two metrics are called {name}. Rename one.")
    return chosen


def fidelity() -> Chosen:
    return choose_metrics(FIDELITY)


def place_of(name: str) -> int:
    """In the order of the docs, then one's own, then the fidelity figures."""
    order = [*BUILT_IN, None, *FIDELITY]
    return order.index(name if name in order else None)


def _declared() -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group="cimnli.metrics")}


def installed(name: str) -> Metric | None:
    """The metric that a package registers for this figure, if any."""
    entry = _declared().get(name)
    found = entry.load() if entry else None
    return found if found is None or isinstance(found, Metric) else per_attempt(name, found)


def score(context: Context, chosen: Chosen) -> Results:
    """A metric that can't be computed gets a note and no value, and stops no other."""
    results = Results()
    for metric in dict.fromkeys(chosen.values()):
        wanted = [name for name in metric.names if name in chosen]
        try:
            scores = _checked(metric.score(context), wanted, len(context.examples))
        except FatalError:
            raise
        except CimnliError as error:
            scores = Scores(notes=dict.fromkeys(wanted, f"not computed: {error}"))
        results.columns |= {name: scores.columns[name] for name in (*wanted, *metric.details) if name in scores.columns}
        results.overall |= {name: scores.overall[name] for name in wanted if name in scores.overall}
        results.notes |= {name: scores.notes[name] for name in wanted if name in scores.notes}
        computed = [name for name in wanted if name in scores.columns or name in scores.overall]
        for name in computed:
            references = scores.references.get(name, {})
            results.records[name] = MetricRecord(
                version=metric.version, settings=scores.settings, references=references
            )
    return results


def _checked(scores: Scores, names: Sequence[str], count: int) -> Scores:
    for name in (name for name in names if name in scores.columns and name not in FIDELITY):
        values = np.asarray(scores.columns[name], float)
        if values.shape != (count,) or not np.isfinite(values).all():  # no example may leave an average
            raise CimnliError(f"it did not give one finite number for each of the {count} examples")
    return scores


def _resolved(given: Given) -> Chosen:
    if isinstance(given, str) and ":" not in given:
        if not (metric := installed(name := given.strip().lower())):
            raise unknown_name("metric", name, _declared())
        return {name: metric}
    found: Any = load_named(given.strip())[0] if isinstance(given, str) else given
    if not (isinstance(found, Metric) or callable(found)):
        raise CimnliError(f"{given} is a {type(found).__name__}, not a metric. Give a function of one attempt.")
    own = found if isinstance(found, Metric) else per_attempt(getattr(found, "__name__", type(found).__name__), found)
    for name in own.names:
        if name.lower() in {*_TAKEN, *BUILT_IN, *FIDELITY} or not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise CimnliError(f"A metric of your own can't be called {name}. Give its function another name.")
    return dict.fromkeys(own.names, own)
