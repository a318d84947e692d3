"""One training run of a supervised baseline: its triplets, its stages and its card."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Protocol

import torch
from torch import nn

from cimnli.baselines.triplets import Triplets
from cimnli.datasets.scenes import Size
from cimnli.errors import CimnliError
from cimnli.learning.device import choose_device
from cimnli.learning.loop import Stage
from cimnli.learning.request import TrainingRequest, published_config
from cimnli.learning.weights import save_weights
from cimnli.learning.workspace import plan_stages, workspace


class Config(Protocol):
    @property
    def size(self) -> Size: ...  # to which images are stretched

    def budgets(self, triplets: int) -> Mapping[str, tuple[int, float]]: ...  # steps, and a share of --minutes

    def model_dump(self, *, mode: Any) -> dict[str, Any]: ...


@dataclass
class TrainingRun:
    out: Path
    triplets: Triplets
    stages: dict[str, Stage]
    recipe: dict[str, Any]
    as_published: bool
    spent: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def device(self) -> torch.device:
        return self.triplets.device

    def card(self) -> dict[str, Any]:
        cut_short = any(self.spent[name]["steps"] < stage.steps for name, stage in self.stages.items())
        machine = {"device": self.device.type, "threads": torch.get_num_threads()}
        return self.recipe | machine | {"stages": self.spent, "reduced": cut_short or not self.as_published}

    def finish(self, networks: nn.Module, **findings: Any) -> Path:
        path = self.out / f"{self.recipe['model']}.safetensors"
        save_weights(path, networks, self.card() | findings)
        return path


@contextmanager
def begin(
    name: str, request: TrainingRequest, config: Config, configs: Path, base: Any = None
) -> Iterator[TrainingRun]:
    """`base` identifies the weights that it starts from, for a model that can start from any."""
    if request.weights and base is None:
        raise CimnliError(f"{name} trains from scratch. Leave --weights out; the same --out continues a run.")
    split, recipe = request.training_split(name)
    device = choose_device(request.device)
    split.require_targets(recipe["train_size"])
    recipe |= {"config": config.model_dump(mode="json")} | ({} if base is None else {"started_from": base})
    stages = plan_stages(request.out, config.budgets(recipe["train_size"]), request.minutes, request.seed)
    with workspace(request.out, recipe), TemporaryFile(dir=request.out) as scratch:
        triplets = Triplets(split, recipe["train_size"], config.size, device, scratch)
        torch.manual_seed(request.seed)
        yield TrainingRun(request.out, triplets, stages, recipe, recipe["config"] == published_config(configs))
