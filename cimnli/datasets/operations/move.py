"""Move, as in "Move the ball to the right of the cube", or "between the two cylinders"."""

from collections.abc import Mapping, Sequence

from cimnli.datasets.domain import Domain
from cimnli.datasets.facts import Facts, ProgramError
from cimnli.datasets.outcome import ANYWHERE, BETWEEN, PARTS, Constraint, Outcome, Placed


def moved(subjects: Sequence[int], relation: str, anchors: Sequence[int], facts: Facts) -> Outcome:
    """With a direction and no anchor, each goes that way from where it stands."""
    if set(subjects) & set(anchors):
        raise ProgramError("an object can't be placed by reference to itself")
    return Outcome(
        placed=tuple(placed(facts.attributes[index], relation, anchors or [index], index) for index in subjects)
    )


def placed(attributes: Mapping[str, str], relation: str, anchors: Sequence[int], origin: int | None = None) -> Placed:
    """`relation` may also be ANYWHERE or a part of the picture, which need no anchor."""
    if relation == ANYWHERE or relation in PARTS:
        return Placed(attributes, (), origin, None if relation == ANYWHERE else relation)
    return Placed(attributes, constraints_on(relation, anchors), origin)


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
