"""Follows an instruction of the weakly supervised parser through the objects that a model sees."""

from PIL import Image
from torch import Tensor

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts
from cimnli.datasets.operations import Edit
from cimnli.learning.framing import unframed_boxes
from cimnli.models import Refusal, SeenObject, Trace
from cimnli.neurosim.parser.network import InstructionParser
from cimnli.neurosim.reading import Readings, follow_readings


def understand(parser: InstructionParser, text: str, *, knows_hard: bool = False) -> Edit:
    edit = parser.parse(text)
    if edit.chain.hard and not knows_hard:
        raise Refusal('This model was not trained for "nearest" or "the same ... as". The shipped neurosim-plus was.')
    return edit


def follow(domain: Domain, edit: Edit, image: Image.Image, boxes: Tensor, facts: Facts) -> Trace:
    """The trace, with `image` still unedited. Refuses at the first description that doesn't select one object."""
    seen = Trace(image, (), seen_objects(boxes, facts, image.size), [])
    return follow_readings(domain, Readings([edit.program(domain)]), facts, seen)[0]


def seen_objects(boxes: Tensor, facts: Facts, size: tuple[int, int]) -> list[SeenObject]:
    """From the frame's boxes [N, 4], for an image of `size`."""
    scaled = unframed_boxes(boxes.cpu().numpy(), size).round(1).tolist()
    return [SeenObject(tuple(box), dict(thing)) for box, thing in zip(scaled, facts.attributes, strict=True)]
