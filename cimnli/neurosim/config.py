"""NeuroSIM's sizes, schedules and ablations. `configs/` holds the values."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, StrictBool, StrictInt, field_validator

from cimnli.errors import unknown_name
from cimnli.jobs.settings import Table
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.hyperparameters import Count, Rate, Share, Width

CONFIGS = Path(__file__).parent / "configs"
# The rows of the paper's Table 20: a stage, and the losses that it goes without.
ABLATIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "none": {},
    "no-add-edge-gan": {"add": ("edge GAN",)},
    "no-add-object-gan": {"add": ("object GAN",)},
    "no-add-self-supervision": {"add": ("object", "edges")},
    "no-change-object-gan": {"change": ("object GAN",)},
    "no-change-cycle": {"change": ("cycle",)},
    "no-change-consistency": {"change": ("consistency",)},
}


class Steps(Table):
    detector: Count
    concepts: Count
    parser: Count
    change: Count
    add: Count
    renderer: Count
    e2e: Count
    ground: Count
    objects: Count
    floor: Count
    hard_relations: Count
    hard_parser: Count


class ChangeConfig(Table):
    batch: Width
    rate: Rate
    least_squares_start: StrictBool


class RendererConfig(Table):
    width: Width
    hidden: Width
    layers: Annotated[StrictInt, Field(ge=1, le=16)]
    refinement: Annotated[tuple[Width, ...], Field(min_length=1, max_length=6)]
    discriminator: tuple[Width, Width, Width]
    batch: Width
    rate: Rate
    window: tuple[
        Annotated[StrictInt, Field(ge=64, le=IMAGE_SIZE[0], multiple_of=2)],
        Annotated[StrictInt, Field(ge=64, le=IMAGE_SIZE[1], multiple_of=2)],
    ]
    gan_from: Share


class Config(Table):
    ablation: str
    steps: Steps
    change: ChangeConfig
    renderer: RendererConfig

    @field_validator("ablation", mode="before")
    @classmethod
    def _known_ablation(cls, given: object) -> str:
        if str(given).lower() not in ABLATIONS:
            raise unknown_name("ablation", str(given), ABLATIONS)
        return str(given).lower()

    def without(self, stage: str) -> tuple[str, ...]:
        return ABLATIONS[self.ablation].get(stage, ())
