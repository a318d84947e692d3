"""The public functions that join several parts of the package."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from cimnli.datasets.images import read_image
from cimnli.datasets.manifest import DEFAULT_FOLDER, MANIFEST
from cimnli.datasets.split import Split
from cimnli.errors import CimnliError, unknown_name
from cimnli.learning.request import TrainingRequest
from cimnli.models import BatchEditor, Explainer, Refusal, Trace, registered

if TYPE_CHECKING:
    from cimnli.eval.runs import Run

log = logging.getLogger(__name__)


def evaluate(
    model: Any = None,
    *,
    predictions: str | Path | None = None,
    weights: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    data: str | Path | None = None,
    split: str = "test",
    out: str | Path | None = None,
    metrics: str | Sequence[str] | None = None,
    limit: int | None = None,
    wording: str = "original",
    device: str | None = None,
    seed: int = 0,
    name: str | None = None,
    version: str | None = None,
    train_size: int | None = None,
    supervision: str | None = None,
    scheduler: str | None = None,
    inception_weights: str | Path | None = None,
) -> "Run":
    """Scores a model, or a folder of predictions, and returns the run. See docs/evaluating.md.

    `model` is a registered name, "package.module:name", "file.py:name", "diffusers:REPO", or the model
    itself. The predictions of a model in memory are reused only if `version` vouches that it is unchanged.
    """
    from cimnli.eval.harness import run_evaluation
    from cimnli.eval.loading import ModelSpec
    from cimnli.eval.runs import SUPERVISIONS
    from cimnli.eval.scoring import choose_metrics

    if (model is None) == (predictions is None):
        raise CimnliError("Give either --model or --predictions, as in: evaluate --model neurosim")
    if isinstance(model, str):
        model = ModelSpec.parse(model, weights, device, dict(options or {}))
    elif weights is not None or options:
        raise CimnliError("--weights and --option are for a model given by name. Leave them out.")
    inception = inception_file(inception_weights)
    if supervision is not None and supervision.lower() not in SUPERVISIONS:
        raise unknown_name("supervision", supervision, SUPERVISIONS)
    chosen = choose_metrics(metrics)
    return run_evaluation(
        model if predictions is None else Path(predictions),
        Split(_default_dataset() if data is None else data, split.lower()),
        out=None if out is None else Path(out),
        metrics=chosen,
        limit=limit,
        wording=wording.lower(),
        device=device,
        seed=seed,
        name=name,
        version=version,
        train_size=train_size,
        supervision=supervision and supervision.lower(),
        scheduler=scheduler,
        inception_weights=inception,
    )


def edit(
    image: str | Path | Image.Image,
    instruction: str,
    model: str = "neurosim-plus",
    *,
    weights: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> Trace:
    """Edits one image, or raises `Refusal`. The trace of a model that doesn't explain itself holds only the image."""
    from cimnli.eval.loading import ModelSpec, load_model

    spec = ModelSpec.parse(model, weights, device, dict(options or {}))
    if spec.model == "oracle":
        raise CimnliError("The oracle needs a dataset's targets, so it can't edit an image. Choose another --model.")
    source = read_image(image)
    editor = load_model(spec)[0]
    if isinstance(editor, Explainer):
        return editor.explain(source, instruction)
    if not (callable(editor) or isinstance(editor, BatchEditor)):
        raise CimnliError(f"{model} is not an editor. Choose another --model.")
    result = (
        editor.edit_batch([source], [instruction], [0])[0]
        if isinstance(editor, BatchEditor)
        else editor(source, instruction)
    )
    if isinstance(result, Refusal):
        raise result
    return Trace(result, (), [], [])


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
) -> Path:
    """Trains a model, or continues its run in `out` (by default `models/NAME`), and returns the weights file."""
    folder = Path("models", model.lower()) if out is None else Path(out)
    start = None if weights is None else Path(weights)
    request = TrainingRequest(Path(data), folder, train_size, minutes, device, seed, start, config, options or {})
    return registered("trainers", model)(request)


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
