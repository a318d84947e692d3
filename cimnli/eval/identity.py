"""What tells one model from another, so that its predictions are reused only while it stays the same."""

import ast
import gc
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from cimnli.eval.loading import ModelSpec, local_imports
from cimnli.jobs.files import sha256

_HASHED_BYTES = 2**28  # a larger file is known by its size and time: it would take minutes to read
_CHECKPOINTS = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".onnx", ".npz", ".npy", ".gguf")
_DEPTH = 8  # references from a model to its tensors
_CIMNLI = Path(__file__).parents[1]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def model_identity(spec: ModelSpec, model: Any, module: ModuleType | None) -> str:
    """Covers its code, options and card, the files that those name, and the tensors that it holds."""
    given = [_path(spec, value) for value in (spec.weights, *spec.options.values())]
    files = [_stamp(file) for path in given for file in _files(path)]
    code: list[str] = []
    if module and (script := getattr(module, "__file__", None)):
        sources = [Path(script), *([] if module.__package__ else local_imports(Path(script)).values())]
        code = _package_code(module.__package__) if module.__package__ else [sha256(path) for path in sources]
        # A checkpoint whose path is written in the code may be loaded only at the first call.
        written = [
            _path(spec, getattr(node, "value", None)) for s in sources for node in ast.walk(ast.parse(s.read_bytes()))
        ]
        files += [_stamp(file) for path in written for file in _files(path) if file.suffix in _CHECKPOINTS]
    public = [value for name, value in vars(module).items() if not name.startswith("__")] if module else []
    sums = sorted(set(_tensor_sums([model, *public])))
    return digest([spec.model, spec.options, card_of(model), code, files, sums])


def card_of(model: Any) -> dict[str, Any]:
    """What a model says of itself in its `card`, as JSON."""
    card = getattr(model, "card", None)
    return json.loads(json.dumps(card, default=str)) if isinstance(card, dict) else {}


@cache  # a package is imported once, so later edits are not in the code that runs
def _package_code(package: str) -> list[str]:
    top, _, rest = package.partition(".")
    # A built-in model is its own folder and `learning`, so that a new metric doesn't cost its predictions.
    own = [_CIMNLI / rest.partition(".")[0], _CIMNLI / "learning"]
    roots = own if top == _CIMNLI.name else map(Path, sys.modules[top].__path__)
    return [sha256(source) for root in roots for source in sorted(root.rglob("*.py"))]


def _path(spec: ModelSpec, value: object) -> Path | None:
    """The file or folder that a value names. Text such as "" or "/" names the folder that we are in, or one above."""
    if not isinstance(value, str) or not os.path.exists(path := Path(spec.folder, value)):  # noqa: PTH110 - never raises
        return None
    return None if Path(spec.folder).resolve().is_relative_to(path.resolve()) else path


def _files(path: Path | None) -> list[Path]:
    found = [] if path is None else sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file()]


def _stamp(file: Path) -> str:
    status = file.stat()
    return sha256(file) if status.st_size <= _HASHED_BYTES else f"{status.st_size} {status.st_mtime_ns}"


def _tensor_sums(holders: list[Any]) -> Iterator[str]:
    """Through attributes, containers and closures, but not into libraries' modules or classes."""
    seen: set[int] = set()
    for _ in range(_DEPTH):
        further: list[Any] = []
        for held in holders:
            if id(held) in seen or isinstance(held, ModuleType | type):
                continue
            seen.add(id(held))
            if isinstance(held, nn.Module):
                yield from map(_sum, held.state_dict().values())
                further += [value for name, value in vars(held).items() if not name.startswith("_")]
            elif isinstance(held, torch.Tensor | np.ndarray):
                yield _sum(held)
            elif isinstance(held, FunctionType):
                further += [held.__closure__, held.__defaults__]
            else:
                further += gc.get_referents(held)
        holders = further


def _sum(values: Any) -> str:
    if isinstance(values, torch.Tensor) and not (values.is_meta or values.is_quantized or values.is_sparse):
        values = values.detach().float().cpu().numpy()
    return repr(values.sum(dtype=float)) if isinstance(values, np.ndarray) and values.dtype.kind in "fiu" else ""
