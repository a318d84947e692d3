"""`borrow`: "Give the cube the color of the ball nearest to the cylinder"."""

from cimnli.datasets.domain import NEAREST
from cimnli.generation.reasoning.author import Author, Phrase, require, sentences


def write_borrow(author: Author) -> Phrase:
    """Not a size or a material: with two values, the new one would follow from the old."""
    attribute = author.turn("borrowed attribute", ["color", "color", "color", "shape"])
    subject = author.name(author.any_object())
    donor = author.by_distance(NEAREST, but=subject.objects)
    value, own, anchors = (
        author.facts.attributes[index][attribute] for index in (*donor.objects, *subject.objects, *donor.anchors)
    )
    require(value not in (own, anchors) and all(value not in part.values for part in donor.call.parts()))
    call = subject.call.into(f"change_{attribute}", donor.call.into(f"query_{attribute}"))
    word = author.domain.attributes[attribute].words[0]
    text = author.any_of(
        [
            f"give {subject.text} the {word} of {donor.text}",
            f"make {subject.text} the same {word} as {donor.text}",
            f"change the {word} of {subject.text} to that of {donor.text}",
        ]
    )
    return Phrase(call, sentences(text), subject.objects)
