"""Which models a preset's reproduction has, what each starts from, and what it is scored on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cimnli.leaderboards.entries import CONTROL
from cimnli.leaderboards.layouts import IN_BOTH_WORDINGS
from cimnli.leaderboards.results import PAPER
from cimnli.neurosim.config import ABLATIONS

_VERDICTS, _RECALL = ("success", "edit_made", "rest_kept", "rsim"), ("r1", "r3")
_RETRIEVAL = ("retrieval_r1", "retrieval_r3")
_RETRIEVERS = ("tirg", "concat", "image-only", "text-only")
_NEUROSIMS = ("neurosim", "neurosim-e2e", "neurosim-plus")
NEED_A_GPU = ("ip2p", "ip2p-ns")
MODELS = (*_NEUROSIMS, "timgan", "timgan-ns", "geneva", *_RETRIEVERS, *NEED_A_GPU, "copy", "oracle", "ablations")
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

    def chain(self) -> list["Training"]:
        return [*(self.start.chain() if self.start else []), self]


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
        if not trains or size == 0 or model in ("copy", "oracle"):
            return None
        start = training("neurosim", size) if model in _NEUROSIMS[1:] else None
        return Training(f"{model}-{size}" if size else model, model, size, start)

    for model in models:
        if model == "ablations":
            size = _LOW_DATA if papers_sizes else None
            for ablation in ABLATIONS:
                for seed in _SEEDS:
                    name = f"{CONTROL if ablation == 'none' else ablation}-seed{seed}"
                    again = Training(name, "neurosim", size, training("neurosim", size), ablation, seed)
                    yield Contestant(name, "neurosim", again, scored={("test", "original"): _RECALL})
            continue
        for size in _sizes(model) if papers_sizes else [None]:
            rewriter = training("neurosim", size) if model.endswith("-ns") else None
            label = "" if size is None else f"-{size}"
            yield Contestant(model, model, training(model.removesuffix("-ns"), size), rewriter, label, _scored(model))


def _sizes(model: str) -> list[Any]:
    """Every training size at which the paper reports it."""
    if model in ("copy", "oracle"):
        return [None]
    figures = pd.read_csv(PAPER)
    return sorted({int(size) for size in figures.loc[figures["model"] == model, "train_size"].dropna()}) or [_LOW_DATA]


def _scored(model: str) -> dict[tuple[str, str], tuple[str, ...]]:
    """Only what the tables and the docs show."""
    if model in _RETRIEVERS:
        return {(split, "original"): _RETRIEVAL for split in ("test", "large", "hard")}
    scored = {
        ("test", "original"): (*_VERDICTS, *_RECALL, "fid", *(_RETRIEVAL if model in _NEUROSIMS else ())),
        ("large", "original"): (*_VERDICTS, *_RECALL),
        ("hard", "original"): _VERDICTS,
    }
    return scored | ({("test", "direct"): _VERDICTS} if model in IN_BOTH_WORDINGS else {})
