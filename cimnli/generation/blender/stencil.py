"""A card in front of the lens, cut open where pixels are wanted. Rays that hit it end at once."""

import bpy
import numpy as np
from numpy.typing import NDArray

from cimnli.datasets.camera import LENS_MM, SENSOR_MM
from cimnli.generation.blender.studio import Studio

_DISTANCE = 0.2
_GRAY = (0.17, 0.17, 0.17, 1)  # about the ground's: the denoiser would brighten what borders on black


class Stencil:
    def __init__(self, studio: Studio) -> None:
        material = bpy.data.materials.new("stencil")
        material.use_nodes = True
        material.cycles.emission_sampling = "NONE"
        nodes = material.node_tree.nodes
        glow = nodes.new("ShaderNodeEmission")
        glow.inputs["Color"].default_value = _GRAY
        material.node_tree.links.new(glow.outputs[0], nodes["Material Output"].inputs["Surface"])

        self._mesh = bpy.data.meshes.new("stencil")
        self._mesh.materials.append(material)
        card = studio.link(self._mesh)
        card.parent = studio.camera
        # Only the camera sees it, so light, shadows and reflections are those of the whole scene.
        card.visible_diffuse = card.visible_glossy = card.visible_transmission = card.visible_shadow = False

    def remove(self) -> None:
        self._mesh.clear_geometry()

    def cut(self, opening: NDArray[np.bool_], zoom: float) -> None:
        """Covers every pixel but those of `opening` [H, W], with a rectangle for each run in a row."""
        height, width = opening.shape
        steps = np.diff(np.pad(~opening, ((0, 0), (1, 1))).astype(int))
        (rows, starts), (_, ends) = np.nonzero(steps > 0), np.nonzero(steps < 0)
        x = np.stack([starts, ends, ends, starts], 1).ravel() - width / 2
        y = height / 2 - np.stack([rows, rows, rows + 1, rows + 1], 1).ravel()
        pixel = _DISTANCE * SENSOR_MM / (LENS_MM * zoom) / width
        corners = np.stack([x * pixel, y * pixel, np.full(len(x), -_DISTANCE)], 1)
        self.remove()
        self._mesh.from_pydata(corners.tolist(), [], np.arange(len(x)).reshape(-1, 4).tolist())
