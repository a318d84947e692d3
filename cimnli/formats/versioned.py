"""JSON files that carry a `format_version`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cimnli.errors import CimnliError, first_problem

M = TypeVar("M", bound=BaseModel)


def read_versioned(path: Path, kind: type[M], newest: int, migrate: Callable[[Any], Any] | None = None) -> M:
    """`migrate` brings an older version's content up to the newest."""
    try:
        record = json.loads(path.read_bytes())
        version = record.get("format_version") if isinstance(record, dict) else None
        if isinstance(version, int) and version > newest:
            raise CimnliError(f"{path} has format version {version}, newer than this cimnli reads. Upgrade cimnli.")
        return kind.model_validate(migrate(record) if migrate and version else record)
    except (ValueError, LookupError, TypeError) as error:
        problem = first_problem(error) if isinstance(error, ValidationError) else error
        raise CimnliError(f"{path} is damaged or not cimnli's ({problem}). Choose another folder.") from None
