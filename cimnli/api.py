"""The public functions that join several parts of the package."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from cimnli.datasets.storage import DEFAULT_FOLDER
from cimnli.datasets.storage.benchmarks import chosen_split
from cimnli.datasets.storage.images import as_image, read_image
from cimnli.datasets.storage.manifest import MANIFEST
from cimnli.errors import CimnliError
from cimnli.jobs.allocator import keep_freed_memory
from cimnli.learning.request import TrainingRequest
from cimnli.models import BatchEditor, Explainer, Reply, Trace
from cimnli.models.registry import load_registered

if TYPE_CHECKING:
    from cimnli.eval.runs import Run

log = logging.getLogger(__name__)


def evaluate(
    model: Any = None,
    *,
    predictions: str | Path | None = None,
    weights: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    metrics: Any = None,
    **settings: Any,
) -> "Run":
    """Scores a model, or a folder or a zip of predictions, and returns the run. See docs/reference/evaluating.md.

    `model` is a registered name, "package.module:name", "file.py:name", "diffusers:REPO", "openai:MODEL",
    "gemini:MODEL", or the model itself. The predictions of a model in memory are reused only if `version`
    vouches that it is unchanged. `metrics` are names, or functions of your own.

    The settings are data, split, benchmark, limit, ids, samples, wording, prompt, seed, name, version, train_size,
    supervision, rewrites, out, device, workers, scheduler and inception_weights.
    """
    from cimnli.eval.harness import run_evaluation
    from cimnli.eval.scoring import OF_THE_JUDGE, choose_metrics
    from cimnli.eval.settings import Settings
    from cimnli.models.loading import ModelSpec

    if (model is None) == (predictions is None):
        raise CimnliError("Give either --model or --predictions, as in: evaluate --model neurosim")
    keep_freed_memory()
    checked = Settings.checked(**settings)
    if isinstance(model, str):
        model = ModelSpec.parse(model, weights, checked.device, dict(options or {}))
    elif weights is not None or options:
        raise CimnliError("--weights and --option are for a model given by name. Leave them out.")
    inception_file(checked.inception_weights)
    chosen = None if metrics is None else choose_metrics(metrics)  # a wrong name is refused before any rendering
    split = chosen_split(
        checked.data or (None if checked.benchmark else _default_dataset()), checked.split, checked.benchmark
    )
    chosen = chosen or choose_metrics(OF_THE_JUDGE if split.entry.reasoning else None)
    if isinstance(model, ModelSpec):
        model = model.in_domain(split.domain.name)
    return run_evaluation(model if predictions is None else Path(predictions), split, chosen, checked)


def edit(
    image: str | Path | Image.Image,
    instruction: str,
    model: str = "neurosim-grammar",
    *,
    weights: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> Trace:
    """Edits one image, or raises `Refusal`. The trace of a model that doesn't explain itself holds only the image."""
    from cimnli.eval.asking import awaited, results_of
    from cimnli.eval.seeding import callers_randomness_kept
    from cimnli.models.loading import ModelSpec, load_model

    spec = ModelSpec.parse(model, weights, device, dict(options or {}))
    if spec.entry.sees_target:
        raise CimnliError(f"{model} needs a dataset's targets, so it can't edit an image. Choose another --model.")
    source = read_image(image)
    editor = load_model(spec)[0]
    if not (callable(editor) or isinstance(editor, BatchEditor)):
        raise CimnliError(f"{model} is not an editor. Choose another --model.")
    with callers_randomness_kept():
        if isinstance(editor, Explainer):
            result = awaited(editor.explain(source, instruction))
        else:
            [result] = results_of(editor, [source], [instruction], [0])
    result = result.output if isinstance(result, Reply) else result
    if isinstance(result, Exception):
        raise result
    trace = result if isinstance(result, Trace) else Trace(result, (), [], [])
    return replace(trace, image=as_image(trace.image, under=source))


def train(
    model: str,
    data: str | Path = DEFAULT_FOLDER,
    out: str | Path | None = None,
    *,
    train_size: int | None = None,
    minutes: float | None = None,
    device: str | None = None,
    seed: int = 0,
    weights: str | Path | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    control: Path | None = None,
) -> Path:
    """Trains a model, or continues its run in `out` (by default `models/NAME`), and returns the weights file.

    An ablation takes the stages that it doesn't touch from `control`, the folder of the same training without it.
    """
    keep_freed_memory()
    folder = Path("models", model.lower()) if out is None else Path(out)
    start = None if weights is None else Path(weights)
    request = TrainingRequest(
        Path(data), folder, train_size, minutes, device, seed, start, config, options or {}, control
    )
    return load_registered("trainer", model)(request)


def inception_file(given: str | Path | None) -> Path | None:
    if given is not None and not Path(given).is_file():
        raise CimnliError(f"There is no file {given}. Check --inception-weights.")
    return None if given is None else Path(given)


def _default_dataset() -> Path:
    """What a bare `generate-dataset` writes."""
    from cimnli.generation.pipeline import generate_dataset

    if not (DEFAULT_FOLDER / MANIFEST).exists():
        log.warning("There is no dataset in %s, so the demo preset is generated first.", DEFAULT_FOLDER)
        generate_dataset()
    return DEFAULT_FOLDER
