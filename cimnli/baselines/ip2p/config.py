"""The recipe for fine-tuning InstructPix2Pix. `configs/` holds the values."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, StrictInt

from cimnli.jobs.settings import Table
from cimnli.learning.hyperparameters import Count, Rate

NAME = "ip2p"
CONFIGS = Path(__file__).parent / "configs"

Side = Annotated[StrictInt, Field(ge=16, le=1024, multiple_of=8)]
Few = Annotated[StrictInt, Field(ge=1, le=1024)]


class Config(Table):
    size: tuple[Side, Side]
    steps: Count
    batch: Few
    accumulation: Few
    rate: Rate
    dropout: Annotated[float, Field(ge=0, le=1 / 3)]

    def budgets(self, triplets: int) -> dict[str, tuple[int, float]]:
        return {"unet": (self.steps, 1)}
