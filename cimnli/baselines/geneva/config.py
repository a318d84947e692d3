"""GeNeVA's sizes and schedules. `configs/` holds the values."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, StrictBool, StrictInt, field_validator

from cimnli.baselines.bert import BertConfig
from cimnli.jobs.settings import Table
from cimnli.learning.hyperparameters import Count, Rate, Weight, Width, bounded_steps

NAME = "geneva"
CONFIGS = Path(__file__).parent / "configs"
STRIDE = 32  # pixels to a cell of the generator's first map

Side = Annotated[StrictInt, Field(ge=STRIDE, le=1024, multiple_of=STRIDE)]


class Widths(Table):
    sentence: Width  # in each direction
    condition: Width  # of h
    sample: Width
    noise: Width
    image: tuple[Width, Width, Width]
    generator: tuple[Width, Width, Width, Width, Width]
    discriminator: tuple[Width, Width, Width, Width, Width, Width]


class Rates(Table):
    generator: Rate
    discriminator: Rate
    sentence: Rate
    turn: Rate
    encoders: Rate


class Config(Table):
    size: tuple[Side, Side]
    steps: Count
    epochs: Count | None = None
    batch: Width
    pixel: Weight
    penalty_share: Rate
    momenta: tuple[Annotated[float, Field(ge=0, lt=1)], Annotated[float, Field(ge=0, lt=1)]]
    decay: StrictBool
    classes: tuple[str, ...]  # the attributes whose values make up a class
    bert: BertConfig
    widths: Widths
    rates: Rates

    @field_validator("classes")
    @classmethod
    def _any_case(cls, attributes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.lower() for name in attributes))

    def budgets(self, triplets: int) -> dict[str, tuple[int, float]]:
        return {"gan": (bounded_steps(self.steps, self.epochs, triplets, self.batch), 1)}
