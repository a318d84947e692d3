"""What a metric is, what it is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from PIL.Image import Image

from cimnli.datasets.records import Instruction
from cimnli.datasets.scenes import Scene
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval.examples import Example
from cimnli.eval.frames import Frames
from cimnli.eval.runners import Runner
from cimnli.judge.faults import Fault


@dataclass
class Context:
    split: Split
    examples: list[Example]
    runner: Runner | None
    folder: Path  # of the run
    device: torch.device
    inception_weights: Path | None
    aligned: Frames | None  # None if no images were made

    @property
    def frames(self) -> Frames:
        if self.aligned is None:
            raise CimnliError("not an editor: it makes no images")
        return self.aligned

    @cached_property
    def keys(self) -> list[str]:
        return [example.key for example in self.examples]

    @cached_property
    def sources(self) -> list[str]:
        return [example.instruction.source for example in self.examples]

    @cached_property
    def targets(self) -> list[str]:
        return [example.instruction.target for example in self.examples]

    @cached_property
    def failed(self) -> NDArray[np.bool_]:
        return np.array([key in self.frames.failures for key in self.keys])

    def attempts(self) -> Iterator["Attempt"]:
        return (Attempt(self, example) for example in self.examples)

    def in_gallery(self, scene_ids: list[str]) -> NDArray[np.int64]:
        """The gallery is every source and target of the split, whatever the examples are."""
        index = {scene_id: i for i, scene_id in enumerate(self.split.scene_ids)}
        return np.array([index[scene_id] for scene_id in scene_ids])


class Attempt:
    """A model's attempt at one example. Its images have the dataset's size, and each is read when it is asked for."""

    def __init__(self, context: Context, example: Example) -> None:
        self._context = context
        self._key = example.key
        self.instruction: Instruction = example.instruction
        self.text = example.text
        self.scene: Scene = context.split.scenes[example.instruction.source]
        self.failure: Fault | None = context.frames.failures.get(example.key)

    @property
    def output(self) -> Image:
        """Aligned to the source. Plain grey after a failure."""
        return self._context.frames.image(self._key)

    @property
    def source(self) -> Image:
        return self._context.split.image(self.instruction.source)

    @property
    def target(self) -> Image:
        self._context.split.require_images(targets=True)
        return self._context.split.image(self.instruction.target)


@dataclass
class Scores:
    columns: dict[str, ArrayLike] = field(default_factory=dict)  # a value for each example
    overall: dict[str, float] = field(default_factory=dict)  # a value for the whole set
    notes: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # for run.json: what else the figures depend on
    references: dict[str, dict[str, float]] = field(default_factory=dict)  # by figure: what `copy` and `oracle` get


@dataclass(frozen=True)
class Metric:
    """One or more figures that share their work. A `cimnli.metrics` entry point gives one of these."""

    names: tuple[str, ...]
    version: int | str  # figures of different versions are never compared, so change it whenever they would change
    score: Callable[[Context], Scores]
    details: tuple[str, ...] = ()  # further columns, of text, that it may add to examples.csv
    of_images: bool = True  # False if it needs only a retriever's embeddings
