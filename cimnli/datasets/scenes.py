"""A scene: CLEVR's record, plus all that is needed to render it again."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from cimnli.datasets.vocabulary import ATTRIBUTES, RELATIONS, Look, look_of

Vector = tuple[float, float, float]
Size = tuple[int, int]  # width, height
Box = tuple[int, int, int, int]  # left, top, right, bottom; right and bottom are exclusive

RELATION_THRESHOLD = 0.2


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False)


class Solid(Record):
    """An object as it stands in the world. In JSON its attributes are keys of their own, as in CLEVR."""

    id: int
    attributes: dict[str, str]
    position: Vector = Field(validation_alias="3d_coords", serialization_alias="3d_coords")
    rotation: float  # radians about z, although it runs to 360: CLEVR's convention

    @property
    def look(self) -> Look:
        return look_of(self.attributes)

    @model_validator(mode="before")
    @classmethod
    def _gather_attributes(cls, record: Any) -> Any:
        if not isinstance(record, dict) or "attributes" in record:
            return record
        for name, attribute in ATTRIBUTES.items():
            if record.get(name) not in tuple(attribute.values):
                raise ValueError(f"{name} is {record.get(name)!r}, not one of {', '.join(attribute.values)}")
        return {**record, "attributes": {name: record[name] for name in ATTRIBUTES}}

    @model_serializer(mode="wrap")
    def _spread_attributes(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        record = serialize(self)
        return {"id": record.pop("id"), **record.pop("attributes"), **record}


class SceneObject(Solid):
    """An object with what the camera sees of it."""

    pixel_coords: tuple[int, int, float]
    box: Box  # around its visible pixels, in the image's own size
    visible_pixels: int  # at 320x240, whatever the image's size

    @property
    def solid(self) -> Solid:
        return Solid(id=self.id, attributes=self.attributes, position=self.position, rotation=self.rotation)


class Stage(Record):
    """What a source shares with its targets."""

    camera: Vector  # it looks at the origin
    lights: dict[str, Vector]
    seed: int  # of the renderer's noise


class Scene(Stage):
    id: str
    image_filename: str
    image_size: Size
    objects: tuple[SceneObject, ...]
    directions: dict[str, Vector]
    relationships: dict[str, list[list[int]]]
    source: str | None = None  # of a target: the scene that was edited
    clevr_image: str | None = None  # of a source taken from a CLEVR file: its `image_filename` there


def offset_along(relation: str, anchor: Solid, other: Solid) -> float:
    """How far `other` lies from `anchor` in the relation's direction."""
    x, y, _ = RELATIONS[relation].direction
    return (other.position[0] - anchor.position[0]) * x + (other.position[1] - anchor.position[1]) * y


def relationships_of(solids: Sequence[Solid]) -> dict[str, list[list[int]]]:
    """CLEVR's table: `[r][i]` lists the objects that stand in relation r to object i."""
    return {
        relation: [
            [j for j, other in enumerate(solids) if offset_along(relation, anchor, other) > RELATION_THRESHOLD]
            for anchor in solids
        ]
        for relation in RELATIONS
    }
