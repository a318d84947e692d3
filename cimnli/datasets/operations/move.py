"""Move, as in "Move the ball to the right of the cube", or "between the two cylinders"."""

from collections.abc import Sequence

from cimnli.datasets.domain import Domain
from cimnli.datasets.facts import Facts, ProgramError
from cimnli.datasets.outcome import BETWEEN, Constraint, Outcome, Placed


def moved(subjects: Sequence[int], relation: str, anchors: Sequence[int], facts: Facts) -> Outcome:
    if set(subjects) & set(anchors):
        raise ProgramError("an object can't be placed by reference to itself")
    constraints = constraints_on(relation, anchors)
    return Outcome(placed=tuple(Placed(facts.attributes[index], constraints, index) for index in subjects))


def constraints_on(relation: str, anchors: Sequence[int]) -> tuple[Constraint, ...]:
    if relation != BETWEEN:
        return tuple(Constraint(relation, anchor) for anchor in anchors)
    if len(anchors) != 2:
        raise ProgramError(f'"between" needs two objects, not {len(anchors)}')
    return (Constraint(BETWEEN, *anchors),)


def destination(relation: str, domain: Domain) -> str:
    """In English: the spelling that says where to, if the relation has one."""
    words = (BETWEEN,) if relation == BETWEEN else domain.relations[relation].words
    return next((spelling for spelling in words if spelling.startswith("to ")), words[0])
