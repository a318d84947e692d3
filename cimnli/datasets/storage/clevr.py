"""CLEVR's own scene files."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError, field_validator

from cimnli.datasets.camera import CLEVR_DIRECTIONS
from cimnli.datasets.domain import CLEVR, Domain, load_domain
from cimnli.datasets.scenes import Record, Solid, Vector
from cimnli.errors import CimnliError, first_problem
from cimnli.jobs.settings import lower_keys

MAX_FILE_BYTES = 2**30  # the official training scenes take 0.15 GB


class UnusableScene(CimnliError):
    """Its message is the reason alone."""


class ClevrObject(Solid):
    pixel_coords: Vector


class ClevrScene(Record):
    image_filename: str
    objects: list[ClevrObject] = Field(min_length=1, max_length=100)
    directions: dict[str, Vector] = Field(default_factory=dict)

    @field_validator("objects", mode="before")
    @classmethod
    def _number(cls, objects: Any) -> Any:
        if not isinstance(objects, list):
            return objects
        return [{**thing, "id": i} if isinstance(thing, dict) else thing for i, thing in enumerate(objects)]

    @field_validator("objects")
    @classmethod
    def _on_the_ground(cls, objects: list[ClevrObject]) -> list[ClevrObject]:
        for thing in objects:
            if abs(thing.position[2] - thing.look.scale) > 0.01:
                raise ValueError(
                    f"object {thing.id} has z = {thing.position[2]}, but its size needs {thing.look.scale}"
                )
        return objects

    @property
    def has_own_directions(self) -> bool:
        official = self.directions.keys() & CLEVR_DIRECTIONS.keys()
        return any(math.dist(self.directions[name], CLEVR_DIRECTIONS[name]) > 0.01 for name in official)


def read_scenes(path: Path, leave_out: Callable[[str, str], None] | None = None) -> list[ClevrScene]:
    """From a file of many scenes, or from one or a folder of the files that CLEVR's toolkit writes for each image.

    `leave_out` gets the name of each scene that can't be read, with the reason. Without it, that is an error.
    """
    files = sorted(path.glob("[!.]*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]
    if not (files and path.exists()):
        raise CimnliError(f"{path} is no JSON file, and holds none. Give CLEVR's scenes, as in CLEVR_val_scenes.json.")
    if sum(file.stat().st_size for file in files) > MAX_FILE_BYTES:
        raise CimnliError(f"{path} is larger than {MAX_FILE_BYTES // 2**30} GB. Give a part of its scenes at a time.")
    domain = load_domain(CLEVR)
    scenes = []

    @contextmanager
    def left_out_if_unusable(name: str) -> Iterator[None]:
        try:
            yield
        except UnusableScene as reason:
            if not leave_out:
                raise CimnliError(f"{name}: {reason}.") from None
            leave_out(name, str(reason))

    for file in files:
        with left_out_if_unusable(str(file)):
            for index, record in enumerate(_records(file, domain)):
                with left_out_if_unusable(f"scene {index} of {file}"):
                    scenes.append(clevr_scene(record, domain))
    return scenes


def clevr_scene(record: Any, domain: Domain) -> ClevrScene:
    try:
        return ClevrScene.model_validate(record, context=domain)
    except ValidationError as error:
        raise UnusableScene(first_problem(error)) from None


def _records(file: Path, domain: Domain) -> list[Any]:
    try:
        content = json.loads(file.read_bytes(), object_hook=partial(_in_lower_case, domain))
    except ValueError as error:
        raise UnusableScene(f"it can't be read as JSON ({error})") from None
    if isinstance(content, dict):
        content = [content] if "objects" in content else content.get("scenes")
    if not isinstance(content, list) or not content:
        raise UnusableScene('it has no "scenes"')
    return content


def _in_lower_case(domain: Domain, record: dict[str, Any]) -> dict[str, Any]:
    """Its keys and its attributes, but not a file's name."""
    record = lower_keys(record)
    stated = [name for name in domain.attributes if isinstance(record.get(name), str)]
    return record | {name: record[name].strip().lower() for name in stated}
