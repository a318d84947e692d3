"""`sequence`: "Remove the red cube. Then paint the cube nearest to the ball blue", which was the red one before."""

from dataclasses import replace

from cimnli.datasets.calls import SCENE, Call
from cimnli.datasets.domain import NEAREST
from cimnli.datasets.executor import outcome_of
from cimnli.datasets.facts import FARTHEST, Facts
from cimnli.generation.reasoning.author import Author, Phrase, require, sentences
from cimnli.generation.reasoning.clarity import Unclear


def write_sequence(author: Author) -> Phrase:
    """Each step edits another object, so that each shows in the result."""
    length = author.turn("sequence length", [2, 2, 3])
    step = author.edit(author.name(author.any_object()), author.any_of([None, None, "color", "shape", "material"]))
    texts = [step.text]
    edited = list(step.objects)
    for number in range(2, length + 1):
        author = author.after(step)
        subject = _found_anew(author, edited)
        # A step's new size would move the distances that the next one compares.
        step = (
            author.any_edit(subject, "sequence")
            if number == length
            else author.edit(subject, author.any_of([None, "color"]))
        )
        texts.append(f"{'then' if number == 2 else 'finally,'} {step.text}")
        edited += step.objects
    in_order, at_once = (
        outcome_of(c.program(), author.source, author.domain) for c in (step.call, all_at_once(step.call))
    )
    require(in_order != at_once)
    return Phrase(step.call, sentences(*texts), tuple(edited))


def on_the_source(call: Call) -> Call:
    """As if no step had come before."""
    return call.rewritten(lambda part: SCENE if part.function == "after" else None)


def all_at_once(edit: Call) -> Call:
    """A sequence, with every step's object found in the source."""
    subject, *rest = edit.inputs
    if not (earlier := [part for part in subject.parts() if part.function == "after"]):
        return edit
    scene = all_at_once(earlier[-1].inputs[0]).into("after")
    return replace(edit, inputs=(scene.into("intersect", on_the_source(subject)), *rest))


def _found_anew(author: Author, edited: list[int]) -> Phrase:
    """A reference that is plain both now and in the source, and that finds two different objects there."""
    options = []
    for description in author.groups(2):
        before, now = (facts.matching(description) for facts in (author.source, author.facts))
        if before == now:
            continue
        questions = [(relation, anchor) for relation in (NEAREST, FARTHEST) for anchor in author.facts.present]
        questions += [(relation, place) for relation in ("left", "right") for place in (1, 2) if place < len(now)]
        for relation, given in questions:
            old, new = _answer(author.source, relation, given, before), _answer(author.facts, relation, given, now)
            by_distance = relation in (NEAREST, FARTHEST)
            if (
                len(old) == len(new) == 1
                and old != new
                and new[0] not in edited
                and not (by_distance and given in edited)
            ):
                options.append((relation, given, description, new[0]))
    relation, given, description, found = author.any_of(options)
    if relation not in (NEAREST, FARTHEST):
        return author.by_rank(relation, given, description)
    anchor = author.name(given, rivals=[author.source.attributes[index].values() for index in edited])
    return author.distant(relation, description, found, anchor)


def _answer(facts: Facts, relation: str, given: int, members: list[int]) -> list[int]:
    """`given` is an anchor or a place. Empty where the answer is unclear, or needs no comparing."""
    try:
        if relation in (NEAREST, FARTHEST):
            return facts.reached(relation, given, members) if len(set(members) - {given}) > 1 else []
        return facts.ranked(relation, given, members)
    except Unclear:
        return []
