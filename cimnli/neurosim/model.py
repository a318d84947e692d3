"""NeuroSIM as the harness and `cimnli edit` use it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from cimnli.datasets.domain import CLEVR, load_domain
from cimnli.datasets.outcome import Outcome
from cimnli.learning.backbones import to_image, to_tensor
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.device import choose_device
from cimnli.learning.framing import framed_image, unframed_image
from cimnli.learning.weights import shipped_weights, weights_file
from cimnli.models import Trace
from cimnli.neurosim.following import follow, seen_objects, understand
from cimnli.neurosim.networks import E2E_NAME, NAME, SHIPPED, load_networks
from cimnli.neurosim.reading import parsing
from cimnli.neurosim.visual import CropFeatures, SceneGraph


class NeuroSIM:
    """An editor, a retriever and an explainer."""

    name = NAME

    def __init__(self, weights: str | Path | None = None, device: str | None = None, domain: str = CLEVR) -> None:
        """`domain` chooses among the shipped weights. The harness gives the dataset's."""
        self.device = choose_device(device)
        path = weights_file(weights, self.name) if weights else shipped_weights(SHIPPED, self.name, load_domain(domain))
        self.networks, self.card = load_networks(path, self.name)
        self.networks.requires_grad_(False).to(self.device)
        self.features = CropFeatures(self.device)
        self._last: tuple[Tensor, tuple[Tensor, SceneGraph]] | None = None

    def __call__(self, image: Image.Image, text: str) -> Image.Image:
        return self.explain(image, text).image

    def explain(self, image: Image.Image, text: str) -> Trace:
        outcome, trace, graph = self._plan(image, text)
        drawn, boxes = self.networks.renderer(graph)
        trace = replace(trace, image=unframed_image(to_image(drawn), image.size))
        if not (outcome.changed or outcome.placed):
            return trace
        planned = seen_objects(boxes, self.networks.concepts.facts(graph), image.size)
        return replace(trace, edited=planned[-1 if outcome.placed else trace.selected])

    def embed_query(self, image: Image.Image, text: str) -> NDArray[np.float32]:
        return self._plan(image, text)[2].nodes.cpu().numpy()

    def embed_image(self, image: Image.Image) -> NDArray[np.float32]:
        return self.perceive(image)[1].nodes.cpu().numpy().copy()

    def perceive(self, image: Image.Image) -> tuple[Tensor, SceneGraph]:
        pixels = to_tensor([framed_image(image.convert("RGB"))], IMAGE_SIZE, self.device)
        if self._last is None or not torch.equal(self._last[0], pixels):  # a source comes three times in a row
            self._last = pixels, self.networks.perceive(pixels[0], self.features)
        return self._last[1]

    def _plan(self, image: Image.Image, text: str) -> tuple[Outcome, Trace, SceneGraph]:
        with parsing(image):
            edit = understand(self.networks.parser, text)
        boxes, graph = self.perceive(image)
        facts = self.networks.concepts.facts(graph)
        trace = follow(self.networks.domain, edit, image, boxes, facts)
        outcome = edit.outcome(trace.selected, facts)
        return outcome, trace, self.networks.manipulate(graph, outcome)


class NeuroSIME2E(NeuroSIM):
    """The same networks, fine-tuned with target images."""

    name = E2E_NAME
