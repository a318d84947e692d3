"""A blocky meadow under a sky and a sun. Every surface is a painted box, whose texture is noise in voxels."""

from collections.abc import Iterator, Sequence
from itertools import product
from random import Random

import bpy
import numpy as np

from cimnli.datasets.bodies import Look, Paint, Part
from cimnli.datasets.camera import CLEVR_DIRECTIONS
from cimnli.datasets.scenes import Setup, Solid, Vector
from cimnli.generation.blender.nodes import Nodes
from cimnli.generation.blender.studio import Studio, aim
from cimnli.generation.influence import Light

_SUN_STRENGTH, _SUN_ANGLE = 2.0, 0.01
_SKYLIGHT = 0.42  # a surface's own glow, in place of light from the sky, which would need many samples
_GRASS, _SOIL = Paint((112, 166, 74), 0.2), Paint((128, 94, 62), 0.35)
_SKY, _CLOUD = Paint((150, 200, 250)), Paint((250, 252, 255))
_TEXEL = 0.25  # of the land, in the world's units. It is also the height of a terrace.
_MEADOW, _EDGE = 6.0, 8.0  # how far behind the origin the flat ground reaches, and the terraces after it

_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])


class OutdoorStudio(Studio):
    def __init__(self) -> None:
        super().__init__()
        self._sun = self.link(bpy.data.lights.new("sun", "SUN"))
        self._sun.data.energy = _SUN_STRENGTH
        self._sun.data.angle = _SUN_ANGLE
        self._sun.data.cycles.use_multiple_importance_sampling = False
        _paint_the_sky(self.scene)
        self._material = _painted()
        self._bodies: dict[tuple[Part, ...], bpy.types.Mesh] = {}
        scenery = self.link(self._mesh([*_land(), *_clouds()], 1 / _TEXEL))
        scenery.scale = (_TEXEL,) * 3
        scenery.visible_diffuse = False  # so that its glow lights nothing else, which would be noisy

    def shadow_casters(self, setup: Setup) -> list[Light]:
        return [Light.sun(setup.lights["sun"], _SUN_ANGLE)]

    def _light(self, setup: Setup) -> None:
        aim(self._sun, setup.lights["sun"])

    def _place(self, solid: Solid) -> list[bpy.types.Object]:
        look = solid.look
        voxel = look.voxel or _TEXEL
        if look.parts not in self._bodies:
            self._bodies[look.parts] = self._mesh(_painted_parts(look), look.scale / voxel)
        placed = self.link(self._bodies[look.parts])
        placed.location = solid.position
        placed.rotation_euler = (0, 0, solid.rotation)
        placed.scale = (voxel,) * 3
        placed.visible_diffuse = False
        return [placed]

    def _mesh(self, parts: Sequence[Part], voxels: float) -> bpy.types.Mesh:
        """With so many voxels to the parts' unit. Each corner carries its paint: the colour, and the grain as alpha."""
        centres, halves = np.array([(part.centre, part.halves) for part in parts]).transpose(1, 0, 2)  # [P, 3] each
        corners = (centres[:, None] + halves[:, None] * _CORNERS) * voxels  # [P, 8, 3]
        faces = _FACES + 8 * np.arange(len(parts))[:, None, None]  # [P, 6, 4]
        mesh = bpy.data.meshes.new("boxes")
        mesh.from_pydata(corners.reshape(-1, 3).tolist(), [], faces.reshape(-1, 4).tolist())
        paints = np.repeat([(*_linear(part.paint), part.paint.grain) for part in parts if part.paint], 8, 0)
        mesh.color_attributes.new("paint", "FLOAT_COLOR", "POINT").data.foreach_set("color", paints.ravel())
        mesh.materials.append(self._material)
        return mesh


def _painted_parts(look: Look) -> list[Part]:
    return [part._replace(paint=part.paint or Paint(look.rgb)) for part in look.parts]


def _land() -> Iterator[Part]:
    """Strips of blocks that end in terraces. The camera looks down, so the sky shows only where the land ends."""
    rng = Random("land")
    behind_x, behind_y, _ = CLEVR_DIRECTIONS["behind"]
    for x in range(-17, 15):
        meadow, edge = (round((depth - (x + 0.5) * behind_x) / behind_y) for depth in (_MEADOW, _EDGE))
        yield _block((x, -20, -1), (x + 1, max(meadow, -19), 0), _GRASS)
        for y in range(meadow, edge):
            height = _TEXEL * rng.randint(0, y - meadow + 1)
            yield _block((x, y, -1), (x + 1, y + 1, height - _TEXEL / 3), _SOIL)
            yield _block((x, y, height - _TEXEL / 3), (x + 1, y + 1, height), _GRASS)


def _clouds() -> Iterator[Part]:
    for x, y, z, length, width in [(-33, 5, -2.4, 3, 4), (-24, 18, -1.6, 4, 2), (-13, 28, -2.6, 3, 3)]:
        yield _block((x, y, z), (x + length, y + width, z + 0.3), _CLOUD)


def _block(low: Vector, high: Vector, paint: Paint) -> Part:
    x, y, z = np.add(low, high) / 2
    length, width, height = np.subtract(high, low) / 2
    return Part(centre=(x, y, z), halves=(length, width, height), paint=paint)


def _painted() -> bpy.types.Material:
    material = bpy.data.materials.new("painted")
    material.cycles.emission_sampling = "NONE"
    node = Nodes(material)
    # Off the grid by a little, or a face that lies between two voxels would flicker between them.
    place = node("VectorMath", {0: node("TexCoord", {}, "Object"), 1: (0.013,) * 3}, operation="ADD")
    noise = node("TexWhiteNoise", {"Vector": node("VectorMath", {0: place}, operation="FLOOR")})
    centred = node("Math", {0: noise, 1: 0.5}, operation="SUBTRACT")
    grain = node("VertexColor", {}, "Alpha", layer_name="paint")
    brightness = node("Math", {0: centred, 1: grain, 2: 1}, operation="MULTIPLY_ADD")
    paint = node("VertexColor", {}, "Color", layer_name="paint")
    colour = node("VectorMath", {0: paint, "Scale": brightness}, operation="SCALE")
    glow = node("Emission", {"Color": colour, "Strength": _SKYLIGHT})
    node("OutputMaterial", {"Surface": node("AddShader", {0: glow, 1: node("BsdfDiffuse", {"Color": colour})})})
    return material


def _paint_the_sky(scene: bpy.types.Scene) -> None:
    """Only the camera sees it."""
    world = scene.world = bpy.data.worlds.new("sky")
    node = Nodes(world)
    node("OutputWorld", {"Surface": node("Background", {"Color": (*_linear(_SKY), 1)})})
    world.cycles.sampling_method = "NONE"
    world.cycles_visibility.diffuse = False


def _linear(paint: Paint) -> list[float]:
    return [(channel / 255) ** 2.2 for channel in paint.rgb]
