"""From predictions to a score for each example."""

from collections.abc import Callable, Sequence

from cimnli.errors import CimnliError, chosen_names
from cimnli.eval.metrics import clip, frechet, pixels, recall, retrieval, verdicts
from cimnli.eval.metrics.context import Context, Scores

# Runs with different versions are never compared. Raise it whenever a metric would give another number.
METRICS_VERSION = 1
SETTINGS = {
    "version": METRICS_VERSION,
    "recall": recall.StageTwoMap.name,
    "fid": frechet.Inception.name,
    "fd_dino": frechet.Dino.name,
    "clip": clip.Clip.name,
}

# Metrics that share their work are computed together.
_GROUPS: dict[tuple[str, ...], Callable[[Context], Scores]] = {
    ("success", "edit_made", "rest_kept", "rsim"): verdicts.score,
    ("r1", "r3"): recall.score,
    ("retrieval_r1", "retrieval_r3"): retrieval.score,
    ("fid",): frechet.score_fid,
    ("fd_dino",): frechet.score_dino,
    ("clip_i", "clip_dir"): clip.score,
    ("l1",): pixels.score,
}
METRICS = tuple(metric for group in _GROUPS for metric in group)
OF_EMBEDDINGS = ("retrieval_r1", "retrieval_r3")  # every other metric is of images


def choose_metrics(metrics: str | Sequence[str] | None) -> list[str]:
    return chosen_names("metric", METRICS if metrics is None else metrics, METRICS)


def score(context: Context, metrics: Sequence[str]) -> Scores:
    """A metric that can't be computed gets a note and no value, and stops no other."""
    scores = Scores()
    for group, scorer in _GROUPS.items():
        if not set(group) & set(metrics):
            continue
        try:
            if context.runner and not context.runner.profile.edits and group != OF_EMBEDDINGS:
                raise CimnliError("not an editor: it makes no images")
            part = scorer(context)
        except CimnliError as error:
            part = Scores(notes=dict.fromkeys(group, f"not computed: {error}"))
        unwanted = set(group) - set(metrics)
        scores.columns |= {name: column for name, column in part.columns.items() if name not in unwanted}
        scores.overall |= part.overall
        scores.notes |= part.notes
    return scores
