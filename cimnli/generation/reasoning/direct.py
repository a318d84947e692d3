"""The direct wording of any outcome: each object is named outright, and each new value is stated."""

from collections import defaultdict

from cimnli.datasets.operations.move import destination
from cimnli.datasets.operations.swap import PLACES
from cimnli.datasets.outcome import Outcome
from cimnli.generation.reasoning.author import Author, sentences
from cimnli.generation.reasoning.moves import swap_command


def direct_text(author: Author, outcome: Outcome) -> str:
    """No name fits another object before or after its edit, so the sentences may be followed in any order."""

    def named(*indices: int) -> str:
        names = []
        for index in indices:
            rivals = [
                {**author.facts.attributes[k], **new}.values() for k, new in outcome.changed.items() if k != index
            ]
            names.append(author.name(index, rivals=rivals).text)
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

    clauses = [author.command(named(*outcome.gone), None)] if outcome.gone else []
    by_value = defaultdict(list)
    for index, values in outcome.changed.items():
        for value in values.values():
            by_value[value].append(index)
    for value, indices in by_value.items():
        together = len(indices) > 1 and author.domain.attribute_of[value] != author.domain.noun_attribute
        clauses += [
            author.command(named(*group), value) for group in ([indices] if together else zip(indices, strict=True))
        ]
    for placed in outcome.placed:
        [constraint] = placed.constraints
        if placed.origin is None:
            clauses.append(author.addition(placed.attributes, constraint.relation, named(constraint.anchor)))
        elif placed.replaces is None:
            where = destination(constraint.relation, author.domain)
            clauses.append(f"move {named(placed.origin)} {where} {named(*constraint.anchors)}")
        elif placed.origin < placed.replaces:
            clauses.append(swap_command(author, PLACES, named(placed.origin), named(placed.replaces)))
    return sentences(*clauses)
