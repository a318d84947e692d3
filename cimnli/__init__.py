"""Tests whether image-editing models can follow multi-hop instructions.

Each name is imported on first use, so that `--help` and Blender's workers never load torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "generate_dataset": "generation.pipeline",
    "render_scene": "generation.rendering",
    "check": "generation.audit.check",
    "export": "datasets.storage.export",
    "Split": "datasets.storage.split",
    "EditDataset": "datasets.storage.torch_dataset",
    "evaluate": "api",
    "edit": "api",
    "draw_trace": "explanation",
    "train": "api",
    "Rewritten": "baselines.rewriting",
    "open_run": "eval.runs",
    "Judge": "judge.judging",
    "compare": "eval.comparison",
    "figure": "eval.pages.figure",
    "tables": "leaderboards.tables",
    "leaderboard": "leaderboards.board",
    "reproduce": "reproduction.running",
    "study": "eval.study.server",
    "Metric": "eval.metrics.context",
    "Scores": "eval.metrics.context",
    "ModelCard": "models",
    "Refusal": "models",
    "Blocked": "models",
    "FatalError": "models",
    "CimnliError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
