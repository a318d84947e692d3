"""What is declared about a model: its name, options, weights and version, and the file that `--model` names.

A model can change in ways that none of these shows, so `reuse` also asks it again.
"""

import ast
import os
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

from cimnli.jobs.files import digest, stamp
from cimnli.models import ModelCard
from cimnli.models.loading import ModelSpec

# An option that names such a file names its content. Other files may be ones that the model writes, such as a log.
_WEIGHTS = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".onnx", ".npz", ".npy", ".gguf")
_INPUTS = (*_WEIGHTS, ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")


def declared_identity(
    spec: ModelSpec, model: Any, module: ModuleType | None, card: ModelCard, version: str | None
) -> str:
    """A version vouches for the code, so with one the code doesn't count."""
    incidental = getattr(model, "incidental_options", ())
    options = {name: value for name, value in spec.options.items() if name not in incidental}
    named = [value for value in options.values() if isinstance(value, str) and value.lower().endswith(_INPUTS)]
    files = [stamp(Path(spec.folder, name)) for name in named if os.path.isfile(Path(spec.folder, name))]  # noqa: PTH113
    on_disk = spec.weights and Path(spec.weights).is_absolute() and Path(spec.weights).exists()
    weights = stamp(Path(str(spec.weights))) if on_disk else spec.weights
    script = getattr(module, "__file__", None)
    code = version if version is not None else script and _code(Path(script))
    return digest([spec.place, options, files, weights, card.weights_sha256, card.revision, code])


def identity_in_memory(model: Any, card: ModelCard, version: str | None) -> str:
    """Nothing shows whether an object in memory is the one from last time, unless its owner says so."""
    name = getattr(model, "__qualname__", type(model).__qualname__)
    return digest([name, uuid.uuid4().hex if version is None else version, card.weights_sha256, card.revision])


def _code(script: Path) -> str:
    """Without its comments and layout."""
    return ast.unparse(ast.parse(script.read_bytes())) if script.suffix == ".py" else stamp(script)
