"""What to generate: a preset, the options that override it, and the limits on both."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StrictBool, StrictInt, ValidationInfo, field_validator

from cimnli.datasets.domain import CLEVR
from cimnli.datasets.scenes import Size
from cimnli.errors import CimnliError, unknown_name
from cimnli.jobs.settings import Table, read_settings, validated

MAX_SCENES = 1_000_000  # in one split
MIN_OBJECTS, MAX_OBJECTS = 3, 16
MAX_CHOSEN_HOPS = 5
MIN_WIDTH, MAX_WIDTH = 64, 2048

_PRESETS = Path(__file__).parent / "presets"
_NAMED_RANGES = ("usual", "hard", "large", "crowded")  # of objects, which each domain states
# What these splits are unless a preset says otherwise.
_STANDARD_SPLITS: dict[str, dict[str, Any]] = {
    "train": {"question_scenes": 5000},
    "val": {"question_scenes": MAX_SCENES},
    "test": {},
    "large": {"objects": "large"},
    "hard": {"objects": "hard", "hard": True},
}


class SplitRequest(Table):
    scenes: Annotated[StrictInt, Field(ge=0, le=MAX_SCENES)] = 0
    # A range, or the name of one of the domain's. None for as many as suit its instructions.
    objects: tuple[int, int] | str | None = None
    question_scenes: Annotated[StrictInt, Field(ge=0)] = 0
    hard: StrictBool = False
    operations: list[str] = Field(default_factory=list)
    hops: list[Annotated[StrictInt, Field(ge=0, le=MAX_CHOSEN_HOPS)]] = Field(default_factory=list)
    relations: list[str] = Field(default_factory=list)
    held_out: list[str] = Field(default_factory=list)

    @field_validator("operations", "relations", "held_out", mode="before")
    @classmethod
    def _parse_names(cls, given: Any, field: ValidationInfo) -> Any:
        if given in ([], "") and field.field_name != "held_out":
            raise ValueError("it allows none. Name one or more, or leave it out")
        return [name for name in given.split(",") if name.strip()] if isinstance(given, str) else given

    @field_validator("hops", mode="before")
    @classmethod
    def _parse_hops(cls, given: Any) -> Any:
        if given == []:
            raise ValueError("it allows none. Give one or more, or leave it out")
        if not isinstance(given, str | int):
            return given
        spans = [_span(part, "2-3") for part in str(given).split(",")]
        return [hops for low, high in spans for hops in range(low, min(high, low + MAX_CHOSEN_HOPS + 1) + 1)]

    @field_validator("objects", mode="before")
    @classmethod
    def _parse_objects(cls, given: Any) -> Any:
        if given in _NAMED_RANGES or not isinstance(given, str | int):
            return given
        return _span(str(given), "3-8")

    @field_validator("objects")
    @classmethod
    def _possible_objects(cls, objects: tuple[int, int] | str) -> tuple[int, int] | str:
        if isinstance(objects, str):
            return objects
        if objects[0] > objects[1]:
            raise ValueError("the smaller number comes first, as in 3-8")
        if objects[0] < MIN_OBJECTS:
            raise ValueError(f"a scene needs at least {MIN_OBJECTS} objects for multi-hop instructions")
        if objects[1] > MAX_OBJECTS:
            raise ValueError(f"at most {MAX_OBJECTS} objects fit on the floor, apart and in clear-cut relations")
        return objects


class Request(Table):
    domain: str = CLEVR
    seed: StrictInt = 0
    size: Size = (320, 240)
    quality: str = "default"
    reasoning: StrictBool = False
    splits: dict[str, SplitRequest]

    @field_validator("size", mode="before")
    @classmethod
    def _parse_size(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        match = re.fullmatch(r"\s*(\d+)\s*[xX\N{MULTIPLICATION SIGN}]\s*(\d+)\s*", given)
        if not match:
            raise ValueError(f"{given!r} is not a width and a height such as 320x240")
        return match.groups()

    @field_validator("size")
    @classmethod
    def _possible_size(cls, size: Size) -> Size:
        width, height = size
        if width < MIN_WIDTH:
            raise ValueError(f"an image under {MIN_WIDTH} pixels wide is too small to show every object")
        if width > MAX_WIDTH:
            raise ValueError(f"an image may be at most {MAX_WIDTH} pixels wide")
        if not height <= width <= 1.5 * height + 1:
            raise ValueError("the shape must lie between 1:1 and 3:2, or the frame would miss objects or the floor")
        return size

    @field_validator("domain", "quality")
    @classmethod
    def _any_case(cls, name: str) -> str:
        return name.lower()

    @field_validator("splits", mode="before")
    @classmethod
    def _standard_defaults(cls, splits: Any) -> Any:
        if not isinstance(splits, dict):
            return splits
        for name in splits:
            if not re.fullmatch(r"[a-z][a-z0-9-]{0,31}", name):
                raise ValueError(f"{name!r} is not a name of letters, digits and hyphens")
        return {
            name: _STANDARD_SPLITS.get(name, {}) | table if isinstance(table, dict) else table
            for name, table in splits.items()
        }


def build_request(
    preset: str | Path,
    *,
    splits: str | Sequence[str] | None = None,
    scenes: int | None = None,
    objects: str | int | tuple[int, int] | None = None,
    **shared: Any,
) -> Request:
    """The preset with each option that is not None in its place, and only the splits to generate."""
    base = _read_preset(preset)
    known = {name: {} for name in _STANDARD_SPLITS} | base.model_dump(exclude_unset=True)["splits"]
    if splits is None:
        chosen = [name for name, split in base.splits.items() if split.scenes]
    else:
        chosen = [name.strip().lower() for name in (splits.split(",") if isinstance(splits, str) else splits)]
    for name in chosen:
        if name not in known:
            raise unknown_name("split", name, known)
    tables = {name: known[name] | _given(scenes=scenes, objects=objects) for name in chosen}
    request = validated(Request, base.model_dump() | _given(**shared) | {"splits": tables}, "")
    empty = [name for name, split in request.splits.items() if not split.scenes]
    if empty or not chosen:
        raise CimnliError(
            f"There are no scenes to generate for {', '.join(empty) or 'any split'}. Give --scenes 1 or more."
        )
    return request


def scenes_by_split(preset: str | Path, scenes: int | None) -> dict[str, int]:
    """For all the preset's splits, whichever of them are generated first."""
    return {name: scenes or split.scenes for name, split in _read_preset(preset).splits.items()}


def _read_preset(preset: str | Path) -> Request:
    return validated(Request, read_settings("preset", preset, _PRESETS), f"{preset}: ")


def _span(text: str, example: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*(?:[-\N{EN DASH}]\s*(\d+)\s*)?", text)
    if not match:
        raise ValueError(f"{text!r} is not a count or a range such as {example}")
    low, high = int(match[1]), int(match[2] or match[1])
    if low > high:
        raise ValueError(f"the smaller number comes first, as in {example}")
    return low, high


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
