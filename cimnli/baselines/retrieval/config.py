"""The retrieval models' sizes and schedules, which all four share. `configs/` holds the values."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictInt

from cimnli.jobs.settings import Table
from cimnli.learning.hyperparameters import Count, Rate, Share, Width

CONFIGS = Path(__file__).parent / "configs"

Side = Annotated[StrictInt, Field(ge=32, le=1024)]


class Config(Table):
    size: tuple[Side, Side]
    stages: Annotated[StrictInt, Field(ge=1, le=4)]
    tune_backbone: StrictBool
    width: Width
    dropout: Annotated[float, Field(ge=0, lt=1)]
    loss: Literal["triplet", "softmax"]
    optimizer: Literal["sgd", "adamw"]
    rate: Rate
    weight_decay: Share
    decay: StrictBool
    steps: Count
    batch: Annotated[StrictInt, Field(ge=4, le=2048, multiple_of=2)]

    def budgets(self, triplets: int) -> dict[str, tuple[int, float]]:
        return {"retrieval": (self.steps, 1)}
