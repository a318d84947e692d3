"""A run's predictions on disk: a PNG of the dataset's size for each example, or the reason why there is none."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict

from cimnli.datasets.images import png, to_rgb
from cimnli.datasets.programs import Program
from cimnli.datasets.scenes import Size
from cimnli.jobs.files import write
from cimnli.models import SeenObject

_BLACK = 8  # of 255: what JPEG leaves of a black image stays below it


@dataclass(frozen=True)
class Failure:
    """Why an example has no image. It begins with our own words, so a spreadsheet never takes it for a formula."""

    reason: str
    final: bool = True  # False if another try may go better


Outcome = bytes | Failure


class Reasoning(BaseModel):
    """A `Trace` without its image."""

    model_config = ConfigDict(from_attributes=True)

    program: Program
    objects: list[SeenObject]
    steps: list[list[int]]
    edited: SeenObject | None = None


def conform(image: Image.Image, size: Size) -> Outcome:
    """The one resize rule: the whole image, stretched to the dataset's size with antialiased bicubic sampling."""
    image = to_rgb(image).resize(size, Image.Resampling.BICUBIC)
    return png(image) if np.asarray(image).max() >= _BLACK else Failure("black image")


class Predictions:
    def __init__(self, folder: Path, size: Size) -> None:
        self.folder, self.size = folder, size

    def settled(self, example_id: str) -> bool:
        return any((self.folder / f"{example_id}{suffix}").exists() for suffix in (".png", ".failed"))

    def store(self, example_id: str, outcome: Outcome, reasoning: Reasoning | None = None) -> None:
        if reasoning:  # first, so that a kill never leaves a prediction without it
            write(self._trace(example_id), reasoning.model_dump_json())
        (self.folder / f"{example_id}.error").unlink(missing_ok=True)
        if isinstance(outcome, Failure):
            reason = " ".join(outcome.reason.split())[:500].encode(errors="replace")
            write(self.folder / f"{example_id}{'.failed' if outcome.final else '.error'}", reason)
        else:
            write(self.folder / f"{example_id}.png", outcome)

    def failure(self, example_id: str) -> str | None:
        if (self.folder / f"{example_id}.png").exists():
            return None
        paths = (self.folder / f"{example_id}{suffix}" for suffix in (".failed", ".error"))
        return next((path.read_text("utf-8") for path in paths if path.exists()), "missing")

    def reasoning(self, example_id: str) -> Reasoning | None:
        path = self._trace(example_id)
        return Reasoning.model_validate_json(path.read_bytes()) if path.exists() else None

    def image(self, example_id: str) -> Image.Image:
        """Plain grey for a failure."""
        if self.failure(example_id):
            return Image.new("RGB", self.size, (128, 128, 128))
        with Image.open(self.folder / f"{example_id}.png") as image:
            return image.convert("RGB")

    def _trace(self, example_id: str) -> Path:
        return self.folder.with_name("traces") / f"{example_id}.json"
