"""Calls a model, and takes whatever it returns as the image that it is."""

import asyncio
import inspect
import threading
import time
import zlib
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from cimnli.datasets.storage.images import as_image, png
from cimnli.datasets.storage.split import Split
from cimnli.eval.examples import Example
from cimnli.eval.predictions import Answer, Call, Outcome, Reasoning
from cimnli.eval.seeding import seed_everything
from cimnli.judge.faults import Fault, FaultKind
from cimnli.models import BatchEditor, Blocked, Explainer, FatalError, Refusal, Reply, Trace

if TYPE_CHECKING:  # it brings pandas, which `cimnli edit` need not wait for
    from cimnli.eval.runs import RunRecord

_STARTING = threading.Lock()


@dataclass(frozen=True)
class Prompt:
    """All that a model is given."""

    file: bytes  # the image
    text: str
    seed: int

    @property
    def image(self) -> Image.Image:
        return Image.open(BytesIO(self.file)).copy()

    @classmethod
    def of(cls, split: Split, run: "RunRecord", example: Example) -> "Prompt":
        scene = example.instruction.target if run.model.entry.sees_target else example.instruction.source
        return cls(split.image_bytes(scene), example.text, zlib.crc32(f"{run.seed}/{example.key}".encode()))


def ask(model: Any, prompts: Sequence[Prompt]) -> list[Answer]:
    """An answer for each prompt. If a batch of several fails as a whole, only for those that it had finished."""
    answers: list[Answer] = []
    started = time.perf_counter()
    try:
        images, texts, seeds = [p.image for p in prompts], [p.text for p in prompts], [p.seed for p in prompts]
        for result, prompt in zip(results_of(model, images, texts, seeds), prompts, strict=False):
            answers.append(_answer(result, prompt, time.perf_counter() - started))
    except FatalError:
        raise
    except Exception as error:
        if len(prompts) == 1:
            return [_answer(error, prompts[0], time.perf_counter() - started)]
    return answers


def results_of(model: Any, images: list[Image.Image], texts: list[str], seeds: list[int]) -> Iterator[Any]:
    """What the model gives for each example, as it comes."""
    if not isinstance(model, BatchEditor):
        for image, text, seed in zip(images, texts, seeds, strict=True):
            seed_everything(seed)
            yield awaited((model.explain if isinstance(model, Explainer) else model)(image, text))
        return
    seed_everything(seeds[0])
    results = awaited(model.edit_batch(images, texts, seeds))
    if isinstance(results, Sized) and len(results) != len(images):  # which belongs to which is then unknown
        raise ValueError(f"edit_batch returned {len(results)} results for {len(images)} examples")
    for result, _ in zip(results, images, strict=True):
        yield awaited(result)


def awaited(result: Any) -> Any:
    if not inspect.iscoroutine(result):
        return result
    with _STARTING:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(result, loop).result()


def fault_of(error: Exception) -> Fault:
    if isinstance(error, Refusal):
        return Fault(FaultKind.BLOCKED if isinstance(error, Blocked) else FaultKind.REFUSED, detail=str(error))
    return Fault(FaultKind.RAISED, detail=f"{type(error).__name__}: {error}")


def _answer(result: Any, prompt: Prompt, seconds: float) -> Answer:
    if isinstance(result, Reply):
        return replace(_answer(result.output, prompt, seconds), call=Call(seconds=seconds, usage=result.usage))
    trace = result.trace if isinstance(result, Refusal) else result if isinstance(result, Trace) else None
    try:
        if isinstance(result, Exception):
            outcome: Outcome = fault_of(result)
        else:
            outcome = _file(trace.image if trace else result, prompt)
    except Exception as error:
        return Answer(fault_of(error), None, Call(seconds=seconds))
    return Answer(outcome, Reasoning.model_validate(trace) if trace else None, Call(seconds=seconds))


def _file(result: Any, prompt: Prompt) -> bytes:
    """A file is kept as it came. Anything else becomes a PNG of its own size."""
    image = as_image(result, under=prompt.image)
    if isinstance(result, bytes):
        return result
    return Path(result).read_bytes() if isinstance(result, str | Path) else png(image)


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for all calls, since a client's connections belong to a loop. In a thread, since a notebook runs its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
