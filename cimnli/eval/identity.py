"""What tells one model from another, so that its predictions are reused only while it stays the same."""

import hashlib
import json
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from cimnli.eval.loading import ModelSpec
from cimnli.jobs.files import sha256

_HASHED_BYTES = 2**28  # a larger file is known by its size and time, which takes no minutes to read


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
    """The module's package or, for a lone file, the file and the modules that were imported from beside it."""
    if module is None or not (file := getattr(module, "__file__", None)):
        return []
    path = Path(file).resolve()
    if module.__package__:
        top = sys.modules[module.__package__.partition(".")[0]]
        return _hashes(source for root in top.__path__ for source in Path(root).rglob("*.py"))
    libraries = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]
    loaded = {
        Path(f).resolve() for m in list(sys.modules.values()) if (f := vars(m).get("__file__")) and Path(f).is_file()
    }
    beside = {p for p in loaded if p.is_relative_to(path.parent) and not any(map(p.is_relative_to, libraries))}
    return _hashes({path} | beside - {Path(sys.argv[0]).resolve()} - set(Path(__file__).parents[1].rglob("*.py")))


def _contents(path: Path) -> list[str]:
    return _hashes(p for p in (path.rglob("*") if path.is_dir() else [path]) if p.is_file())


def _hashes(paths: Iterable[Path]) -> list[str]:
    return [
        sha256(path) if (status := path.stat()).st_size <= _HASHED_BYTES else f"{status.st_size} {status.st_mtime_ns}"
        for path in sorted(paths)
    ]
