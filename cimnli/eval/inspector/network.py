"""The inspector's eye: each object in an image, with its attributes and its place on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import uniform_filter

from cimnli.datasets.camera import Camera, Floats
from cimnli.datasets.scenes import Vector
from cimnli.datasets.vocabulary import CONCEPTS, SPANS
from cimnli.eval.features import Features
from cimnli.learning.backbones import to_tensor
from cimnli.learning.detector import IMAGE_SIZE, MAX_OBJECTS, Detector
from cimnli.learning.framing import framed_image
from cimnli.learning.weights import load_weights

NAME = "inspector"
SHIPPED = Path(__file__).parent / f"{NAME}.safetensors"
FOOT_UNIT = 16  # pixels, in the network's output
_READING_VERSION = 1  # of the cached readings: raise it whenever the framing or the counting of votes changes
_OUTPUTS = 4 + len(CONCEPTS) + 2  # for each object, with its box


def inspector_network() -> Detector:
    """Its extras: a logit for each concept, then the way from the box's centre to the point beneath the object."""
    return Detector((24, 48, 72, 112), extras=_OUTPUTS - 4)


@dataclass(frozen=True)
class Sighting:
    chances: dict[str, float]  # of each concept, among its attribute's values
    ground: Floats  # x and y in the world
    box: Floats  # in IMAGE_SIZE's pixels

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(max(CONCEPTS[span], key=self.chances.__getitem__) for span in SPANS.values())

    @property
    def centre(self) -> Floats:
        """From 0 to 1."""
        return (self.box[:2] + self.box[2:]) / 2 / IMAGE_SIZE


@dataclass(frozen=True)
class Reading:
    pixels: NDArray[np.uint8]  # [H, W, 3] of IMAGE_SIZE
    sightings: list[Sighting]

    @cached_property
    def coarse(self) -> NDArray[np.float32]:
        return uniform_filter(self.pixels.astype(np.float32), (5, 5, 1))

    @cached_property
    def fine(self) -> NDArray[np.float32]:
        return np.abs(self.pixels - self.coarse)


class Inspector:
    def __init__(self, weights: Path = SHIPPED, device: torch.device | None = None) -> None:
        self.device, self.network = device or torch.device("cpu"), inspector_network()
        self.card = load_weights(weights, self.network, NAME)
        self.network.eval().to(self.device)

    @property
    def name(self) -> str:
        return f"{NAME}{_READING_VERSION}-{self.card['weights_sha256'][:16]}"

    def __call__(self, images: Sequence[Image.Image]) -> Features:
        """What the network finds in each, as one row of fixed length, so that it can be cached."""
        rows = np.full((len(images), MAX_OBJECTS, _OUTPUTS), np.nan, np.float32)
        for row, image in zip(rows, images, strict=True):
            [found] = self.network.detect(to_tensor([framed_image(image)], IMAGE_SIZE, self.device))
            row[: len(found.boxes)] = torch.cat([found.boxes, found.extras], 1).cpu().numpy()
        return rows.reshape(len(images), -1)

    def read(self, image: Image.Image, camera: Vector, found: Features | None = None) -> Reading:
        """`image` has its dataset's shape, and `camera` is its scene's. `found` is its row, if that is at hand."""
        framed, outputs = framed_image(image), (self([image]) if found is None else found).reshape(-1, _OUTPUTS)
        boxes, extras = torch.tensor(outputs[~np.isnan(outputs[:, 0])]).double().tensor_split([4], 1)
        chances = torch.cat([extras[:, span].softmax(1) for span in SPANS.values()], 1).tolist()
        feet = (boxes[:, :2] + boxes[:, 2:]) / 2 + FOOT_UNIT * extras[:, -2:]
        ground = Camera(camera, IMAGE_SIZE).ground_points(*feet.T.numpy())
        sightings = zip(chances, ground, boxes.numpy(), strict=True)
        return Reading(
            np.asarray(framed), [Sighting(dict(zip(CONCEPTS, c, strict=True)), g, b) for c, g, b in sightings]
        )
