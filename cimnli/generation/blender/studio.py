"""What every studio is: a Blender scene that is built once, and rearranged for each picture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import bpy
from mathutils import Vector as Direction

from cimnli.datasets.camera import LENS_MM, SENSOR_MM
from cimnli.datasets.scenes import Setup, Solid, Vector
from cimnli.generation.influence import Light


class Studio(ABC):
    def __init__(self) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self.scene = bpy.context.scene
        self.camera = self.scene.camera = self.link(bpy.data.cameras.new("camera"))
        self.camera.data.lens = LENS_MM
        self.camera.data.sensor_width = SENSOR_MM
        self.camera.data.sensor_fit = "HORIZONTAL"
        self._objects: list[bpy.types.Object] = []

    def link(self, data: Any) -> bpy.types.Object:
        made = bpy.data.objects.new(data.name, data)
        self.scene.collection.objects.link(made)
        return made

    def arrange(self, setup: Setup, solids: Sequence[Solid]) -> None:
        aim(self.camera, setup.camera)
        self._light(setup)
        self.scene.cycles.seed = setup.seed
        for old in self._objects:
            bpy.data.objects.remove(old)
        self._objects = []
        for label, solid in enumerate(solids, 1):
            for piece in self._place(solid):
                piece.pass_index = label
                self._objects.append(piece)

    @abstractmethod
    def shadow_casters(self, setup: Setup) -> list[Light]: ...

    @abstractmethod
    def _light(self, setup: Setup) -> None:
        """Moves the lights and the scenery to where this scene has them."""

    @abstractmethod
    def _place(self, solid: Solid) -> list[bpy.types.Object]:
        """Links the pieces of one object."""


def facing(direction: Direction) -> Any:
    return direction.to_track_quat("-Z", "Y").to_euler()


def aim(thing: bpy.types.Object, position: Vector) -> None:
    """Puts it there, looking at the origin."""
    thing.location = position
    thing.rotation_euler = facing(-Direction(position))
