"""Finds a model's earlier predictions, and never loses another's: they can cost days, or money."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval import predictions, runs
from cimnli.eval.confirming import Confirmer
from cimnli.eval.examples import Example
from cimnli.eval.predictions import Predictions
from cimnli.eval.runs import Run, RunRecord
from cimnli.formats.migrations import UNDECLARED
from cimnli.jobs.files import free_place, write

SUPERSEDED = "superseded"
_CONTENTS = (
    *runs.RESULTS,
    runs.GAP,
    predictions.FOLDER,
    predictions.TRACES,
    predictions.CALLS,
    runs.EMBEDDINGS,
    runs.ALIGNED,
    runs.EXHIBITS,
)

log = logging.getLogger(__name__)


class Reuse:
    """For the run that `record` describes. Without a `confirmer`, what is declared about the model is trusted."""

    def __init__(self, record: RunRecord, split: Split, confirmer: Confirmer | None) -> None:
        self._record = record
        self._split = split
        self._confirmer = confirmer

    def take_over(self, folder: Path) -> Run | None:
        """Readies the folder. Returns the model's earlier run if there is one, which by then lies in the folder."""
        current = Run(folder, runs.read_record(folder)) if (folder / runs.RECORD).exists() else None
        stored = [run for run in runs.runs_in(folder / SUPERSEDED) if _holds_predictions(run.folder)]
        stored.sort(key=lambda run: (len(run.folder.name), run.folder.name), reverse=True)  # the latest first
        declared = [run for run in (current, *stored) if run and self._declared_alike(run.record)]
        earlier = next((run for run in declared if self._confirmed(run)), None)
        if not earlier and current in declared and current and self._confirmed(current) is None:
            earlier = current if current.record.model.identity == self._record.model.identity else None

        if earlier:
            self._keep_larger_scores(earlier)
        if current and earlier is not current:
            place = _set_aside(current)
            why = "another model, options or data"
            if current in declared:
                why = "this model, which now gives other answers (for one that draws at random, give --model-version)"
            log.warning("%s held a run of %s. It is now in %s.", folder, why, place)
        if earlier and earlier is not current:
            log.warning("Going back to this model's run in %s.", earlier.folder)
            _move(earlier, folder)
            with suppress(OSError):  # it stays if it holds files of the user's
                (earlier.folder / runs.RECORD).unlink()
                earlier.folder.rmdir()
        if not earlier:
            runs.write_record(folder, self._record)
        return earlier and Run(folder, earlier.record)

    def borrow(self, folder: Path, examples: Sequence[Example]) -> None:
        """Copies what the model's runs beside the folder have predicted, as one with another `--limit` has."""
        store = Predictions(folder)
        for other in runs.runs_in(folder.parent):
            if other.folder == folder or not self._declared_alike(other.record):
                continue
            theirs = Predictions(other.folder)
            keys = [e.key for e in examples if not store.settled(e.key) and theirs.settled(e.key)]
            if keys and self._confirmed(other):
                log.warning("Copying %d predictions from %s.", len(keys), other.folder)
                for key in keys:
                    store.store(key, theirs.answer(key))

    def _declared_alike(self, other: RunRecord) -> bool:
        ours, theirs = self._record.model, other.model
        if self._confirmer and theirs.identity.startswith(UNDECLARED):
            alike = (theirs.given_as, theirs.options, theirs.weights_sha256) == (
                ours.given_as,
                ours.options,
                ours.weights_sha256,
            )
        else:
            alike = theirs.identity == ours.identity
        return alike and other.asked == self._record.asked

    def _confirmed(self, run: Run) -> bool | None:
        """None if it holds nothing to confirm."""
        if not self._confirmer:
            return _holds_predictions(run.folder) or None
        return self._confirmer.agrees(run.folder, shrunk=run.record.model.identity.startswith(UNDECLARED))

    def _keep_larger_scores(self, earlier: Run) -> None:
        old, new = ({example.key for example in each.examples(self._split)} for each in (earlier.record, self._record))
        if earlier.record.finished and not old <= new:
            raise CimnliError(
                f"{earlier.folder} holds this model's scores on {len(old)} examples, which scores on these {len(new)} "
                "would replace. Choose another --out, or leave it out."
            )


def keep_scores(run: Run) -> None:
    """Copies its scores into `superseded/`, before others that can't include them take their place."""
    place = free_place(run.folder / SUPERSEDED)
    place.mkdir(parents=True)
    for name in (runs.RECORD, runs.SUMMARY, runs.EXAMPLES):
        if (run.folder / name).exists():
            shutil.copy(run.folder / name, place)
    log.warning("The earlier scores in %s are kept in %s.", run.folder, place)


def _set_aside(run: Run) -> Path:
    _move(run, place := free_place(run.folder / SUPERSEDED))
    return place


def _move(run: Run, place: Path) -> None:
    """Both folders name the run throughout, so that after a kill no prediction lies under another model's name."""
    original = (run.folder / runs.RECORD).read_bytes()
    for folder in (place, run.folder):
        runs.write_record(folder, run.record.model_copy(update={"finished": False}))
    for name in _CONTENTS:
        if (run.folder / name).exists():
            (run.folder / name).rename(place / name)
    write(place / runs.RECORD, original)


def _holds_predictions(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in (predictions.FOLDER, runs.EMBEDDINGS))
