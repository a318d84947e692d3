"""What tells one model from another, so that its predictions are reused only while it stays the same."""

import hashlib
import json
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from cimnli.eval.loading import ModelSpec, local_imports
from cimnli.jobs.files import sha256

_HASHED_BYTES = 2**28  # a larger file, or a folder, is known by sizes and times: it would take minutes to read


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def model_identity(spec: ModelSpec, model: Any, module: ModuleType | None) -> str:
    """Covers its code, its options, the files that they name, its card, and the torch parameters that it holds."""
    given = [spec.weights, *spec.options.values()]
    named = [Path(spec.folder, value) for value in given if isinstance(value, str) and 0 < len(value) < 255]
    holders = [vars(module) if module else {}, getattr(model, "__dict__", {})]
    networks = [
        held for held in (model, *(v for holder in holders for v in holder.values())) if isinstance(held, nn.Module)
    ]
    sums = [
        [float(t.detach().float().cpu().numpy().sum(dtype=float)) for t in network.parameters() if not t.is_meta]
        for network in networks
    ]
    return digest([spec.model, spec.options, card_of(model), sums, [_contents(path) for path in named], _code(module)])


def card_of(model: Any) -> dict[str, Any]:
    """What a model says of itself in its `card`, as JSON."""
    card = getattr(model, "card", None)
    return json.loads(json.dumps(card, default=str)) if isinstance(card, dict) else {}


def _code(module: ModuleType | None) -> list[str]:
    if module is None or not (file := getattr(module, "__file__", None)):
        return []
    if module.__package__:
        return _package_code(module.__package__.partition(".")[0])
    return [sha256(path) for path in (Path(file), *local_imports(Path(file)).values())]


@cache  # a package is imported once, so later edits are not in the code that runs
def _package_code(name: str) -> list[str]:
    return [sha256(source) for root in sys.modules[name].__path__ for source in sorted(Path(root).rglob("*.py"))]


def _contents(path: Path) -> list[str]:
    if path.is_file() and path.stat().st_size <= _HASHED_BYTES:
        return [sha256(path)]
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [f"{file} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files if file.is_file()]
