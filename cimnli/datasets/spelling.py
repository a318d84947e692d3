"""Calls and outcomes in words, for messages. The generator's own English is in `wording.py`."""

from cimnli.datasets.calls import Call
from cimnli.datasets.domain import Domain
from cimnli.datasets.facts import Facts
from cimnli.datasets.outcome import AT, Outcome

_PASSING = ("unique", "some", "exactly", "after")


def spelled_selection(domain: Domain, call: Call) -> str:
    """As in "the cube left of the red object"."""
    values: list[str] = []
    while call.function.startswith("filter_"):
        values = [*call.values, *values]
        call = call.inputs[0]
    has_noun = bool(values) and domain.attribute_of[values[-1]] == domain.noun_attribute
    noun = " ".join(["the", *values, *["object"] * (not has_noun)])
    if call.function in ("scene", "after"):
        return noun
    inputs = [spelled_selection(domain, each) for each in call.inputs]
    if call.function in _PASSING or call.function == "intersect":
        return inputs[-1]
    relation = domain.all_relations.get(next(iter(call.values), call.function))
    link = relation.words[0] if relation and call.function != "rank" else " ".join([call.function, *call.values])
    if call.function == "relate" or call.function.startswith("same_"):
        return f"{noun} {link} {inputs[0]}"
    return f"{inputs[0]} {link} {inputs[1]}" if len(inputs) > 1 else f"{inputs[0]} ({link})"


def spelled_outcome(domain: Domain, outcome: Outcome, facts: Facts) -> str:
    def name(index: int) -> str:
        return f"the {' '.join(facts.attributes[index].values())} (#{index})"

    parts = [f"remove {name(index)}" for index in outcome.gone]
    parts += [f"make {name(index)} {' '.join(values.values())}" for index, values in outcome.changed.items()]
    for placed in outcome.placed:
        what = (
            f"add a {' '.join(placed.attributes.values())}" if placed.origin is None else f"move {name(placed.origin)}"
        )
        if placed.origin is not None and placed.attributes != facts.attributes[placed.origin]:
            what += f" as a {' '.join(placed.attributes.values())}"
        places = []
        for constraint in placed.constraints:
            relation = domain.relations.get(constraint.relation)
            anchors = " and ".join(map(name, constraint.anchors))
            other = "to the place of" if constraint.relation == AT else constraint.relation
            places.append(f"{relation.words[0] if relation else other} {anchors}")
        parts.append(" ".join([what, *places, *[f"in the {placed.part}"] * bool(placed.part)]))
    return ", and ".join(parts) or "change nothing"
