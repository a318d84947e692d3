"""What must be true of each object after an instruction. The generator, `check`, the judge and NeuroSIM read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Constraint(NamedTuple):
    relation: str
    anchor: int  # as it stands in the source


@dataclass(frozen=True)
class Placed:
    """An object that may stand on any free ground that meets the constraints."""

    attributes: Mapping[str, str]
    constraints: tuple[Constraint, ...]
    origin: int | None = None  # the source's object that moves there, or None for a new one


@dataclass(frozen=True)
class Outcome:
    """Objects are indices into the source's. One that is not named is kept as it is."""

    gone: tuple[int, ...] = ()
    changed: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # the new values, by attribute
    placed: tuple[Placed, ...] = ()

    @property
    def vacated(self) -> tuple[int, ...]:
        """The objects that no longer stand in their place."""
        return (*self.gone, *(placed.origin for placed in self.placed if placed.origin is not None))
