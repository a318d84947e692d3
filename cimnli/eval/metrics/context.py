"""What a metric is given, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from cimnli.datasets.split import Split
from cimnli.eval.examples import Example
from cimnli.eval.predictions import Predictions
from cimnli.eval.runners import Runner


@dataclass
class Context:
    split: Split
    examples: list[Example]
    predictions: Predictions
    runner: Runner | None
    folder: Path  # of the run
    device: torch.device
    inception_weights: Path | None

    @cached_property
    def ids(self) -> list[str]:
        return [example.id for example in self.examples]

    @cached_property
    def sources(self) -> list[str]:
        return [example.instruction.source for example in self.examples]

    @cached_property
    def targets(self) -> list[str]:
        return [example.instruction.target for example in self.examples]

    @cached_property
    def failed(self) -> NDArray[np.bool_]:
        return np.array([self.predictions.failure(example_id) is not None for example_id in self.ids])

    def in_gallery(self, scene_ids: list[str]) -> NDArray[np.int64]:
        """The gallery is every source and target of the split, whatever the examples are."""
        index = {scene_id: i for i, scene_id in enumerate(self.split.scene_ids)}
        return np.array([index[scene_id] for scene_id in scene_ids])


@dataclass
class Scores:
    columns: dict[str, ArrayLike] = field(default_factory=dict)  # a value for each example
    overall: dict[str, float] = field(default_factory=dict)  # a value for the whole set
    notes: dict[str, str] = field(default_factory=dict)
