"""A run's results on disk: `examples.csv`, `summary.csv` and the report."""

import json
import logging

import pandas as pd

from cimnli.errors import CimnliError
from cimnli.eval import runs, scoring
from cimnli.eval.gap import direct_and_original, reasoning_gap
from cimnli.eval.metrics.context import Context
from cimnli.eval.pages.exhibits import read_exhibits, store_exhibits
from cimnli.eval.pages.report import render_report
from cimnli.eval.predictions import Predictions
from cimnli.eval.runs import Run, RunRecord
from cimnli.eval.scoring import Results
from cimnli.eval.summary import summarise
from cimnli.eval.traits import traits
from cimnli.jobs.files import write
from cimnli.jobs.spreadsheets import as_text

SOLVED_ONCE, NO_IMAGE = DERIVED = ("solved_once", "no_image")  # figures that follow from the others
_FIRST = ("id", "source", "kind", "operation", "hops", "sample")
_LAST: tuple[str, ...] = ("text", "failed_as", "fault", "reason", "stage", "failure", "retrieval_failure", "objects")
_LAST += ("nameable", "changed", "relations", "object_size", "object_hidden", "fault_boxes", "seconds", "usage")

log = logging.getLogger(__name__)


def examples_table(context: Context) -> pd.DataFrame:
    """A row for each example, with all that is known before any metric."""
    instructions = [example.instruction for example in context.examples]
    stated = [name for name in _FIRST[:-1] if name != "kind" or context.split.entry.reasoning]
    table = pd.DataFrame({name: [getattr(i, name) for i in instructions] for name in stated})
    table["objects"] = [len(context.split.scenes[i.source].objects) for i in instructions]
    table["nameable"] = [i.direct_text is not None for i in instructions]
    table["text"] = [as_text(example.text) for example in context.examples]
    table = table.join(traits(context.split, instructions))
    if any(samples := [example.sample for example in context.examples]):
        table["sample"] = samples
    if context.aligned:
        failures = map(context.aligned.failures.get, context.keys)
        table["failure"] = [fault.sentence if fault else "" for fault in failures]
        if any(calls := list(map(Predictions(context.folder).call, context.keys))):
            table["seconds"] = [call and round(call.seconds, 3) for call in calls]
            table["usage"] = [json.dumps(call.usage) if call and call.usage else "" for call in calls]
    return table


def write_results(record: RunRecord, context: Context, table: pd.DataFrame, results: Results) -> Run:
    names = sorted({**results.records, **results.notes}, key=scoring.place_of)
    record.metrics = {name: results.records[name] for name in names if name in results.records}
    table = table.assign(**results.columns).drop(columns=list(DERIVED), errors="ignore")
    notes = dict(results.notes)
    if "sample" in table and "success" in table:
        table[SOLVED_ONCE] = table.groupby("id")["success"].transform("max")
        notes[SOLVED_ONCE] = f"the share of instructions with a success among their {record.samples} samples"
        names.insert(1, SOLVED_ONCE)
    known = [name for name in (*_FIRST, *names, *_LAST) if name in table]
    table = table[[*known, *(name for name in table if name not in known)]].round(dict.fromkeys(names, 6))

    counted = table.assign(**{NO_IMAGE: 100.0 * (table["failure"] != "")}) if record.failures else table
    notes[NO_IMAGE] = record.failures_in_words
    summary = summarise(counted, [*names, NO_IMAGE] if record.failures else names, results.overall, notes)

    folder = context.folder
    runs.write_record(folder, record)  # unfinished while its files are replaced
    write(folder / runs.EXAMPLES, table.to_csv(index=False))
    write(folder / runs.SUMMARY, summary.to_csv(index=False))
    run = Run(folder, record.model_copy(update={"finished": True}))
    store_exhibits(folder, context.split, context.examples)
    _share_gap(run)
    write(folder / runs.REPORT, render_report(run))
    runs.write_record(folder, run.record)
    return run


def _share_gap(run: Run) -> None:
    """If the model's run in the other wording lies beside this one, both get the reasoning gap."""
    (run.folder / runs.GAP).unlink(missing_ok=True)
    if not run.record.dataset.reasoning:
        return
    try:
        pair = direct_and_original(run, runs.runs_in(run.folder.parent))
        gap = reasoning_gap(*pair).to_csv(index=False) if pair else ""
    except CimnliError as error:
        log.warning("There is no reasoning gap. %s", error)
        return
    for each in pair or ():
        write(each.folder / runs.GAP, gap)
        if each is not run and read_exhibits(each.folder):
            write(each.folder / runs.REPORT, render_report(each))
