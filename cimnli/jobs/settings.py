"""Settings that people write by hand: a built-in TOML file by its name, or their own."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cimnli.errors import CimnliError, first_problem, unknown_name

MAX_BYTES = 100_000


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise unknown_name("key", key, cls.model_fields)
        return table


T = TypeVar("T", bound=Table)


def validated(kind: type[T], table: dict[str, Any], origin: str) -> T:
    """`origin` begins any message."""
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        raise CimnliError(f"{origin}{first_problem(error)}.") from None
    except CimnliError as error:
        raise CimnliError(f"{origin}{error}") from None


def read_settings(noun: str, given: str | Path, built_in: Path) -> dict[str, Any]:
    """With its keys in lower case. `noun` is what messages call the file, and `built_in` a folder."""
    named = {path.stem: path for path in built_in.glob("*.toml")}
    path = named.get(str(given).lower(), Path(given))
    if not path.is_file():
        if path.suffix:
            raise CimnliError(f"There is no {noun} file {given}. Check the path.")
        raise unknown_name(noun, str(given), named)
    if path.stat().st_size > MAX_BYTES:
        raise CimnliError(f"{path} is over {MAX_BYTES:,} bytes, too large for a {noun}. Check the path.")
    try:
        return lower_keys(tomllib.loads(path.read_text("utf-8-sig")))
    except ValueError as error:
        raise CimnliError(f"{path} is not a {noun} in TOML and UTF-8 ({error}). Mend it and run again.") from None


def lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): lower_keys(value) if isinstance(value, dict) else value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError(f"two of {', '.join(table)} differ only in letter case")
    return lowered
