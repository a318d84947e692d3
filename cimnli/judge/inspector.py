"""The inspector: it finds each object in an image, with its attributes and its place on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy.special import softmax

from cimnli.datasets.camera import Camera, Floats
from cimnli.datasets.domain import Domain
from cimnli.datasets.scenes import Size, Vector
from cimnli.judge.views import CLEVR_VIEW, View
from cimnli.learning.backbones import to_tensor
from cimnli.learning.detector import MAX_OBJECTS, Detector
from cimnli.learning.framing import framed_image, unframed_boxes
from cimnli.learning.weights import load_weights, stored_domain

NAME = "inspector"
WIDTHS = (24, 48, 72, 112)
FOOT_UNIT = 16  # pixels, in the network's output
_READING_VERSION = 2  # of the cached readings: raise it whenever the framing or the counting of votes changes


def inspector_network(domain: Domain) -> Detector:
    """Its extras: a logit for each concept, then the way from the box's centre to the point beneath the object."""
    return Detector(WIDTHS, extras=len(domain.concepts) + 2)


@dataclass(frozen=True)
class Sighting:
    attributes: dict[str, str]  # the likeliest value of each
    chances: dict[str, float]  # of each concept, among its attribute's values
    ground: Floats  # x and y in the world
    box: Floats  # left, top, right, bottom


class Inspector:
    def __init__(
        self, domain: Domain, weights: Path | None = None, device: torch.device | None = None, view: View = CLEVR_VIEW
    ) -> None:
        weights = weights or view.shipped(NAME, domain)
        domain.require(stored_domain(weights, NAME + view.suffix).name, "The inspector")
        self.frame = view.frame
        self.domain = domain
        self.device = device or torch.device("cpu")
        self.network = inspector_network(domain)
        self.card = load_weights(weights, self.network, NAME + view.suffix)
        self.network.freeze(self.device)
        self._outputs = 4 + len(domain.concepts) + 2  # for each object, with its box

    @property
    def name(self) -> str:
        return f"{NAME}{_READING_VERSION}-{self.card['weights_sha256'][:16]}"

    def __call__(self, images: Sequence[Image.Image]) -> NDArray[np.float32]:
        """What the network finds in each, as one row of fixed length, so that it can be cached."""
        rows = np.full((len(images), MAX_OBJECTS, self._outputs), np.nan, np.float32)
        pixels = to_tensor([framed_image(image, self.frame) for image in images], self.frame, self.device)
        for row, found in zip(rows, self.network.detect(pixels), strict=True):
            row[: len(found.boxes)] = torch.cat([found.boxes, found.extras], 1).cpu().numpy()
        return rows.reshape(len(images), -1)

    def read(self, images: Sequence[Image.Image], cameras: Sequence[Vector]) -> list[list[Sighting]]:
        """`cameras` are those of the images' scenes."""
        found = zip(self(images), cameras, images, strict=True)
        return [self.sightings(row, camera, image.size) for row, camera, image in found]

    def sightings(self, row: NDArray[np.floating], camera: Vector, size: Size) -> list[Sighting]:
        """From its row for an image of this size."""
        outputs = np.asarray(row, float).reshape(-1, self._outputs)
        boxes, extras = np.split(outputs[~np.isnan(outputs[:, 0])], [4], axis=1)
        beliefs = np.concatenate([softmax(extras[:, span], axis=1) for span in self.domain.spans.values()], 1)
        feet = (boxes[:, :2] + boxes[:, 2:]) / 2 + FOOT_UNIT * extras[:, -2:]
        grounds = Camera(camera, self.frame).ground_points(*feet.T)
        sightings = []
        for belief, ground, box in zip(beliefs.tolist(), grounds, unframed_boxes(boxes, size, self.frame), strict=True):
            chances = dict(zip(self.domain.concepts, belief, strict=True))
            likeliest = {name: max(a.values, key=chances.__getitem__) for name, a in self.domain.attributes.items()}
            sightings.append(Sighting(self.domain.proper(likeliest), chances, ground, box))
        return sightings
