"""The objects' and the ground's meshes."""

import math
from itertools import pairwise

import bpy
import numpy as np
from scipy.interpolate import PchipInterpolator

_ARC = 12  # segments in a quarter circle

# The ground sweeps up into a backdrop: (x, height), extruded along y, then turned by GROUND_TURN.
# Built along the axes, its long strips have tight bounding boxes, and rays find them sooner.
_PROFILE = [
    (-9.5, 0), (0, 0), (4, 0.03), (7, 0.1), (10, 0.3), (11.75, 0.6), (13.15, 1.07),
    (14.45, 2), (15.4, 3.5), (16.1, 5.65), (16.75, 9.4), (18, 22.3),
]  # fmt: skip
GROUND_TURN = math.atan2(0.429, -0.903)
_SPAN = (-29.9, 26.6)


def rounded_box(corner: float, rim: float) -> bpy.types.Mesh:
    """The shape that `raycast` describes, as rings from bottom to top, with exact normals."""
    quarter = np.linspace(0, np.pi / 2, _ARC + 1)
    around = [(angle + k * np.pi / 2, signs) for k, signs in enumerate([(1, 1), (-1, 1), (-1, -1), (1, -1)])
              for angle in quarter]  # fmt: skip
    upward = [(angle - np.pi / 2, -1) for angle in quarter] + [(angle, 1) for angle in quarter]
    normals: dict[tuple[float, ...], tuple[float, float, float]] = {}  # by vertex; equal vertices merge
    rings = []
    for tilt, side in upward:
        radius = corner - rim + rim * np.cos(tilt)
        ring = []
        for turn, (sx, sy) in around:
            x, y = sx * (1 - corner) + radius * np.cos(turn), sy * (1 - corner) + radius * np.sin(turn)
            vertex = tuple(round(float(c), 6) for c in (x, y, side * (1 - rim) + rim * np.sin(tilt)))
            normals[vertex] = (np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt))
            ring.append(vertex)
        rings.append(ring)
    polygons = [rings[0][::-1], rings[-1]]
    for low, high in pairwise(rings):
        polygons += [[low[i - 1], low[i], high[i], high[i - 1]] for i in range(len(low))]
    index = {vertex: i for i, vertex in enumerate(normals)}
    faces = [[index[vertex] for vertex in dict.fromkeys(polygon)] for polygon in polygons]

    mesh = bpy.data.meshes.new("shape")
    mesh.from_pydata(list(normals), [], [face for face in faces if len(face) > 2])
    mesh.shade_smooth()
    mesh.normals_split_custom_set_from_vertices(list(normals.values()))
    return mesh


def ground() -> bpy.types.Mesh:
    distances, heights = np.array(_PROFILE).T
    steps = np.interp(np.linspace(0, len(distances) - 1, 6 * len(distances) - 5), range(len(distances)), distances)
    curve = PchipInterpolator(distances, heights)(steps)
    vertices = [(d, s, z) for d, z in zip(steps, curve, strict=True) for s in _SPAN]
    mesh = bpy.data.meshes.new("ground")
    mesh.from_pydata(vertices, [], [(i, i + 2, i + 3, i + 1) for i in range(0, len(vertices) - 2, 2)])
    mesh.shade_smooth()
    return mesh
