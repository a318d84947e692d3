"""One set of networks looking at one image: the objects that it sees, and how an outcome would be drawn."""

from dataclasses import replace
from functools import cached_property

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from cimnli.datasets.facts import Facts
from cimnli.datasets.outcome import Outcome
from cimnli.learning.backbones import to_tensor
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.framing import framed_boxes, framed_image
from cimnli.models import SeenObject
from cimnli.neurosim.following import seen_objects
from cimnli.neurosim.plus.instances import Instances
from cimnli.neurosim.plus.light import floor_cells
from cimnli.neurosim.plus.networks import Networks
from cimnli.neurosim.plus.repainting import repaint
from cimnli.neurosim.plus.widening import margin_of, widened

_IN_DOUBT = 0.25  # a chance


class Sight:
    """`close` says that the networks are those of the close view."""

    def __init__(self, networks: Networks, image: Image.Image, *, close: bool = False) -> None:
        self.networks = networks
        self.image = image
        self._close = close
        self._margin = margin_of(image.width) if close else 0
        self._size = (image.width + 2 * self._margin, image.height)
        self._device = networks.new_poses.device

    @cached_property
    def frame(self) -> Tensor:
        """[3, H, W]"""
        return to_tensor([framed_image(self._widened)], IMAGE_SIZE, self._device)[0]

    @cached_property
    def view(self) -> Tensor:
        """The box of the frame that the image covers."""
        own = (self._margin, 0, self._margin + self.image.width, self.image.height)
        return torch.from_numpy(framed_boxes(own, self._size)[0]).to(self._device)

    @cached_property
    def boxes(self) -> Tensor:
        """[N, 4]: of the objects' visible parts."""
        return self.networks.detector.detect(self.frame[None])[0].boxes

    @cached_property
    def instances(self) -> Instances:
        return self.networks.reader.read(self.frame, self.boxes)

    @cached_property
    def facts(self) -> Facts:
        spots = (self.instances.centres - self.view[:2]) / (self.view[2:] - self.view[:2])
        return replace(self.networks.facts(self.instances), spots=spots.tolist())

    def second_guess(self) -> "Sight | None":
        """With the runner-up for the noun of each object that the frame cuts, where that is nearly as likely."""
        cut = ((self.boxes[:, :2] < self.view[:2] + 1) | (self.boxes[:, 2:] > self.view[2:] - 1)).any(1)
        if not cut.any():
            return None
        domain = self.networks.domain
        nouns = domain.spans[domain.noun_attribute]
        chances, ranked = self.networks.reader.look_at(self.frame, self.boxes)[0][:, nouns].exp().topk(2)
        if not (doubtful := cut & (chances[:, 1] > _IN_DOUBT)).any():
            return None
        concepts = self.instances.concepts.clone()
        concepts[doubtful, nouns] = F.one_hot(ranked[doubtful, 1], nouns.stop - nouns.start).to(concepts)
        other = Sight(self.networks, self.image, close=self._close)
        other.instances = self.instances._replace(concepts=concepts)
        return other

    def objects(self, new: Instances | None = None) -> list[SeenObject]:
        """Those that it sees, or those that it means to draw, in the image's pixels."""
        boxes, facts = (self.boxes, self.facts) if new is None else (new.boxes, self.networks.facts(new))
        shift = (self._margin, 0, self._margin, 0)
        found = seen_objects(boxes, facts, self._size)
        return [
            replace(t, box=tuple(round(edge - by, 1) for edge, by in zip(t.box, shift, strict=True))) for t in found
        ]

    def drawn(self, outcome: Outcome, new: Instances) -> Image.Image:
        """`new` is what `Networks.manipulate` makes of the outcome."""
        if not (outcome.touched or outcome.placed):
            return self.image.copy()
        light = self.networks.light(*floor_cells(self.frame, self.boxes))
        result = repaint(self.networks, self._widened, self.instances, light, outcome.touched, new)
        return result.crop((self._margin, 0, self._margin + self.image.width, self.image.height))

    @cached_property
    def _widened(self) -> Image.Image:
        return widened(self.image) if self._close else self.image
