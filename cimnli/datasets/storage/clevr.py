"""CLEVR's own scene files."""

import json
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


class ClevrObject(Solid):
    pixel_coords: Vector


class ClevrScene(Record):
    image_filename: str
    objects: list[ClevrObject] = Field(min_length=3, max_length=100)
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

    @field_validator("directions")
    @classmethod
    def _as_official(cls, directions: dict[str, Vector]) -> dict[str, Vector]:
        for name in directions.keys() & CLEVR_DIRECTIONS.keys():
            if any(abs(a - b) > 0.01 for a, b in zip(directions[name], CLEVR_DIRECTIONS[name], strict=True)):
                raise ValueError(f"{name} is not the direction of the official scenes")
        return directions


def read_scenes(path: Path) -> list[ClevrScene]:
    """From a file of many scenes, or from the file of one that CLEVR's toolkit writes beside each image."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise CimnliError(f"{path} is larger than {MAX_FILE_BYTES // 2**30} GB. Split its scenes over several files.")
    domain = load_domain(CLEVR)
    try:
        content = json.loads(path.read_bytes(), object_hook=partial(_in_lower_case, domain))
    except ValueError as error:
        raise CimnliError(f"Could not read {path} as JSON ({error}). Give a CLEVR scenes file.") from None
    if isinstance(content, dict):
        content = [content] if "objects" in content else content.get("scenes")
    if not isinstance(content, list) or not content:
        raise CimnliError(f'{path} has no "scenes". Give a CLEVR scenes file, such as CLEVR_val_scenes.json.')
    scenes = []
    for index, record in enumerate(content):
        try:
            scenes.append(ClevrScene.model_validate(record, context=domain))
        except ValidationError as error:
            raise CimnliError(f"{path}, scene {index}: {first_problem(error)}. Mend or remove that scene.") from None
    return scenes


def _in_lower_case(domain: Domain, record: dict[str, Any]) -> dict[str, Any]:
    """Its keys and its attributes, but not a file's name."""
    record = lower_keys(record)
    stated = [name for name in domain.attributes if isinstance(record.get(name), str)]
    return record | {name: record[name].strip().lower() for name in stated}
