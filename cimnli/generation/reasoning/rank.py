"""`rank`: "Remove the second cylinder from the left", or the ball farthest from the cube."""

from cimnli.datasets.facts import FARTHEST
from cimnli.generation.reasoning.author import ORDINALS, Author, Phrase, require, sentences


def write_rank(author: Author) -> Phrase:
    relations = author.turn("rank form", [("left",), ("right",), ("front", "behind"), ()])
    if relations:
        description, members = author.group(3)
        place = author.rng.randint(2, min(len(members) - 1, len(ORDINALS)))  # the first and the last need no counting
        subject = author.by_rank(author.any_of(relations), place, description)
        require(subject.objects)
    else:
        subject = author.by_distance(FARTHEST, fewest=2)  # few objects are ever the farthest
    edit = author.any_edit(subject, "rank")
    return Phrase(edit.call, sentences(edit.text), edit.objects)
