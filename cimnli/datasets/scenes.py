"""A scene: CLEVR's record, plus all that is needed to render it again."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_serializer, model_validator

from cimnli.datasets.bodies import Look
from cimnli.datasets.domain import Domain

Vector = tuple[float, float, float]
Size = tuple[int, int]  # width, height
Box = tuple[int, int, int, int]  # left, top, right, bottom; right and bottom are exclusive

RELATION_THRESHOLD = 0.2  # how far an object must lie in a direction to stand in that relation: CLEVR's


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False)


class Solid(Record):
    """An object as it stands in the world. In JSON its attributes are keys of their own, as in CLEVR.

    Reading one takes its Domain as pydantic's `context`.
    """

    id: int
    attributes: dict[str, str]
    position: Vector = Field(validation_alias="3d_coords", serialization_alias="3d_coords")
    rotation: float  # radians about z, although it runs to 360: CLEVR's convention
    look: Look = Field(exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _gather_attributes(cls, record: Any, info: ValidationInfo) -> Any:
        if not (isinstance(record, dict) and isinstance(domain := info.context, Domain)):
            return record
        attributes: dict[str, Any] = {
            name: record.get(name) for name in domain.attributes_of(str(record.get(domain.noun_attribute)))
        }
        for name, value in attributes.items():
            if value not in (values := tuple(domain.attributes[name].values)):
                raise ValueError(f"{name} is {value!r}, not one of {', '.join(values)}")
        if lacking := sorted(record.keys() & domain.attributes.keys() - attributes.keys()):
            raise ValueError(f"a {record[domain.noun_attribute]} has no {lacking[0]}")
        return record | {"attributes": attributes, "look": domain.look(attributes)}

    @model_serializer(mode="wrap")
    def _spread_attributes(self, serialize: Any) -> dict[str, Any]:
        record = serialize(self)
        return {"id": record.pop("id"), **record.pop("attributes"), **record}


class SceneObject(Solid):
    """An object with what the camera sees of it."""

    pixel_coords: tuple[int, int, float]
    box: Box  # around its visible pixels, in the image's own size
    visible_pixels: int  # at 320x240, whatever the image's size

    @property
    def solid(self) -> Solid:
        return Solid(**{name: getattr(self, name) for name in Solid.model_fields})


class Setup(Record):
    """What a source shares with its targets."""

    camera: Vector  # it looks at the origin
    lights: dict[str, Vector]
    seed: int  # of the renderer's noise
    turn: float | None = None  # of the studio and its directions about z, in radians, for a camera from elsewhere


class Difference(Record):
    """How a target differs from its source, so that the target's record alone is enough to render both."""

    old: tuple[Solid, ...]  # the source's objects that the target lacks, or has in another state
    new: tuple[int, ...]  # the ids of the target's objects that the source lacks, or has in another state

    @classmethod
    def between(cls, source: Sequence[Solid], target: Sequence[Solid]) -> "Difference":
        old = tuple(solid for solid in source if solid not in target)
        return cls(old=old, new=tuple(solid.id for solid in target if solid not in source))

    def undone(self, target: Sequence[Solid]) -> list[Solid]:
        """The source's objects."""
        kept = [solid for solid in target if solid.id not in self.new]
        return sorted([*kept, *self.old], key=lambda solid: solid.id)


class Scene(Setup):
    id: str
    image_filename: str
    image_size: Size
    objects: tuple[SceneObject, ...]
    directions: dict[str, Vector]
    relationships: dict[str, list[list[int]]]
    source: str | None = None  # of a target: the scene that was edited
    difference: Difference | None = None  # of a target that is rendered from its source
    clevr_image: str | None = None  # of a source taken from a CLEVR file: its `image_filename` there

    @property
    def setup(self) -> Setup:
        return Setup(**{name: getattr(self, name) for name in Setup.model_fields})

    def added_to(self, source: "Scene") -> list[SceneObject]:
        """Of a target: its objects that the source lacks."""
        known = {thing.id for thing in source.objects}
        return [thing for thing in self.objects if thing.id not in known]


def offset_along(direction: Vector, anchor: Solid, other: Solid) -> float:
    """How far `other` lies from `anchor` in a direction on the ground."""
    x, y, _ = direction
    return (other.position[0] - anchor.position[0]) * x + (other.position[1] - anchor.position[1]) * y


def relationships_of(solids: Sequence[Solid], directions: Mapping[str, Vector]) -> dict[str, list[list[int]]]:
    """CLEVR's table: `[r][i]` lists the objects that stand in relation r to object i."""
    return {
        relation: [
            [j for j, other in enumerate(solids) if offset_along(direction, anchor, other) > RELATION_THRESHOLD]
            for anchor in solids
        ]
        for relation, direction in directions.items()
    }
