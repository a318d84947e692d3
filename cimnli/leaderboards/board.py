"""`cimnli leaderboard`: a folder of published runs, with the tables and the page that follow from them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader

from cimnli.datasets.domain import domain_files
from cimnli.datasets.storage.benchmarks import CHECKSUMS
from cimnli.errors import CimnliError
from cimnli.eval.runs import RECORD, SUMMARY, Run
from cimnli.eval.study.tally import TABLE
from cimnli.jobs.markdown import markdown_grid, markdown_text
from cimnli.jobs.outputs import OutputFolder
from cimnli.judge.verdict import VERSION
from cimnli.leaderboards.absences import NOT_RUN, read_reasons, write_reasons
from cimnli.leaderboards.benchmark_board import BenchmarkBoard
from cimnli.leaderboards.domains import DomainBoard, by_domain
from cimnli.leaderboards.entries import DataLabel, Entry, commonest_data, data_of, gather, open_runs
from cimnli.leaderboards.other_tables import STATISTICS
from cimnli.leaderboards.printing import budget, figure
from cimnli.leaderboards.publishing import GENERATED, PAGE, held_runs, places_for, publish
from cimnli.leaderboards.tables import tables, tables_folder, title

_FINDINGS = "findings.md"
_KEPT = (RECORD, SUMMARY)
_CLASSES = {"zero-shot": "Zero-shot", "weak": "Weakly supervised", "supervised": "Supervised", None: "For reference"}


def leaderboard(folder: str | Path = "leaderboards", add: Iterable[str | Path] = ()) -> Path:
    """Copies the runs to add into `folder`/runs, then writes its tables and its page anew. Returns the page.

    A benchmark's runs go to its own leaderboard, in `folder`/NAME. So do those of a domain other than CLEVR's.
    """
    folder = Path(folder)
    if (folder / RECORD).exists() or any(folder.glob(f"*/{RECORD}")):
        raise CimnliError(f"{folder} is a run or holds runs, and is no leaderboard. Put --add before each one to add.")
    added = list(map(Path, add))
    runs = list(open_runs(added))
    for run in (run for run in runs if run.record.dataset.reasoning and run.record.dataset.benchmark not in CHECKSUMS):
        raise CimnliError(f"{run.folder} is of a private reasoning split. Give it to `cimnli tables` instead.")
    on_benchmarks = {name: [run for run in runs if run.record.dataset.benchmark == name] for name in CHECKSUMS}
    elsewhere: dict[str, list[Run]] = {
        name: [] for name in domain_files() if (folder / name / "runs").is_dir()
    } | by_domain(runs)
    boards: dict[str, BenchmarkBoard | DomainBoard] = {
        name: BenchmarkBoard(folder / name, own)
        for name, own in on_benchmarks.items()
        if own or (folder / name).is_dir()
    }
    boards |= {name: DomainBoard(folder / name, own) for name, own in elsewhere.items()}
    others = [run for run in runs if not run.record.dataset.benchmark and run.record.dataset.domain not in elsewhere]
    has_paper_runs = others or (not runs and (not boards or (folder / "runs").is_dir()))
    pages = [_papers_board(folder, added, others)] if has_paper_runs else []
    written = {name: board.write() for name, board in boards.items()}
    pages += [page for name, page in written.items() if (on_benchmarks | elsewhere)[name] or not runs]
    return pages[0]


def _papers_board(folder: Path, added: list[Path], runs: list[Run]) -> Path:
    page = folder / PAGE
    output = OutputFolder(folder, "leaderboard", released=page.is_file() and GENERATED.encode() in page.read_bytes())
    output.require_free([PAGE])
    tables_folder(folder / "tables")
    held = held_runs(folder)
    new = places_for(runs, held, folder / "runs")
    entries = gather([*(run for run in held if run.folder not in new), *new.values()])  # refuses before any writing
    absent = {
        absence: reason
        for absence, reason in read_reasons([folder / "runs", *added]).items()
        if not any(absence.is_of(*entry.label) and absence.part in (None, *entry.runs) for entry in entries)
    }
    if absent or (folder / "runs" / NOT_RUN).exists():
        write_reasons(folder / "runs", absent)
    publish(new, _KEPT)
    statistics = folder / STATISTICS if (folder / STATISTICS).exists() else None
    study = folder if (folder / TABLE).exists() else None
    made = tables(folder / "runs", folder / "tables", statistics=statistics, study=study)
    datasets = defaultdict(list)
    for entry in sorted(filter(_ranked, entries), key=lambda e: (-_success(e), e.model.name)):
        datasets[data_of(entry.runs["test"])].append(entry)
    template = Environment(loader=PackageLoader(__package__, "."), trim_blocks=True, keep_trailing_newline=True)
    text = template.get_template("board.md.jinja").render(
        generated=GENERATED,
        judge=next((entry.runs["test"].record.metrics["success"].version for entry in filter(_ranked, entries)), None),
        current_judge=VERSION,
        datasets=[
            (markdown_text(str(data)), markdown_text("; ".join(map(str, _further(ranked).values()))), _rankings(ranked))
            for data, ranked in sorted(datasets.items(), key=lambda item: (-len(item[1]), item[0]))
        ],
        absent=[markdown_text(f"{name}: {reason}") for name, reason in absent.items()],
        findings=(folder / _FINDINGS).read_text("utf-8-sig").strip() if (folder / _FINDINGS).exists() else "",
        tables={name: title(name) for name in made},
    )
    output.replace({PAGE: text})
    return page


def _ranked(entry: Entry) -> bool:
    run = entry.runs.get("test")
    if run is None or entry.ablation is not None:
        return False
    return run.record.limit is None and run.record.ids is None and run.value("success") is not None


def _success(entry: Entry) -> float:
    return entry.runs["test"].value("success") or 0.0


def _further(entries: Sequence[Entry]) -> dict[str, DataLabel]:
    """The data behind the columns of large and hard."""
    return {part: data for part in ("large", "hard") if (data := commonest_data(entries, part))}


def _rankings(entries: Sequence[Entry]) -> dict[str, str]:
    """Each class's table."""
    further = _further(entries)
    classes = defaultdict(list)
    for entry in entries:
        model = entry.model
        test = entry.runs["test"]
        alike = {part: run for part, run in entry.runs.items() if data_of(run) == further.get(part)}
        shown = {"test": test} | alike
        success = test.estimate("success")
        large, hard = alike.get("large"), alike.get("hard")
        columns = [(test, "zh", "success"), (test, "mh", "success"), (large, "all", "success")]
        columns += [(hard, "mh", "success"), (test, "all", "r1")]
        cells = [figure(run.value(metric, slice) if run else None).text for run, slice, metric in columns]
        cells[3] += " \N{DAGGER}" * bool(cells[3] and model.trained_for_hard is False)
        classes[None if model.entry.reference else model.supervision].append(
            [
                model.name,
                figure(success["value"], success["low"], success["high"]).inline(),
                *cells,
                ", ".join(f"{run.record.failures:,} on {part}" for part, run in shown.items() if run.record.failures),
                f"{model.train_size:,}" if model.train_size else "",
                "; ".join(filter(None, [budget(entry.config, entry.training_minutes), entry.caveat])),
            ]
        )
    header = ["model", "success", "zh", "mh", "large", "hard mh", "r1", "no image", "triplets", "training"]
    return {
        name: markdown_grid([header, *classes[key]]) if classes[key] else "None yet.\n"
        for key, name in _CLASSES.items()
    }
