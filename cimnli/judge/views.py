"""The two ways in which a camera sees a scene. The judge has a pair of networks for each, in each domain."""

from pathlib import Path
from typing import NamedTuple

from cimnli.datasets.domain import CLEVR, Domain, load_domain
from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.split import Split
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.weights import shipped_weights, weights_file

SHIPPED = Path(__file__).parent


class View(NamedTuple):
    suffix: str  # of its networks' names
    frame: Size  # at which they read, so that objects are about as many pixels wide in either view
    training_splits: tuple[str, ...]
    speck: int = 0  # cells: a mark on the floor that is no larger is a grain of noise

    def shipped(self, network: str, domain: Domain) -> Path:
        return shipped_weights(SHIPPED, network + self.suffix, domain)

    def weights(self, network: str, domain: Domain, folder: Path = SHIPPED) -> Path:
        return weights_file(folder, domain.tagged(network + self.suffix))


CLEVR_VIEW = View("", IMAGE_SIZE, ("train", "crowded"))
CLOSE_VIEW = View("-close", (256, 256), ("train",), speck=4)


def first_weights(network: str) -> Path:
    """CLEVR's own, from which the networks of other views and domains start."""
    return CLEVR_VIEW.weights(network, load_domain(CLEVR))


def view_of(split: Split) -> View:
    return CLOSE_VIEW if split.entry.reasoning else CLEVR_VIEW
