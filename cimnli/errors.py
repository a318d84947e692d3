"""The one error that the commands show without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pydantic import ValidationError


class CimnliError(Exception):
    """Something that the user can mend. The message is one line: the cause, then the mend."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> CimnliError:
    """The error for a mistyped name, with the nearest known ones."""
    names = sorted(known)
    near = get_close_matches(name.lower(), names)
    hint = f"did you mean {' or '.join(near)}? " if near else ""
    return CimnliError(f"Unknown {kind} {name!r}: {hint}choose from {', '.join(names)}.")


def chosen_names(kind: str, given: str | Sequence[str], known: Sequence[str]) -> list[str]:
    """One or more of `known`, in its order, from a list or from text with commas."""
    names = [name.strip().lower() for name in (given.split(",") if isinstance(given, str) else given) if name.strip()]
    for name in names or [""]:
        if name not in known:
            raise unknown_name(kind, name, known)
    return [name for name in known if name in names]


def first_problem(error: ValidationError) -> str:
    """The first of pydantic's findings, as `field: what is wrong`."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f"it lacks {place}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
