"""Which models a preset's reproduction has, what each starts from, and what it is scored on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from cimnli.leaderboards.entries import CONTROL
from cimnli.leaderboards.results import PAPER
from cimnli.models.registry import LISTED, ModelEntry, entry_of
from cimnli.neurosim.config import ABLATIONS

_VERDICTS, _RECALL = ("success", "edit_made", "rest_kept", "rsim"), ("r1", "r3")
_RETRIEVAL = ("retrieval_r1", "retrieval_r3")
_PROGRAMS = ("program_match", "program_outcome")
MODELS = (*(model.name for model in LISTED), "ablations")
_SEEDS = (0, 1, 2)
_LOW_DATA = 5400


@dataclass(frozen=True)
class Training:
    name: str  # of its folder
    model: str
    size: int | None  # None for the whole split
    start: "Training | None" = None  # None for scratch, or for the shipped weights
    ablation: str | None = None
    seed: int = 0
    control: "Training | None" = None  # of an ablation: the same training with every loss

    def chain(self) -> list["Training"]:
        return [*(earlier.chain() if (earlier := self.control or self.start) else []), self]


@dataclass(frozen=True)
class Contestant:
    name: str  # in the tables
    model: str
    weights: Training | None = None  # None for the shipped or published ones
    rewriter: Training | None = None
    label: str = ""  # tells its runs from those of the same model at another size
    scored: dict[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)  # by split and wording

    @property
    def row(self) -> str:
        """An ablation's seeds share one."""
        return self.name.partition("-seed")[0] + self.label

    def trainings(self) -> list[Training]:
        return [step for last in (self.weights, self.rewriter) if last for step in last.chain()]


def roster(models: Sequence[str], *, trains: bool, papers_sizes: bool) -> Iterator[Contestant]:
    def training(model: str, size: int | None) -> Training | None:
        entry = entry_of(model)
        if not trains or size == 0 or entry.reference:
            return None
        start = training(entry.starts_from, size) if entry.starts_from else None
        return Training(f"{model}-{size}" if size else model, model, size, start)

    for model in models:
        if model == "ablations":
            size = _LOW_DATA if papers_sizes else None
            yield from _ablations(size, training("neurosim", size))
            continue
        entry = entry_of(model)
        for size in _sizes(model) if papers_sizes and not entry.reference else [None]:
            weights = training(entry.rewrites_for or model, size)
            rewriter = training("neurosim", size) if entry.rewrites_for else None
            label = "" if size is None else f"-{size}"
            yield Contestant(model, model, weights, rewriter, label, _scored(entry))


def _ablations(size: int | None, start: Training | None) -> Iterator[Contestant]:
    """A seed at a time, so that a stopped reproduction has every row."""
    for seed in _SEEDS:
        control = Training(f"{CONTROL}-seed{seed}", "neurosim", size, start, "none", seed)
        for ablation in ABLATIONS:
            ablated = replace(control, name=f"{ablation}-seed{seed}", ablation=ablation, control=control)
            weights = control if ablation == "none" else ablated
            yield Contestant(weights.name, "neurosim", weights, scored={("test", "original"): _RECALL})


def _sizes(model: str) -> list[Any]:
    """Every training size at which the paper reports it."""
    figures = pd.read_csv(PAPER)
    return sorted({int(size) for size in figures.loc[figures["model"] == model, "train_size"].dropna()}) or [_LOW_DATA]


def _scored(model: ModelEntry) -> dict[tuple[str, str], tuple[str, ...]]:
    """Only what the tables and the docs show."""
    if not model.edits:
        return {(split, "original"): _RETRIEVAL for split in ("test", "large", "hard")}
    own = (*(_RETRIEVAL if model.retrieves else ()), *(_PROGRAMS if model.parses else ()))
    scored = {
        ("test", "original"): (*_VERDICTS, *_RECALL, "fid", *own),
        ("large", "original"): (*_VERDICTS, *_RECALL),
        ("hard", "original"): _VERDICTS,
    }
    return scored | ({("test", "direct"): _VERDICTS} if model.in_both_wordings else {})
