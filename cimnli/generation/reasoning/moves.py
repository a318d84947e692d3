"""`move` and `swap`: "Move the small ball between the two cylinders", or "Swap the places of ..."."""

import math

from cimnli.datasets.domain import NEAREST
from cimnli.datasets.operations.move import constraints_on, destination
from cimnli.datasets.operations.swap import PLACES
from cimnli.datasets.outcome import BETWEEN
from cimnli.generation.reasoning.author import Author, Phrase, require, sentences

_FAR_OUTSIDE = 0.7  # of where it should go, so that leaving it is plainly wrong
_LONGEST_LINE = 6  # between two anchors


def write_move(author: Author) -> Phrase:
    """Pushing an object far enough one way needs no anchor, so most objects must be worked out first."""
    between, named = author.turn("move form", [(b, n) for b in (True, False) for n in (True, False, False, False)])
    subject = author.name(author.any_object()) if named else author.by_distance(NEAREST)
    relation = BETWEEN if between else author.any_of(author.domain.relations)
    anchors = _pair(author, subject) if between else author.name(author.any_object(subject.objects))

    [constraint] = constraints_on(relation, anchors.objects)
    places = author.facts.places
    require(constraint.slack(places[subject.objects[0]], places, author.source.floor.directions) < -_FAR_OUTSIDE)
    require(math.dist(places[constraint.anchors[0]], places[constraint.anchors[-1]]) < _LONGEST_LINE)
    if not between:
        require(not author.facts.reached(relation, constraint.anchor, subject.objects))

    where = f"{destination(relation, author.domain)} {anchors.text}"
    # Without "find", the destination could be read as part of the object's description.
    text = f"move {subject.text} {where}" if named else f"find {subject.text}, and move it {where}"
    return Phrase(subject.call.into("move", anchors.call, relation), sentences(text), subject.objects)


def write_swap(author: Author) -> Phrase:
    what = author.turn("swapped", [PLACES, "color"])
    first = author.name(author.any_object())
    second = author.by_distance(NEAREST, but=first.objects)
    a, b = (author.facts.attributes[phrase.objects[0]] for phrase in (first, second))
    # Otherwise swapping places and swapping colours would look the same.
    require(a["color"] != b["color"] and (a["shape"], a["size"]) != (b["shape"], b["size"]))
    call = first.call.into("union", second.call).into(f"swap_{what}")
    return Phrase(call, sentences(swap_command(author, what, first.text, second.text)), first.objects + second.objects)


def swap_command(author: Author, what: str, first: str, second: str) -> str:
    noun = author.any_of([PLACES, "positions"]) if what == PLACES else f"{author.domain.attributes[what].words[0]}s"
    return f"{author.any_of(['swap', 'swap', 'exchange'])} the {noun} of {first} and {second}"


def _pair(author: Author, subject: Phrase) -> Phrase:
    if author.rng.random() < 0.5:
        description, members = author.group(2, but=subject.objects)
        require(len(members) == 2)
        return Phrase(author.described(description), f"the two {author.plural(description)}", tuple(members))
    first = author.name(author.any_object(subject.objects))
    second = author.name(author.any_object((*subject.objects, *first.objects)))
    return Phrase(
        first.call.into("union", second.call), f"{first.text} and {second.text}", first.objects + second.objects
    )
