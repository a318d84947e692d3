"""One evaluation: predict what is missing, align, score, summarise and report."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval import runs, scoring
from cimnli.eval.asking import Prompt
from cimnli.eval.carrying import EarlierScores
from cimnli.eval.confirming import Confirmer
from cimnli.eval.describing import describe_model, describe_run, keep_labels
from cimnli.eval.examples import Example, select
from cimnli.eval.frames import Frames
from cimnli.eval.metrics.context import Context
from cimnli.eval.naming import default_folder
from cimnli.eval.predicting import Predictor
from cimnli.eval.predictions import Predictions
from cimnli.eval.results import examples_table, write_results
from cimnli.eval.reuse import Reuse, keep_scores
from cimnli.eval.runners import Runner, open_runner
from cimnli.eval.runs import Run, RunRecord
from cimnli.eval.scoring import Chosen, Results
from cimnli.eval.settings import Settings
from cimnli.eval.submission import Submission
from cimnli.jobs.archives import open_archive
from cimnli.jobs.files import claim
from cimnli.judge.faults import FaultKind
from cimnli.learning.device import choose_device
from cimnli.models import ModelCard
from cimnli.models.loading import ModelSpec
from cimnli.models.registry import BUILT_IN

log = logging.getLogger(__name__)


def run_evaluation(model: ModelSpec | Path | Any, split: Split, metrics: Chosen, settings: Settings) -> Run:
    """`model` is a spec to load, a folder or a zip of predictions, or a model in memory."""
    split.require_images(targets=False)
    if isinstance(model, ModelSpec) and model.entry.sees_target:
        split.require_targets_to_look_at()
    selection = select(split, settings)
    examples = selection.examples(split)
    device = choose_device(None if settings.scheduler else settings.device)  # on a cluster, --device is the workers'

    with ExitStack() as stack:
        submission, runner = None, None
        if isinstance(model, Path):
            submission = Submission(stack.enter_context(open_archive(model, skip=runs.RECORD)), split, selection)
            described = describe_model(model, submission.identity, ModelCard(), settings)
        else:
            runner = stack.enter_context(open_runner(model, settings))
            described = describe_model(model, runner.profile.identity, runner.profile.card, settings)
            if described.given_as in BUILT_IN:  # another's card may mean anything by that key
                split.domain.require(described.card.details.get("domain"), described.name)
        record = describe_run(described, split, selection, settings)
        folder = settings.out or default_folder(record)
        if isinstance(model, Path) and model.resolve().is_relative_to(folder.resolve()):
            raise CimnliError(f"{model} lies inside the run's own folder {folder}. Choose another --out.")
        stack.enter_context(claim(folder, runs.RECORD))

        # Asking again is needless where a version vouches, and a service would charge for it.
        trusted = runner is None or runner.profile.hosted or settings.version is not None
        reuse = Reuse(record, split, Confirmer(runner, split, record) if runner and not trusted else None)
        if earlier := reuse.take_over(folder):
            keep_labels(record, earlier.record)

        frames = None
        if submission:
            submission.copy_into(Predictions(folder), examples)
            frames = Frames(folder, split, examples)
        elif runner and runner.profile.edits and _needs_images(metrics, earlier):
            if settings.out is None:
                reuse.borrow(folder, examples)
            frames = _predicted(runner, record, folder, split, examples)
        if frames:
            _note_arrivals(record, frames)

        context = Context(split, examples, runner, folder, device, settings.inception_weights, frames)
        table = examples_table(context)
        return write_results(record, context, table, _results(record, context, table, metrics, earlier))


def _needs_images(metrics: Chosen, earlier: Run | None) -> bool:
    scored_before = earlier is not None and earlier.record.finished and Predictions(earlier.folder).folder.is_dir()
    return scored_before or any(metric.of_images for metric in metrics.values())


def _predicted(runner: Runner, record: RunRecord, folder: Path, split: Split, examples: Sequence[Example]) -> Frames:
    store = Predictions(folder)
    predictor = Predictor(runner, partial(Prompt.of, split, record), store, record.settings.workers)
    predictor.predict(examples)
    frames = Frames(folder, split, examples)
    # A model's output is read before it is stored, so one that can't be read now was damaged on the disk.
    if damaged := [key for key, fault in frames.failures.items() if fault.kind == FaultKind.UNREADABLE]:
        for key in damaged:
            store.discard(key)
        predictor.predict(examples)
        frames = Frames(folder, split, examples)
    return frames


def _note_arrivals(record: RunRecord, frames: Frames) -> None:
    record.predictions = frames.record()
    record.failures = len(frames.failures)
    record.failure_kinds = dict(Counter(fault.kind for fault in frames.failures.values()).most_common())
    if frames.failures:
        key, fault = next(iter(frames.failures.items()))
        log.warning("%s. examples.csv lists them; the first is %s (%s)", record.failures_in_words, key, fault.sentence)


def _results(record: RunRecord, context: Context, table: pd.DataFrame, metrics: Chosen, earlier: Run | None) -> Results:
    """The run keeps every metric that it had: as it was if that still holds, and otherwise computed again."""
    old = EarlierScores(earlier, record, table) if earlier and earlier.record.metrics else None
    metrics = (old.outdated if old else {}) | metrics | (scoring.fidelity() if context.aligned else {})
    if old:  # a metric's figures share their work, so it is skipped only if all that are wanted still hold
        needed = {metric for name, metric in metrics.items() if name not in old.final}
        metrics = {name: metric for name, metric in metrics.items() if metric in needed}
    results = scoring.score(context, metrics)
    if earlier and old:
        anew = [metric for name, metric in metrics.items() if name in results.records or name in old.outdated]
        old.add_to(results, replaced=[column for metric in anew for column in metric.details])
        if earlier.record.finished and not old.whole:
            keep_scores(earlier)
    return results
