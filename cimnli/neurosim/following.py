"""Follows an instruction through the objects that a model sees. A refusal carries the reasoning up to it."""

from PIL import Image
from torch import Tensor

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.operations import Edit
from cimnli.datasets.programs import Chain
from cimnli.learning.framing import unframed_boxes
from cimnli.models import Refusal, SeenObject, Trace
from cimnli.neurosim.parser.network import InstructionParser


def understand(parser: InstructionParser, image: Image.Image, text: str, *, knows_hard: bool = False) -> Edit:
    try:
        edit = parser.parse(text)
        if edit.chain.hard and not knows_hard:
            raise Refusal(
                'This model was not trained for "nearest" or "the same ... as". The shipped neurosim-plus was.'
            )
        return edit
    except Refusal as refusal:
        raise Refusal(str(refusal), Trace(image, (), [], [])) from None


def follow(domain: Domain, edit: Edit, image: Image.Image, boxes: Tensor, facts: Facts) -> Trace:
    """The trace, with `image` still unedited. Refuses at the first description that doesn't select one object."""
    chain = edit.chain
    program = edit.program(domain)
    objects = seen_objects(boxes, facts, image.size)

    def trace(nodes: int) -> Trace:
        steps = [output if isinstance(output, list) else [output] for output in execute(program[:nodes], facts)]
        return Trace(image, program, objects, steps)

    for hops, end in enumerate(k for k, node in enumerate(program) if node.function == "unique"):
        if (count := len(trace(end).steps[-1])) != 1:
            part = _spelled(domain, Chain(chain.descriptions[: hops + 1], chain.relations[:hops]))
            raise Refusal(f'NeuroSIM sees {count or "no"} objects that fit "{part}". Describe exactly one.', trace(end))
    return trace(len(program))


def seen_objects(boxes: Tensor, facts: Facts, size: tuple[int, int]) -> list[SeenObject]:
    """From the frame's boxes [N, 4], for an image of `size`."""
    scaled = unframed_boxes(boxes.cpu().numpy(), size).round(1).tolist()
    return [SeenObject(tuple(box), dict(thing)) for box, thing in zip(scaled, facts.attributes, strict=True)]


def _spelled(domain: Domain, chain: Chain) -> str:
    nouns = [
        " ".join(["the", *d, *([] if d and domain.attribute_of[d[-1]] == domain.noun_attribute else ["object"])])
        for d in chain.descriptions
    ]
    links = ["", *(f" {domain.all_relations[relation].words[0]} " for relation in chain.relations)]
    return "".join(noun + link for noun, link in zip(nouns[::-1], links[::-1], strict=True))
