"""The kinds of value in a training config, with their limits, and how long a stage is."""

import math
from typing import Annotated

from pydantic import Field, StrictInt

Count = Annotated[StrictInt, Field(ge=1, le=100_000_000)]
Width = Annotated[StrictInt, Field(ge=2, le=2048)]
Rate = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1e6)]  # of a loss


def bounded_steps(steps: int, epochs: int | None, examples: int, batch: int) -> int:
    """The fewer, so that a published schedule of epochs shrinks with --train-size."""
    return steps if epochs is None else min(steps, math.ceil(epochs * examples / batch))
