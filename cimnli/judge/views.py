"""The two ways in which a camera sees a scene. The judge has a pair of networks for each."""

from pathlib import Path
from typing import NamedTuple

from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.split import Split
from cimnli.learning.detector import IMAGE_SIZE

SHIPPED = Path(__file__).parent


class View(NamedTuple):
    suffix: str  # of its networks' names
    frame: Size  # at which they read, so that objects are about as many pixels wide in either view
    training_splits: tuple[str, ...]
    speck: int = 0  # cells: a mark on the floor that is no larger is a grain of noise

    def weights(self, network: str, folder: Path = SHIPPED) -> Path:
        return folder / f"{network}{self.suffix}.safetensors"


CLEVR_VIEW = View("", IMAGE_SIZE, ("train", "crowded"))
CLOSE_VIEW = View("-close", (256, 256), ("train",), speck=4)


def view_of(split: Split) -> View:
    return CLOSE_VIEW if split.entry.reasoning else CLEVR_VIEW
