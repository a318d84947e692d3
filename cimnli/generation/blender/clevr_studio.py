"""CLEVR's studio: a gray sweep, a weak sun and three lamps."""

import bpy
import numpy as np
from mathutils import Vector as Direction

from cimnli.datasets.bodies import Part
from cimnli.datasets.scenes import Setup, Solid
from cimnli.generation import rig
from cimnli.generation.blender import materials, meshes
from cimnli.generation.blender.studio import Studio, aim, facing
from cimnli.generation.influence import Light


class ClevrStudio(Studio):
    def __init__(self) -> None:
        super().__init__()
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

    def shadow_casters(self, setup: Setup) -> list[Light]:
        lamps = [Light(np.array(position), rig.LAMPS[name].side) for name, position in setup.lights.items()]
        return [*lamps, Light.sun(-np.array(rig.turned(rig.SUN_DIRECTION, setup.turn)), rig.SUN_ANGLE)]

    def _light(self, setup: Setup) -> None:
        self._ground.rotation_euler = (0, 0, meshes.GROUND_TURN + (setup.turn or 0))
        self._sun.rotation_euler = facing(Direction(rig.turned(rig.SUN_DIRECTION, setup.turn)))
        for name, position in setup.lights.items():
            aim(self._lamps[name], position)

    def _place(self, solid: Solid) -> list[bpy.types.Object]:
        return [self._place_part(solid, part) for part in solid.look.parts]

    def _place_part(self, solid: Solid, part: Part) -> bpy.types.Object:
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
        return placed
