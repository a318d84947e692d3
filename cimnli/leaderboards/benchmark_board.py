"""A frozen benchmark's own leaderboard, and what a run must be to stand on it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader

from cimnli.datasets.storage.benchmarks import CHECKSUMS, open_benchmark
from cimnli.errors import CimnliError
from cimnli.eval.gap import direct_and_original
from cimnli.eval.runs import EXAMPLES, RECORD, SUMMARY, Run
from cimnli.eval.slices import MAIN_SLICES
from cimnli.eval.summary import estimates
from cimnli.jobs.markdown import markdown_grid
from cimnli.jobs.outputs import OutputFolder
from cimnli.jobs.spreadsheets import to_csv
from cimnli.judge.error_rates import close_error_rates
from cimnli.leaderboards import reasoning
from cimnli.leaderboards.entries import Entry
from cimnli.leaderboards.latex import latex
from cimnli.leaderboards.printing import figure, printed
from cimnli.leaderboards.publishing import ABSENT, GENERATED, PAGE, held_runs, places_for, publish

_KEPT = (RECORD, SUMMARY, EXAMPLES)  # the gap is paired, so it needs each example's verdict
_TITLES = dict(
    zip(reasoning.CLASSES, ("Editors", "Systems that rewrite the instruction", "For reference"), strict=True)
)


class BenchmarkBoard:
    """Every run is checked before anything is written."""

    def __init__(self, folder: Path, added: Sequence[Run]) -> None:
        self._folder = folder
        self._output = OutputFolder(folder, "leaderboard")
        self._output.require_free([PAGE, "results.csv", "results.tex"])
        held = held_runs(folder)
        for run in (*held, *added):
            _require_admissible(run, folder.name)
        self._new = places_for(added, held, folder / "runs")
        runs = [*(run for run in held if run.folder not in self._new), *self._new.values()]
        for run in runs:
            if run.record.wording == "direct" and not direct_and_original(run, runs):
                raise CimnliError(f"{run.folder} is in the direct wording. Add the same model's original run with it.")

    def write(self) -> Path:
        publish(self._new, _KEPT)
        runs = held_runs(self._folder)
        table = reasoning.reasoning_table(runs)
        template = Environment(loader=PackageLoader(__package__, "."), trim_blocks=True, keep_trailing_newline=True)
        page = template.get_template("benchmark.md.jinja").render(
            generated=GENERATED,
            name=self._folder.name,
            checksum=CHECKSUMS[self._folder.name],
            judge=close_error_rates().version,
            rankings={title: _ranking(table[table["class"] == name], runs) for name, title in _TITLES.items()},
        )
        tex = latex(printed(table), f"{self._folder.name}: {reasoning.TITLE}")
        self._output.replace({PAGE: page, "results.csv": to_csv(table), "results.tex": tex})
        return self._folder / PAGE


def _require_admissible(run: Run, name: str) -> None:
    record = run.record
    judge = close_error_rates()
    again = f"Evaluate it with --benchmark {name}"
    if record.dataset.checksums != CHECKSUMS[name]:
        raise CimnliError(f"{run.folder} was not run on the published bytes of {name}. {again}.")
    success = record.metrics.get("success")
    if not success or (success.version, success.settings.get("weights_sha256")) != (
        judge.version,
        judge.weights_sha256,
    ):
        raise CimnliError(f"{run.folder} has no success from version {judge.version} of the judge. {again} again.")
    if record.limit or record.ids or record.texts:
        raise CimnliError(
            f"{run.folder} is not of the whole test as it is worded. Drop --limit, --ids and your wordings."
        )
    if absent := sum(record.failure_kinds.get(kind, 0) for kind in ABSENT):
        raise CimnliError(f"{run.folder} is incomplete: {absent} outputs are missing, unreadable or errors. Finish it.")
    wanted = sorted((example.id, example.instruction.kind) for example in record.examples(open_benchmark(name)))
    examples = run.examples
    whole = {"kind", "success"} <= set(examples) and sorted(
        zip(examples["id"], examples["kind"], strict=True)
    ) == wanted
    counted = estimates(examples, ["success"]).itertuples() if whole else ()
    if not whole or any(run.value("success", row.slice) != row.value for row in counted if row.slice in MAIN_SLICES):
        raise CimnliError(
            f"The {EXAMPLES} of {run.folder} is incomplete, or doesn't give its {SUMMARY}. {again} again."
        )


def _ranking(rows: pd.DataFrame, runs: Sequence[Run]) -> str:
    caveats = {run.record.model.name: Entry({"test": run}).caveat for run in runs}
    grid = [["model", "success", *reasoning.FIGURES[1:], "triplets", "notes"]]
    for row in rows.to_dict("records"):
        cells = {name: figure(row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in reasoning.FIGURES}
        shown = [cell.inline() if name in ("all", "gap") else cell.text for name, cell in cells.items()]
        triplets = "" if pd.isna(row["train_size"]) else f"{row['train_size']:,}"
        grid.append([row["model"], *shown, triplets, caveats[row["model"]] or ""])
    return markdown_grid(grid) if len(rows) else "None yet.\n"
