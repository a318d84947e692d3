"""A training run's folder. It continues only the run that it was started with."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cimnli.errors import CimnliError
from cimnli.formats.migrations import migrate_card
from cimnli.jobs.files import claim, read_object, write
from cimnli.learning.loop import Stage

_RECORD = "training.json"


@contextmanager
def workspace(out: Path, recipe: Mapping[str, Any]) -> Iterator[None]:
    """`recipe` is everything that decides the weights."""
    with claim(out, _RECORD):
        wanted = json.loads(json.dumps(recipe))
        found = read_recipe(out) if (out / _RECORD).exists() else wanted
        for name in wanted | found:
            if found.get(name) != wanted.get(name):
                raise CimnliError(
                    f"{out} holds a training run with other {name}. Repeat its options, or choose another --out."
                )
        write(out / _RECORD, json.dumps(wanted, indent=2) + "\n")
        yield


def read_recipe(out: Path) -> dict[str, Any]:
    return migrate_card(read_object(out / _RECORD))


def plan_stages(
    out: Path, budgets: Mapping[str, tuple[int, float]], minutes: float | None, seed: int
) -> dict[str, Stage]:
    """From each stage's steps, and its share of `minutes` if the time is bounded."""
    if minutes is not None and not minutes > 0:
        raise CimnliError("--minutes must be more than 0.")
    return {
        name: Stage(name, out / "checkpoints", steps, math.inf if minutes is None else 60 * minutes * share, seed)
        for name, (steps, share) in budgets.items()
    }
