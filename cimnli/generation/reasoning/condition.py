"""`condition`: "If there are more cubes than balls, remove the red thing; otherwise make it blue".

Whether it holds is settled first, and each form is worded alike either way, so the text tells nothing of the answer.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cimnli.datasets.calls import Call
from cimnli.datasets.operations import Add
from cimnli.generation.layout import sample_attributes
from cimnli.generation.reasoning.author import Author, Phrase, require, sentences

_NUMBERS = {2: "two", 3: "three"}


def write_condition(author: Author) -> Phrase:
    holds = author.turn("condition holds", [True, False])
    in_pairs = replace(author.streams, index=author.streams.index // 2)  # so each form is true half of the time too
    forms: list[Callable[[Author], Phrase]] = [
        partial(_compared, "greater_than", "more"),
        partial(_compared, "less_than", "fewer"),
    ]
    forms += [partial(_same, "material"), partial(_same, "size")]
    form = in_pairs.balanced("condition form", [*forms, _exactly, _exactly, _side, _side])[0]
    condition = form(author)
    require(author.step(condition.call).output == holds)

    subject = author.name(author.any_object())
    first = _branch(author, subject)
    # "It" is plain only where the condition names no object, and the first branch only one.
    again = not condition.objects and first.objects and author.rng.random() < 0.5
    second = _branch(author, replace(subject, text="it") if again else author.name(author.any_object(subject.objects)))
    require(second.objects or not again)
    require(author.step(first.call).done != author.step(second.call).done)
    text = f"if {condition.text}, {first.text}; otherwise {second.text}"
    return Phrase(condition.call.into("if", first.call, second.call), sentences(text))


def _branch(author: Author, subject: Phrase) -> Phrase:
    operation = author.any_of(["remove", "remove", "color", "color", "other", "add"])
    if operation != "add":
        attribute = {"remove": None, "color": "color"}.get(operation, author.any_of(author.domain.attributes))
        return author.edit(subject, attribute)
    attributes = sample_attributes(author.domain, author.rng, author.source.floor.choices)
    relation = author.any_of(author.domain.relations)
    call = subject.call.into(Add.name, relation, *attributes.values())
    return Phrase(call, author.addition(attributes, relation, subject.text))


def _compared(function: str, word: str, author: Author) -> Phrase:
    values = author.domain.attributes[author.any_of(["shape", "shape", "material", "size"])].values
    first, second = ((value,) for value in author.rng.sample(list(values), 2))
    counts = [len(author.facts.matching(description)) for description in (first, second)]
    require(min(counts) > 0 and counts[0] != counts[1])
    call = author.described(first).into("count").into(function, author.described(second).into("count"))
    return Phrase(call, f"there are {word} {author.plural(first)} than {author.plural(second)}")


def _exactly(author: Author) -> Phrase:
    """The number is the same for the whole scene, so that neither is likelier to be the right one."""
    number = author.streams.random("condition number").choice(list(_NUMBERS))
    description = (author.any_of(author.domain.attributes[author.domain.noun_attribute].values),)
    require(len(author.facts.matching(description)) in _NUMBERS)
    call = author.described(description).into("count").into("equal_integer", Call("number", values=(str(number),)))
    return Phrase(call, f"there are exactly {_NUMBERS[number]} {author.plural(description)}")


def _side(author: Author) -> Phrase:
    first, second = _two_objects(author)
    relation = author.any_of(author.domain.relations)
    call = first.call.inputs[0].into("related", second.call, relation).into("exist")
    where = author.any_of(author.domain.relations[relation].words)
    return Phrase(call, f"{first.text} is {where} {second.text}", (*first.objects, *second.objects))


def _same(attribute: str, author: Author) -> Phrase:
    first, second = _two_objects(author, silent_on=attribute)
    call = first.call.into(f"query_{attribute}").into(f"equal_{attribute}", second.call.into(f"query_{attribute}"))
    text = f"{first.text} has the same {author.domain.attributes[attribute].words[0]} as {second.text}"
    return Phrase(call, text, (*first.objects, *second.objects))


def _two_objects(author: Author, silent_on: str = "") -> list[Phrase]:
    return [author.name(index, silent_on) for index in author.rng.sample(author.facts.present, 2)]
