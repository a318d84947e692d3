"""CLEVR's studio, built once and rearranged for each scene."""

from collections.abc import Sequence
from typing import Any

import bpy
from mathutils import Vector as Direction

from cimnli.datasets.camera import LENS_MM, SENSOR_MM
from cimnli.datasets.domain import Part
from cimnli.datasets.scenes import Setup, Solid, Vector
from cimnli.generation import rig
from cimnli.generation.blender import materials, meshes


class Studio:
    def __init__(self) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self.scene = bpy.context.scene
        self.camera = self.scene.camera = self.link(bpy.data.cameras.new("camera"))
        self.camera.data.lens = LENS_MM
        self.camera.data.sensor_width = SENSOR_MM
        self.camera.data.sensor_fit = "HORIZONTAL"
        self._ground = self.link(meshes.ground())
        self._ground.data.materials.append(materials.ground())

        self._sun = self.link(bpy.data.lights.new("sun", "SUN"))
        self._sun.data.energy = rig.SUN_STRENGTH
        self._sun.data.angle = rig.SUN_ANGLE
        self._lamps = {}
        for name, lamp in rig.LAMPS.items():
            light = bpy.data.lights.new(name, "AREA")
            light.energy = lamp.watts
            light.size = lamp.side
            light.color = lamp.color
            self._lamps[name] = self.link(light)

        self._surfaces = {reflective: materials.surface(reflective) for reflective in (False, True)}
        self._meshes: dict[tuple[float, float, bool], bpy.types.Mesh] = {}
        self._objects: list[bpy.types.Object] = []

    def link(self, data: Any) -> bpy.types.Object:
        made = bpy.data.objects.new(data.name, data)
        self.scene.collection.objects.link(made)
        return made

    def arrange(self, setup: Setup, solids: Sequence[Solid]) -> None:
        _aim(self.camera, setup.camera)
        self._ground.rotation_euler = (0, 0, meshes.GROUND_TURN + (setup.turn or 0))
        self._sun.rotation_euler = _facing(Direction(rig.turned(rig.SUN_DIRECTION, setup.turn)))
        for name, position in setup.lights.items():
            _aim(self._lamps[name], position)
        self.scene.cycles.seed = setup.seed
        for old in self._objects:
            bpy.data.objects.remove(old)
        self._objects = [
            self._place(solid, part, label) for label, solid in enumerate(solids, 1) for part in solid.look.parts
        ]

    def _place(self, solid: Solid, part: Part, label: int) -> bpy.types.Object:
        look = solid.look
        key = (part.corner, part.rim, look.reflective)
        if key not in self._meshes:
            self._meshes[key] = meshes.rounded_box(part.corner, part.rim)
            self._meshes[key].materials.append(self._surfaces[look.reflective])
        placed = self.link(self._meshes[key])
        offset = Direction(part.centre) * look.scale
        placed.rotation_euler = (0, 0, solid.rotation)
        offset.rotate(placed.rotation_euler)
        placed.location = Direction(solid.position) + offset
        placed.scale = Direction(part.halves) * look.scale
        placed.color = (*(channel / 255 for channel in look.rgb), 1)
        placed.pass_index = label
        return placed


def _facing(direction: Direction) -> Any:
    return direction.to_track_quat("-Z", "Y").to_euler()


def _aim(thing: bpy.types.Object, position: Vector) -> None:
    thing.location = position
    thing.rotation_euler = _facing(-Direction(position))
