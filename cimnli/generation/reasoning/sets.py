"""`set`: "Remove all the metal things left of the red ball", or all but one."""

from collections import defaultdict
from contextlib import suppress

from cimnli.datasets.domain import NEAREST
from cimnli.generation.reasoning.author import Author, Phrase, require, sentences
from cimnli.generation.reasoning.clarity import Unclear

_MOST = 4  # objects in a set
_KEPT = 3  # at least so many stay as they are


def write_set(author: Author) -> Phrase:
    form = author.turn("set form", [_in_a_direction, _in_a_direction, _all_but_one, _alike])
    subject = form(author)
    require(2 <= len(subject.objects) <= min(_MOST, len(author.facts.present) - _KEPT))
    edit = author.edit(subject, author.turn("set edit", [None, "color"]))
    return Phrase(edit.call, sentences(edit.text), edit.objects)


def _in_a_direction(author: Author) -> Phrase:
    """The set is drawn before its anchor, from two or more, so that the plural doesn't tell where the line runs."""
    description, members = author.group(4)
    relation = author.any_of(author.domain.relations)
    anchors_of = defaultdict(list)
    for index in author.facts.present:
        with suppress(Unclear):
            reached = tuple(author.facts.reached(relation, index, members))
            if 2 <= len(reached) < len(set(members) - {index}):
                anchors_of[reached].append(index)
    require(len(anchors_of) >= 2)
    found = author.any_of(anchors_of)
    anchor = author.name(author.any_of(anchors_of[found]))
    call = author.described(description).into("related", anchor.call, relation)
    where = author.any_of(author.domain.relations[relation].words)
    subject = author.any_of(
        [f"all the {author.plural(description)} that are", f"every {author.phraser.noun(description)} that is"]
    )
    return Phrase(call, f"{subject} {where} {anchor.text}", tuple(found))


def _all_but_one(author: Author) -> Phrase:
    description, members = author.group(3)
    group = author.described(description)
    which = author.any_of(["largest", "smallest", NEAREST])
    if which == NEAREST:
        _, anchor = author.anchored(NEAREST, members, 3)
        require(anchor.objects[0] not in members)
        exception = group.into(NEAREST, anchor.call)
        text = f"the one nearest to {anchor.text}"
    else:
        exception = group.into(which)
        text = f"the {which} one"
    call = group.into("except", exception.into("unique"))
    subject = author.any_of([f"every {author.phraser.noun(description)}", f"all the {author.plural(description)}"])
    return Phrase(call, f"{subject} except {text}", tuple(author.step(call).output))


def _alike(author: Author) -> Phrase:
    attribute = author.any_of(author.domain.attributes)
    anchor = author.name(author.any_object(), silent_on=attribute)
    call = anchor.call.into(f"same_{attribute}")
    word = author.domain.attributes[attribute].words[0]
    text = f"all the other {author.plural(())} that have the same {word} as {anchor.text}"
    return Phrase(call, text, tuple(author.step(call).output))
