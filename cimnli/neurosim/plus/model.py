"""NeuroSIM-plus as the harness and `cimnli edit` use it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from cimnli.learning.backbones import to_tensor
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.device import choose_device
from cimnli.learning.framing import framed_boxes, framed_image
from cimnli.learning.weights import weights_file
from cimnli.models import Refusal, Trace
from cimnli.neurosim.following import follow, seen_objects, understand
from cimnli.neurosim.plus.instances import Instances
from cimnli.neurosim.plus.light import floor_cells
from cimnli.neurosim.plus.networks import NAME, load_networks
from cimnli.neurosim.plus.repainting import repaint

_WAVES = (3.0, 1.0)  # in an embedding, to a step on the ground


class _Plan(NamedTuple):
    trace: Trace
    instances: Instances
    light: Tensor
    old: list[int]  # those of `instances` that go, move or change,
    new: Instances  # and what takes their place


class NeuroSIMPlus:
    """An editor, a retriever and an explainer."""

    def __init__(self, weights: str | Path | None = None, device: str | None = None) -> None:
        self.device = choose_device(device)
        self.networks, self.card = load_networks(weights_file(weights or Path(__file__).parent, NAME))
        self.networks.requires_grad_(False).to(self.device)

    def __call__(self, image: Image.Image, text: str) -> Image.Image:
        return self.explain(image, text).image

    def explain(self, image: Image.Image, text: str) -> Trace:
        image = image.convert("RGB")
        trace, instances, light, old, new = self._plan(image, text)
        drawn = repaint(self.networks, image, instances, light, old, new)
        edited = seen_objects(new.boxes, self.networks.facts(new), image.size) if len(new.boxes) else [None]
        return replace(trace, image=drawn, edited=edited[0])

    def embed_query(self, image: Image.Image, text: str) -> NDArray[np.float32]:
        _, instances, _, old, new = self._plan(image, text)
        kept = instances.take([index for index in range(len(instances.boxes)) if index not in old])
        return self._nodes(kept.beside(new))

    def embed_image(self, image: Image.Image) -> NDArray[np.float32]:
        return self._nodes(self.perceive(image)[1])

    def perceive(self, image: Image.Image) -> tuple[Tensor, Instances, Tensor]:
        """The boxes of the objects' visible parts, the objects, and the light."""
        frame = to_tensor([framed_image(image.convert("RGB"))], IMAGE_SIZE, self.device)
        seen = self.networks.detector.detect(frame)[0].boxes
        return seen, self.networks.reader.read(frame[0], seen), self.networks.light(*floor_cells(frame[0], seen))

    def _plan(self, image: Image.Image, text: str) -> _Plan:
        hard = self.networks.hard
        edit = understand(self.networks.parser, image, text, knows_hard=hard is not None)
        if hard:
            edit = replace(edit, chain=replace(edit.chain, relations=hard.meant(edit.chain.relations)))
        seen, instances, light = self.perceive(image)
        facts = self.networks.facts(instances)
        trace = follow(self.networks.domain, edit, image, seen, facts)
        outcome = edit.outcome(trace.selected, facts)
        view = seen.new_tensor(framed_boxes((0, 0, *image.size), image.size)[0])
        new = self.networks.manipulate(instances, outcome, view)
        if new is None:
            relation, anchor, _ = outcome.placed[0].constraints[0]
            reference = " ".join(facts.attributes[anchor].values())
            where = f"{self.networks.domain.relations[relation].words[0]} the {reference}"
            raise Refusal(f"NeuroSIM finds no free ground {where}. Choose another place, or a smaller object.", trace)
        return _Plan(trace, instances, light, [*outcome.vacated, *outcome.changed], new)

    def _nodes(self, instances: Instances) -> NDArray[np.float32]:
        """Concepts, and the place as waves: the cosine of two nodes falls with each difference and with distance."""
        places = self.networks.places(instances)
        phases = torch.cat([places * waves for waves in _WAVES], 1)
        return torch.cat([instances.concepts, phases.sin(), phases.cos()], 1).cpu().numpy()
