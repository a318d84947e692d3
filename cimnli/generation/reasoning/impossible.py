"""`impossible`: the described object isn't there, though a near miss is."""

import colorsys

from cimnli.datasets.domain import NEAREST
from cimnli.datasets.programs import Description
from cimnli.generation.reasoning.author import Author, Phrase, require, sentences

_LIKE_HUES = 55 / 360  # nearer than this, a colour could pass for another, as brown metal for yellow


def write_impossible(author: Author) -> Phrase:
    subject = author.turn("impossible form", [_no_such_object, _no_such_anchor, _wrong_side, _too_few])(author)
    edit = author.edit(subject, author.any_of([None, "color"]))  # any colour that the near miss lacks
    return Phrase(edit.call, sentences(edit.text))


def _no_such_object(author: Author) -> Phrase:
    description, near_misses = _absent(author)
    return Phrase(author.described(description).into("unique"), f"the {author.phraser.noun(description)}", near_misses)


def _no_such_anchor(author: Author) -> Phrase:
    anchor = _no_such_object(author)
    description, members = author.group(2)
    call = author.described(description).into(NEAREST, anchor.call).into("unique")
    return Phrase(call, f"the {author.phraser.noun(description)} nearest to {anchor.text}", tuple(members))


def _wrong_side(author: Author) -> Phrase:
    description, members = author.group(2)
    anchor = author.name(author.any_object(members))
    relation = author.any_of(author.domain.relations)
    related = author.described(description).into("related", anchor.call, relation)
    require(not author.step(related).output)
    where = author.any_of(author.domain.relations[relation].words)
    text = f"the {author.phraser.noun(description)} that is {where} {anchor.text}"
    return Phrase(related.into("unique"), text, tuple(members))


def _too_few(author: Author) -> Phrase:
    description, members = author.group(2)
    require(len(members) <= 3)
    relation = author.any_of(["left", "right"])
    # Or it could be read as "the third object from the left, which is gray".
    require(not set(author.facts.ranked(relation, len(members) + 1, author.facts.present)) & set(members))
    ranked = author.by_rank(relation, len(members) + 1, description)
    return Phrase(ranked.call, ranked.text, tuple(members))


def _absent(author: Author) -> tuple[Description, tuple[int, ...]]:
    """One object's colour with another's shape, and those two objects."""
    pair = tuple(author.rng.sample(author.facts.present, 2))
    color, shape = author.facts.attributes[pair[0]]["color"], author.facts.attributes[pair[1]]["shape"]
    others = [author.facts.attributes[index]["color"] for index in author.facts.matching((shape,))]
    require(not any(_alike(author, color, other) for other in others))
    return (color, shape), pair


def _alike(author: Author, first: str, second: str) -> bool:
    a, b = (colorsys.rgb_to_hsv(*author.domain.value(color).look["rgb"]) for color in (first, second))
    both_have_hues = a[1] > 0 and b[1] > 0
    return first == second or (both_have_hues and min(abs(a[0] - b[0]), 1 - abs(a[0] - b[0])) < _LIKE_HUES)
