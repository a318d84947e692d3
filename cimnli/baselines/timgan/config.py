"""TIM-GAN's sizes and schedules. `configs/` holds the values."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from cimnli.baselines.bert import BertConfig
from cimnli.jobs.settings import Table
from cimnli.learning.hyperparameters import Count, Rate, Share, Weight, Width, bounded_steps

NAME = "timgan"
CONFIGS = Path(__file__).parent / "configs"
STRIDE = 4  # pixels to a cell of the feature map

Norm = Literal["instance", "none"]
Side = Annotated[StrictInt, Field(ge=32, le=1024, multiple_of=STRIDE)]


class Widths(Table):
    encoder: tuple[Width, Width, Width]
    where: Width
    text: Width
    discriminator: tuple[Width, Width, Width, Width]


class Schedule(Table):
    steps: Count
    epochs: Count | None = None
    batch: Width
    rate: Rate

    def length(self, triplets: int) -> int:
        return bounded_steps(self.steps, self.epochs, triplets, self.batch)


class Config(Table):
    size: tuple[Side, Side]
    window: tuple[Side, Side]
    zoom: Annotated[float, Field(ge=1, le=2)]
    norm: Norm
    upsampling_kernel: Literal[3, 5]
    tune_bert: StrictBool
    attention_rate: Rate
    text_dropout: Annotated[float, Field(ge=0, lt=1)]
    mask_entropy: StrictBool
    gan: Weight
    gan_from: Share
    momentum: Annotated[float, Field(ge=0, lt=1)]
    decay: StrictBool
    bert: BertConfig
    widths: Widths
    autoencoder: Schedule
    operator: Schedule

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if any(part > whole for part, whole in zip(self.window, self.size, strict=True)):
            raise ValueError("the window must fit within the size")
        if self.norm == "instance" and self.window != self.size:
            raise ValueError("instance norm needs the whole frame, so the window must equal the size")
        return self

    def budgets(self, triplets: int) -> dict[str, tuple[int, float]]:
        return {
            "autoencoder": (self.autoencoder.length(triplets), 0.17),
            "operator": (self.operator.length(triplets), 0.83),
        }
