"""NeuroSIM as the harness and `cimnli edit` use it."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from cimnli.datasets.executor import Facts, ProgramError, execute
from cimnli.datasets.programs import Chain, Edit
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, NOUN_ATTRIBUTE, RELATIONS
from cimnli.jobs.files import sha256
from cimnli.learning.backbones import to_image, to_tensor
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.device import choose_device
from cimnli.learning.framing import framed_image, unframed_boxes, unframed_image
from cimnli.learning.weights import load_weights
from cimnli.models import Refusal, SeenObject, Trace
from cimnli.neurosim.networks import NAME, WEIGHTS_FILE, Networks
from cimnli.neurosim.visual import FEATURE_DIM, CropFeatures, SceneGraph


class NeuroSIM:
    """An editor, a retriever and an explainer."""

    def __init__(self, weights: str | Path | None = None, device: str | None = None) -> None:
        path = Path(__file__).parent / WEIGHTS_FILE if weights is None else Path(weights)
        path = path / WEIGHTS_FILE if path.is_dir() else path
        self.device, self.networks = choose_device(device), Networks()
        self.card = load_weights(path, self.networks, NAME) | {"weights_sha256": sha256(path)}
        self.networks.requires_grad_(False).eval().to(self.device)
        self.features = CropFeatures(self.device)
        self._last: tuple[Tensor, tuple[Tensor, SceneGraph]] | None = None

    def __call__(self, image: Image.Image, text: str) -> Image.Image:
        return self.explain(image, text).image

    def explain(self, image: Image.Image, text: str) -> Trace:
        edit = self.networks.parser.parse(text)
        boxes, graph = self._perceive(image)
        facts = self.networks.concepts.facts(graph)
        steps = _follow(edit, facts)
        drawn = self.networks.renderer(self.networks.manipulate(graph, edit, steps[-1][0]))
        scaled = unframed_boxes(boxes.cpu().numpy(), image.size)
        objects = [
            SeenObject(tuple(box), dict(thing))
            for box, thing in zip(scaled.round(1).tolist(), facts.attributes, strict=True)
        ]
        return Trace(unframed_image(to_image(drawn), image.size), edit.program(), objects, steps)

    def embed_query(self, image: Image.Image, text: str) -> NDArray[np.float32]:
        edit, graph = self.networks.parser.parse(text), self._perceive(image)[1]
        selected = _follow(edit, self.networks.concepts.facts(graph))[-1][0]
        return self.networks.manipulate(graph, edit, selected).nodes.cpu().numpy()

    def embed_image(self, image: Image.Image) -> NDArray[np.float32]:
        return self._perceive(image)[1].nodes.cpu().numpy().copy()

    def _perceive(self, image: Image.Image) -> tuple[Tensor, SceneGraph]:
        pixels = to_tensor([framed_image(image.convert("RGB"))], IMAGE_SIZE, self.device)
        if self._last is None or not torch.equal(self._last[0], pixels):  # a source comes three times in a row
            boxes = self.networks.detector.detect(pixels)[0].boxes
            features = (
                self.features(self.features.crops(pixels[0], boxes)) if len(boxes) else boxes.new_zeros(0, FEATURE_DIM)
            )
            self._last = pixels, (boxes, self.networks.visual(features, boxes))
        return self._last[1]


def _follow(edit: Edit, facts: Facts) -> list[list[int]]:
    """The objects that each node leaves. Refuses at the first description that doesn't select one."""
    chain = edit.chain
    try:
        return [output if isinstance(output, list) else [output] for output in execute(edit.program(), facts)]
    except ProgramError:
        for hops in range(len(chain.descriptions)):
            part = Chain(chain.descriptions[: hops + 1], chain.relations[:hops])
            count = execute(part.program("count", unique=False), facts)[-1]
            if count != 1:
                raise Refusal(
                    f'NeuroSIM sees {count or "no"} objects that fit "{_spelled(part)}". Describe exactly one.'
                ) from None
        raise


def _spelled(chain: Chain) -> str:
    nouns = [
        " ".join(["the", *d, *([] if d and ATTRIBUTE_OF[d[-1]] == NOUN_ATTRIBUTE else ["object"])])
        for d in chain.descriptions
    ]
    links = ["", *(f" {RELATIONS[relation].words[0]} " for relation in chain.relations)]
    return "".join(noun + link for noun, link in zip(nouns[::-1], links[::-1], strict=True))
