"""One evaluation: predict what is missing, score, summarise and report."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version as installed
from pathlib import Path
from typing import Any

import pandas as pd

from cimnli.datasets.split import Split
from cimnli.errors import CimnliError
from cimnli.eval import runs, scoring
from cimnli.eval.examples import choose_examples
from cimnli.eval.identity import digest
from cimnli.eval.loading import ModelSpec
from cimnli.eval.metrics.context import Context, Scores
from cimnli.eval.predicting import predict
from cimnli.eval.predictions import Predictions
from cimnli.eval.report import render_report
from cimnli.eval.runners import open_runner
from cimnli.eval.runs import DatasetRecord, ModelRecord, Run, RunRecord
from cimnli.eval.submission import Submission
from cimnli.eval.summary import summarise
from cimnli.jobs.files import claim, write
from cimnli.learning.device import choose_device

_PACKAGES = ("cimnli", "torch", "timm", "open-clip-torch", "numpy", "scipy", "pillow")

log = logging.getLogger(__name__)


def run_evaluation(
    model: ModelSpec | Path | Any,
    split: Split,
    *,
    out: Path | None,
    metrics: Sequence[str],
    limit: int | None,
    wording: str,
    device: str | None,
    seed: int,
    name: str | None,
    version: str | None,
    train_size: int | None,
    supervision: str | None,
    scheduler: str | None,
    inception_weights: Path | None,
) -> Run:
    """`model` is a spec to load, a folder of predictions, or a model in memory. `cimnli.evaluate` has the rest."""
    oracle = isinstance(model, ModelSpec) and model.model == "oracle"
    split.require_images(targets=oracle)
    examples = choose_examples(split, limit, wording)
    limit = limit if limit is not None and limit < split.counts.instructions else None
    where = choose_device(None if scheduler else device)  # on a cluster, --device is the workers'
    given_as, own_name = _names(model)
    slug = re.sub(r"[^\w.]+", "-", name or own_name).strip("-.")[:80] or "model"
    folder = out or Path("runs", runs.run_name(slug, split.name, wording, limit))
    if isinstance(model, Path) and model.resolve().is_relative_to(folder.resolve()):
        raise CimnliError(f"{model} lies inside the run's own folder {folder}. Choose another --out.")

    with ExitStack() as stack:
        submission = Submission(model, split, examples) if isinstance(model, Path) else None
        runner = None if submission else stack.enter_context(open_runner(model, version, scheduler))
        card = (runner.profile.card if runner else {}) | ({"supervision": supervision} if supervision else {})
        identity = runner.profile.identity if runner else submission and submission.identity
        # A folder of predictions or an object in memory has no identity that lasts from one split to the next.
        vouched = None if isinstance(model, ModelSpec) else name or (isinstance(model, Path) and model.resolve())
        record = RunRecord(
            model=ModelRecord(
                name=name or own_name,
                given_as=given_as,
                options=model.options if isinstance(model, ModelSpec) else {},
                identity=identity,
                series=digest(vouched or identity),
                weights_sha256=card.get("weights_sha256"),
                train_size=card.get("train_size") if train_size is None else train_size,
                card=card,
            ),
            dataset=_describe(split),
            wording=wording,
            seed=seed,
            limit=limit,
            metrics=scoring.SETTINGS,
            device=f"Dask workers ({device or 'their own choice'})" if scheduler else str(where),
            versions={package: installed(package) for package in _PACKAGES},
        )
        stack.enter_context(claim(folder, runs.RECORD))
        earlier = _take_over(folder, record)
        store = Predictions(folder / "predictions", split.manifest.settings.size)
        edits = runner is None or (runner.profile.edits and not set(metrics) <= set(scoring.OF_EMBEDDINGS))
        if submission:
            submission.copy_into(store, examples)
        elif runner and edits:
            predict(runner, split, examples, store, seed=seed, oracle=oracle)

        context = Context(split, examples, store, runner, folder, where, inception_weights)
        table = pd.DataFrame(e.instruction.model_dump(include={"id", "source", "operation", "hops"}) for e in examples)
        table = table[["id", "source", "operation", "hops"]].assign(
            objects=[len(split.scenes[e.instruction.source].objects) for e in examples],
            nameable=[e.instruction.direct_text is not None for e in examples],
        )
        if edits:
            table["failure"] = [store.failure(example.id) or "" for example in examples]
        scores = scoring.score(context, metrics)
        if earlier:
            metrics = _carry_over(earlier, table, scores, metrics)
        return _finish(record, context, table, scores, metrics)


def _names(model: Any) -> tuple[str, str]:
    """How the model was given, and what to call it."""
    if isinstance(model, Path):
        path = model.resolve()
        return str(model), path.parent.name if path.name == "predictions" else path.name
    if not isinstance(model, ModelSpec):
        return "a Python object", getattr(model, "__name__", type(model).__name__)
    place, colon, name = model.model.rpartition(":")
    if colon:
        return model.model, f"{Path(place).name.removesuffix('.py')}.{name}"
    return model.model, Path(model.weights).name if model.model == "diffusers" and model.weights else name


def _describe(split: Split) -> DatasetRecord:
    return DatasetRecord(
        split=split.name,
        fingerprint=split.fingerprint,
        checksums=split.contents.checksums,
        seed=split.manifest.seed,
        settings=split.manifest.settings.model_dump(mode="json") | {"objects": list(split.entry.objects)},
        instructions=split.counts.instructions,
        hard=split.entry.hard,
        siblings={name: found for name, found in split.manifest.fingerprints().items() if name != split.name},
    )


def _take_over(folder: Path, record: RunRecord) -> Run | None:
    """Readies the folder for this run. Returns the run already there, if its scores still hold."""
    earlier = runs.read_record(folder) if (folder / runs.RECORD).exists() else None
    if earlier and earlier.predicted_from == record.predicted_from:
        same = earlier.finished and (earlier.limit, earlier.metrics) == (record.limit, record.metrics)
        return Run(folder, earlier) if same and all((folder / file).exists() for file in runs.RESULTS) else None
    if earlier:
        runs.set_aside(folder, earlier)
    runs.write_record(folder, record)
    return None


def _carry_over(earlier: Run, table: pd.DataFrame, scores: Scores, metrics: Sequence[str]) -> list[str]:
    """Keeps the metrics that were not computed this time. Returns all that the run now has."""
    old = earlier.examples
    if "failure" in old and "failure" in table and old["failure"].tolist() != table["failure"].tolist():
        return list(metrics)  # an example that raised has now been predicted
    rows = earlier.summary[earlier.summary["slice"] == "all"]
    fresh = {*scores.columns, *scores.overall}
    kept = rows[~rows["metric"].isin(fresh) & (rows["value"].notna() | ~rows["metric"].isin(metrics))]
    stale = {"retrieval_failure"} if fresh & set(scoring.OF_EMBEDDINGS) else set()
    scores.columns = {name: old[name] for name in old if name not in (*table, *stale)} | scores.columns
    scores.overall |= dict(zip(kept["metric"], kept["value"], strict=True))
    scores.notes |= dict(zip(kept["metric"], kept["note"], strict=True))
    return [metric for metric in scoring.METRICS if metric in (*metrics, *kept["metric"])]


def _finish(record: RunRecord, context: Context, table: pd.DataFrame, scores: Scores, metrics: Sequence[str]) -> Run:
    table = table.assign(**scores.columns)
    order = [
        *table.columns[:4],
        *(name for name in (*metrics, "reason", "stage", "failure", "retrieval_failure") if name in table),
        *table.columns[4:6],
    ]
    table = table[order].round(6)
    summary = summarise(table, metrics, scores)
    failures = Counter(reason.partition(":")[0] for reason in table.get("failure", ()) if reason)
    if failures:
        first = table[table["failure"] != ""].iloc[0]
        counted = ", ".join(f"{count} {kind}" for kind, count in failures.most_common())
        log.warning(
            "Counted as misses, and listed in examples.csv: %s. The first is %s (%s)",
            counted,
            first["id"],
            first["failure"],
        )
    record.failures = failures.total()

    folder = context.folder
    runs.write_record(folder, record)  # unfinished while its files are replaced
    write(folder / "examples.csv", table.to_csv(index=False))
    write(folder / "summary.csv", summary.to_csv(index=False))
    write(folder / "report.html", render_report(record, context, table, summary))
    record.finished = True
    runs.write_record(folder, record)
    return Run(folder, record)
