"""The shape of each table of results: its columns, and the models that it is about."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cimnli.datasets.operations import OPERATIONS
from cimnli.leaderboards.entries import Entry
from cimnli.models.registry import LISTED

PAPERS_OPERATIONS = ("add", "remove", "change")


class Cell(NamedTuple):
    part: str
    slice: str
    metric: str


@dataclass(frozen=True)
class Layout:
    title: str
    cells: dict[str, Cell]  # by column
    paper: int | None = None  # its number there
    models: tuple[str, ...] = ()  # beside the paper's, those whose absence gets a row with its reason
    admits: Callable[[Entry], bool] = lambda entry: entry.ablation is None
    weak_rows: int | None = None  # the paper's table that holds this one's rows of plain NeuroSIM


_RECALL, _RETRIEVAL = ("r1", "r3"), ("retrieval_r1", "retrieval_r3")
BY_HOPS = [
    f"{operation}/{hops}" for operation in PAPERS_OPERATIONS for hops in range(OPERATIONS[operation].own_hops, 4)
]


def _overall(*metrics: str) -> dict[str, Cell]:
    return {metric: Cell("test", "all", metric) for metric in metrics}


def _sliced(part: str, slices: list[str] | tuple[str, ...], *metrics: str) -> dict[str, Cell]:
    return {f"{name.replace('/', '_')}_{metric}": Cell(part, name, metric) for name in slices for metric in metrics}


def _neurosim(entry: Entry) -> bool:
    return entry.model.given_as in ("neurosim", "neurosim-e2e") and entry.ablation is None


def _hybrid_or_part(entry: Entry) -> bool:
    parts = ["neurosim", *(hybrid.rewrites_for for hybrid in LISTED if hybrid.rewrites_for)]
    part = entry.model.given_as in parts and entry.ablation is None
    return part or "rewriter" in entry.model.card.details


_QUALITY = _overall("fid", *_RECALL, "rsim")
_LARGE = {f"large_{metric}": Cell("large", "all", metric) for metric in _RECALL}
_HOPS = _sliced("test", ("zh", "mh"), "r1")

_EDITORS = tuple(model.name for model in LISTED if model.edits and not model.reference)
_RETRIEVERS = tuple(model.name for model in LISTED if model.retrieves)
_IN_BOTH_WORDINGS = tuple(model.name for model in LISTED if model.in_both_wordings)


def _end_to_end(title: str, cells: dict[str, Cell], paper: int, weak_rows: int) -> Layout:
    return Layout(f"End-to-end training, {title}", cells, paper, admits=_neurosim, weak_rows=weak_rows)


_OF_THE_PAPER = [
    Layout("Image manipulation on CIM-NLI", _QUALITY, 2, _EDITORS),
    Layout("Larger scenes, and zero-hop against multi-hop", _LARGE | _HOPS, 3, _EDITORS),
    Layout("Retrieval", _overall(*_RETRIEVAL), 4, _RETRIEVERS),
    Layout("The hybrid: NeuroSIM rewrites, an editor edits", _QUALITY, 5, ("timgan", "timgan-ns"), _hybrid_or_part),
    Layout("CIM-NLI-LARGE by operation", _sliced("large", PAPERS_OPERATIONS, *_RECALL), 11, _EDITORS),
    Layout("Retrieval by operation and hops", _sliced("test", BY_HOPS, "retrieval_r1"), 12, _RETRIEVERS),
    Layout("Recall by operation and training size", _sliced("test", PAPERS_OPERATIONS, *_RECALL), 13, _EDITORS),
    Layout("Recall by operation and hops", _sliced("test", BY_HOPS, "r1"), 14, _EDITORS),
    _end_to_end("by operation", _sliced("test", PAPERS_OPERATIONS, "r1"), 15, 13),
    _end_to_end("on CIM-NLI-LARGE", _LARGE, 16, 3),
    _end_to_end("zero-hop against multi-hop", _HOPS, 17, 3),
    _end_to_end("in retrieval", _overall(*_RETRIEVAL), 18, 4),
    Layout("Parsers: the exact program, and the right outcome", _overall("program_match", "program_outcome"), 19),
    Layout("Ablations of the manipulation networks", _overall(*_RECALL), 20, admits=lambda e: e.ablation is not None),
]
LAYOUTS = {f"table{layout.paper}": layout for layout in _OF_THE_PAPER} | {
    "success": Layout(
        "Success by operation and hops",
        {name.replace("/", "_"): Cell("test", name, "success") for name in ("all", *PAPERS_OPERATIONS, *BY_HOPS)},
        models=_EDITORS,
    ),
    "wording": Layout(
        "Success on the same edits, in multi-hop and in direct wording",
        {"multi_hop": Cell("test", "mh/nameable", "success"), "direct": Cell("direct", "mh/nameable", "success")},
        models=_IN_BOTH_WORDINGS,
        admits=lambda entry: entry.ablation is None and "direct" in entry.runs,
    ),
    "hard": Layout(
        "Success on the hard split, by operation and by the length of the chain",
        {name: Cell("hard", name, "success") for name in ("all", "add", "mh")}
        | {f"chain_{hops}": Cell("hard", f"chain/{hops}", "success") for hops in (1, 2, 3)},
        models=_EDITORS,
    ),
}
