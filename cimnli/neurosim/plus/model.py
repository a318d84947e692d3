"""NeuroSIM-plus as the harness and `cimnli edit` use it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from cimnli.learning.device import choose_device
from cimnli.learning.weights import weights_file
from cimnli.neurosim.following import understand
from cimnli.neurosim.plus.editor import ProgramEditor
from cimnli.neurosim.plus.instances import Instances
from cimnli.neurosim.plus.networks import NAME, SHIPPED, load_networks
from cimnli.neurosim.plus.sight import Sight
from cimnli.neurosim.reading import Readings

_WAVES = (3.0, 1.0)  # in an embedding, to a step on the ground


class NeuroSIMPlus(ProgramEditor):
    """An editor, a retriever and an explainer, with the weakly supervised parser."""

    def __init__(self, weights: str | Path | None = None, device: str | None = None) -> None:
        self.networks, self.card = load_networks(weights_file(weights or SHIPPED, NAME))
        self.networks.requires_grad_(False).to(choose_device(device))
        self.parser = self._parse

    def look_at(self, image: Image.Image) -> Sight:
        return Sight(self.networks, image.convert("RGB"))

    def embed_query(self, image: Image.Image, text: str) -> NDArray[np.float32]:
        sight, _, outcome, new = self.plan(image, text)
        kept = sight.instances.take([index for index in sight.facts.present if index not in outcome.touched])
        return self._nodes(kept.beside(new))

    def embed_image(self, image: Image.Image) -> NDArray[np.float32]:
        return self._nodes(self.look_at(image).instances)

    def _parse(self, text: str) -> Readings:
        hard = self.networks.hard
        edit = understand(self.networks.parser, text, knows_hard=hard is not None)
        if hard:
            edit = replace(edit, chain=replace(edit.chain, relations=hard.meant(edit.chain.relations)))
        return Readings([edit.program(self.networks.domain)])

    def _nodes(self, instances: Instances) -> NDArray[np.float32]:
        """Concepts, and the place as waves: the cosine of two nodes falls with each difference and with distance."""
        places = self.networks.places(instances)
        phases = torch.cat([places * waves for waves in _WAVES], 1)
        return torch.cat([instances.concepts, phases.sin(), phases.cos()], 1).cpu().numpy()
