"""Swap, as in "Swap the places of the cube and the ball", or their colours."""

from collections.abc import Sequence

from cimnli.datasets.facts import Facts, ProgramError
from cimnli.datasets.outcome import AT, Constraint, Outcome, Placed

PLACES = "places"  # in place of an attribute


def swapped(pair: Sequence[int], what: str, facts: Facts) -> Outcome:
    if len(pair) != 2:
        raise ProgramError(f"a swap needs two objects, not {len(pair)}")
    partners = {pair[0]: pair[1], pair[1]: pair[0]}
    if what == PLACES:
        placed = (Placed(facts.attributes[index], (Constraint(AT, other),), index) for index, other in partners.items())
        return Outcome(placed=tuple(placed))
    return Outcome(changed={index: {what: facts.value(other, what)} for index, other in partners.items()})
