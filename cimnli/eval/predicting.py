"""Asks a model for the predictions that are still missing."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from PIL import Image
from tqdm.auto import tqdm

from cimnli.datasets.manifest import image_file
from cimnli.datasets.scenes import Size
from cimnli.datasets.split import Split
from cimnli.eval.examples import Example
from cimnli.eval.predictions import Failure, Outcome, Predictions, Reasoning, conform
from cimnli.eval.runners import Runner
from cimnli.models import BatchEditor, Explainer, Refusal, Trace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prompt:
    """All that a model is given."""

    png: bytes
    text: str
    seed: int

    @property
    def image(self) -> Image.Image:
        return Image.open(BytesIO(self.png)).copy()


def predict(
    runner: Runner, split: Split, examples: Sequence[Example], store: Predictions, *, seed: int, oracle: bool
) -> None:
    todo = [example for example in examples if not store.settled(example.id)]
    size = runner.profile.batch_size
    if len(todo) < len(examples):
        log.warning("Reusing %d predictions in %s.", len(examples) - len(todo), store.folder)

    def batches() -> Iterator[list[Prompt]]:
        for start in range(0, len(todo), size):
            yield [
                Prompt(
                    split.content(image_file(example.instruction.target if oracle else example.instruction.source)),
                    example.text,
                    zlib.crc32(f"{seed}/{example.id}".encode()),
                )
                for example in todo[start : start + size]
            ]

    outcomes = (outcome for batch in runner.map(_edit, batches()) for outcome in batch)
    with tqdm(desc="predicting", total=len(examples), initial=len(examples) - len(todo), unit="edit") as bar:
        for example, outcome in zip(todo, outcomes, strict=True):
            store.store(example.id, *outcome)
            bar.update()


def failure_of(error: Exception) -> Failure:
    if isinstance(error, Refusal):
        return Failure(f"refused: {error}")
    return Failure(f"raised: {type(error).__name__}: {error}", final=False)


def _edit(model: Any, prompts: list[Prompt]) -> list[tuple[Outcome, Reasoning | None]]:
    images, texts, seeds = [p.image for p in prompts], [p.text for p in prompts], [p.seed for p in prompts]
    size = images[0].size
    try:
        results: list[Any]
        if isinstance(model, BatchEditor):
            results = list(model.edit_batch(images, texts, seeds))
        else:
            results = list(map(model.explain if isinstance(model, Explainer) else model, images, texts))
        if len(results) != len(prompts):
            raise ValueError(f"edit_batch returned {len(results)} results for {len(prompts)} examples")
        return [_recorded(result, size) for result in results]
    except Exception as error:
        if len(prompts) == 1:
            return [_recorded(error, size) if isinstance(error, Refusal) else (failure_of(error), None)]
    return [outcome for prompt in prompts for outcome in _edit(model, [prompt])]  # one bad example spoils no other


def _recorded(result: object, size: Size) -> tuple[Outcome, Reasoning | None]:
    if isinstance(result, Refusal):
        return failure_of(result), Reasoning.model_validate(result.trace) if result.trace else None
    if isinstance(result, Trace):
        return _recorded(result.image, size)[0], Reasoning.model_validate(result)
    if not isinstance(result, Image.Image):
        raise TypeError(f"the model returned a {type(result).__name__}, not a PIL image")
    return conform(result, size), None
