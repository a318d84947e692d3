"""Turns a `--model` into an object: a registered name, `package.module:name` or `file.py:name`."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from cimnli.datasets.domain import CLEVR
from cimnli.errors import CimnliError, unknown_name
from cimnli.learning.device import choose_device
from cimnli.models.protocols import BatchEditor, Retriever
from cimnli.models.registry import ModelEntry, entry_of, load_registered, registered

_SECRET = re.compile(r"(^|[-_]|api)(key|token|secret|password)$", re.IGNORECASE)


@dataclass(frozen=True)
class ModelSpec:
    """All that another process needs to load the same model."""

    model: str
    weights: str | None = None
    device: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    folder: str = field(default_factory=lambda: str(Path.cwd()))  # where `model` is looked for

    @property
    def entry(self) -> ModelEntry:
        return entry_of(self.model)

    @property
    def shown_options(self) -> dict[str, Any]:
        """For `run.json`, which people publish."""
        return {name: "(hidden)" if _SECRET.search(name) else value for name, value in self.options.items()}

    @property
    def place(self) -> str:
        """`model`, with a file's path written in one way."""
        file, _, name = self.model.rpartition(":")
        if not file.endswith(".py"):
            return self.model
        path, here = Path(self.folder, Path(file).expanduser()).resolve(), Path(self.folder).resolve()
        return f"{(path.relative_to(here) if path.is_relative_to(here) else path).as_posix()}:{name}"

    def in_domain(self, domain: str) -> "ModelSpec":
        """With the shipped weights of that domain, unless others were chosen."""
        if not self.entry.takes_domain or domain == CLEVR:
            return self
        return replace(self, options={"domain": domain} | self.options)

    @classmethod
    def parse(cls, model: str, weights: str | Path | None, device: str | None, options: dict[str, Any]) -> "ModelSpec":
        name, colon, rest = model.partition(":")
        if name.lower() in registered("factory"):  # "diffusers:REPO" is "diffusers" with those weights
            if colon and weights is not None:
                raise CimnliError(f"{model} already names its weights. Drop --weights.")
            model = name.lower()
            weights = rest or weights
        elif not colon:
            raise unknown_name("model", model, [*registered("factory"), "FILE.py:NAME", "MODULE:NAME"])
        if weights is not None:
            weights = str(Path(weights).resolve() if Path(weights).exists() and not entry_of(model).hosted else weights)
        return cls(model, weights, device, options)


def load_model(spec: ModelSpec) -> tuple[Any, ModuleType | None]:
    """The model, and the module that `--model` names, if it names one."""
    if ":" in spec.model:
        found, module = load_named(spec.model, Path(spec.folder))
    else:
        found = load_registered("factory", spec.model)
        module = None
    return as_model(_configured(found, spec), spec.model), module


def load_named(reference: str, folder: Path | None = None) -> tuple[Any, ModuleType]:
    """What `file.py:name` or `package.module:name` points to, and its module."""
    place, _, name = reference.rpartition(":")
    module = _import(place, folder or Path.cwd())
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise unknown_name(f"name in {place}", name, public)
    return getattr(module, name), module


def as_model(model: Any, name: str) -> Any:
    if not (callable(model) or isinstance(model, BatchEditor | Retriever)):
        raise CimnliError(f"{name} is a {type(model).__name__}, not a model. Give a function of (image, text).")
    return model


def _configured(found: Any, spec: ModelSpec) -> Any:
    """A class makes the model, and so does a function that the options alone can call. Anything else is the model."""
    given = spec.options | ({} if spec.weights is None else {"weights": spec.weights})
    if not (inspect.isclass(found) or inspect.isfunction(found)):
        if given:
            raise CimnliError(f"{spec.model} is a finished object, so it takes no {', '.join(given)}. Name its class.")
        return found

    parameters = inspect.signature(found).parameters.values()
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if "device" in named and (spec.device or named["device"].default is inspect.Parameter.empty):
        given = {"device": str(choose_device(spec.device))} | given
    unfilled = [name for name, p in named.items() if p.default is p.empty and name not in given]
    if not any(p.kind == p.VAR_KEYWORD for p in parameters):
        for name in given.keys() - named.keys():
            if name == "weights" or not named.keys() - unfilled:
                raise CimnliError(f"{spec.model} takes no {name}. Leave it out.")
            raise unknown_name(f"option of {spec.model}", name, named.keys() - unfilled)
    if not unfilled:
        return found(**given)

    # It is the model, then, if what is left open is the place of an image and a text.
    image_and_text = list(named)[:2]
    edits = inspect.isfunction(found) and len(image_and_text) == 2 and set(image_and_text) <= set(unfilled)
    if missing := [name for name in unfilled if not (edits and name in image_and_text)]:
        raise CimnliError(
            f"{spec.model} needs {missing[0]}. Give --option {missing[0]}=VALUE, or a function of (image, text)."
        )
    return partial(found, **given)


def local_imports(script: Path) -> dict[str, Path]:
    """The modules beside a file that it imports, at any depth and at any time."""
    found: dict[str, Path] = {}
    unread = [script]
    while unread:
        path = unread.pop()
        for parts in _imported_names(path, path.relative_to(script.parent).parent.parts):
            place = script.parent.joinpath(*parts)
            file = next((f for f in (place / "__init__.py", place.with_suffix(".py")) if f.is_file()), None)
            if file and parts[0] != "cimnli" and file != script and ".".join(parts) not in found:
                found[".".join(parts)] = file
                unread.append(file)
    return dict(sorted(found.items()))


def _imported_names(path: Path, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """`from a.b import c` gives a, a.b and a.b.c, since any of them may be a module."""
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, origin = getattr(node, "level", 0), getattr(node, "module", None)
            base = (*(package[: len(package) + 1 - level] if level else ()), *(origin.split(".") if origin else ()))
            for parts in ((*base, *alias.name.split(".")) for alias in node.names):
                yield from (parts[:length] for length in range(1, len(parts) + 1))


def _import(place: str, folder: Path) -> ModuleType:
    path = folder / (Path(place).expanduser() if place.endswith(".py") else f"{place}.py")
    if place.endswith(".py") and not path.is_file():
        raise CimnliError(f"There is no file {place}. Check the path.")
    root = str(path.parent if path.is_file() else folder)
    if root not in sys.path:  # as when it is run as a script, so that it finds the modules beside it
        sys.path.insert(0, root)
    importlib.invalidate_caches()
    try:
        if not path.is_file():
            return importlib.import_module(place)
        # Afresh, with what it imports from beside it: in a notebook, the files may have changed since last time.
        for name in local_imports(path):
            sys.modules.pop(name, None)
        module = ModuleType(f"_cimnli_model_{path.stem}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        return module
    except (ImportError, SyntaxError) as error:
        raise CimnliError(f"Could not import {place} ({error}). Mend that and run again.") from None
