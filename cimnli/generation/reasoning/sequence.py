"""`sequence`: "Remove the red cube. Then paint the cube nearest to the ball blue", which was the red one before."""

from dataclasses import replace

from cimnli.datasets.calls import SCENE, Call
from cimnli.datasets.domain import NEAREST
from cimnli.datasets.executor import outcome_of
from cimnli.datasets.facts import FARTHEST, ProgramError
from cimnli.generation.reasoning.author import Author, Phrase, Unfit, require, sentences

_TRIES = 6  # for each later step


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
    for _ in range(_TRIES):
        try:
            subject = _reference(author, edited)
            require(subject.objects and subject.objects[0] not in edited)
            require(author.step(on_the_source(subject.call)).output != subject.objects[0])
            for anchor in subject.call.inputs[0].inputs[1:]:
                require(author.step(on_the_source(anchor)).output == subject.anchors[0])
            return subject
        except ProgramError:
            continue
    raise Unfit


def _reference(author: Author, edited: list[int]) -> Phrase:
    relation = author.any_of([NEAREST, NEAREST, FARTHEST, "left", "right"])
    if relation in (NEAREST, FARTHEST):
        return author.by_distance(relation, but=edited, fewest=2)
    description, members = author.group(2)
    return author.by_rank(relation, author.rng.randint(1, min(2, len(members) - 1)), description)
