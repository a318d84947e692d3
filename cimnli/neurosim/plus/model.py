"""NeuroSIM-plus as the harness and `cimnli edit` use it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from cimnli.datasets.programs import Edit
from cimnli.datasets.vocabulary import RELATIONS
from cimnli.learning.backbones import to_tensor
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.device import choose_device
from cimnli.learning.framing import framed_boxes, framed_image
from cimnli.learning.weights import weights_file
from cimnli.models import Refusal, Trace
from cimnli.neurosim.following import follow, seen_objects, understand
from cimnli.neurosim.plus.light import floor_cells
from cimnli.neurosim.plus.networks import NAME, load_networks
from cimnli.neurosim.plus.repainting import repaint
from cimnli.neurosim.plus.things import Things

_WAVES = (3.0, 1.0)  # in an embedding, to a step on the ground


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
        edit, trace, things, light, new = self._plan(image, text)
        drawn = repaint(self.networks, image, things, light, None if edit.placement else trace.selected, new)
        edited = new and seen_objects(new.boxes, self.networks.facts(new), image.size)[0]
        return replace(trace, image=drawn, edited=edited)

    def embed_query(self, image: Image.Image, text: str) -> NDArray[np.float32]:
        edit, trace, things, _, new = self._plan(image, text)
        kept = things.take([i for i in range(len(things.boxes)) if edit.placement or i != trace.selected])
        return self._nodes(kept.beside(new) if new else kept)

    def embed_image(self, image: Image.Image) -> NDArray[np.float32]:
        return self._nodes(self.perceive(image)[1])

    def perceive(self, image: Image.Image) -> tuple[Tensor, Things, Tensor]:
        """The boxes of the objects' visible parts, the objects, and the light."""
        frame = to_tensor([framed_image(image.convert("RGB"))], IMAGE_SIZE, self.device)
        seen = self.networks.detector.detect(frame)[0].boxes
        return seen, self.networks.reader.read(frame[0], seen), self.networks.light(*floor_cells(frame[0], seen))

    def _plan(self, image: Image.Image, text: str) -> tuple[Edit, Trace, Things, Tensor, Things | None]:
        hard = self.networks.hard
        edit = understand(self.networks.parser, image, text, knows_hard=hard is not None)
        if hard:
            edit = replace(edit, chain=replace(edit.chain, relations=hard.meant(edit.chain.relations)))
        seen, things, light = self.perceive(image)
        trace = follow(edit, image, seen, self.networks.facts(things))
        view = seen.new_tensor(framed_boxes((0, 0, *image.size), image.size)[0])
        new = self.networks.manipulate(things, edit, trace.selected, view)
        if edit.placement and new is None:
            reference = " ".join(trace.objects[trace.selected].attributes.values())
            where = f"{RELATIONS[edit.placement].words[0]} the {reference}"
            raise Refusal(f"NeuroSIM finds no free ground {where}. Choose another place, or a smaller object.", trace)
        return edit, trace, things, light, new

    def _nodes(self, things: Things) -> NDArray[np.float32]:
        """Concepts, and the place as waves: the cosine of two nodes falls with each difference and with distance."""
        places = self.networks.places(things)
        phases = torch.cat([places * waves for waves in _WAVES], 1)
        return torch.cat([things.concepts, phases.sin(), phases.cos()], 1).cpu().numpy()
