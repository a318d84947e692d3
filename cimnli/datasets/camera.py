"""The pinhole camera. Element-wise arithmetic only: BLAS rounds differently from machine to machine."""

import math

import numpy as np
from numpy.typing import NDArray

from cimnli.datasets.scenes import Size, Vector

LENS_MM = 35.0
SENSOR_MM = 32.0
# As CLEVR's camera sees them. Its scenes keep these while the camera is jittered, and so do ours.
CLEVR_DIRECTIONS: dict[str, Vector] = {
    "left": (-0.6563112735748291, -0.7544902563095093, 0.0),
    "right": (0.6563112735748291, 0.7544902563095093, 0.0),
    "front": (0.754490315914154, -0.6563112735748291, 0.0),
    "behind": (-0.754490315914154, 0.6563112735748291, 0.0),
    "above": (0.0, 0.0, 1.0),
    "below": (0.0, 0.0, -1.0),
}

Floats = NDArray[np.float64]


class Camera:
    """At `position`, looking at the origin with z up. The sensor spans the image's width."""

    def __init__(self, position: Vector, size: Size) -> None:
        x, y, z = position
        ground, distance = math.sqrt(x * x + y * y), math.sqrt(x * x + y * y + z * z)
        self.position = position
        self.size = size
        self.focal = size[0] * LENS_MM / SENSOR_MM  # in pixels
        self.forward = (-x / distance, -y / distance, -z / distance)
        self.right = (-y / ground, x / ground, 0.0)
        self.down = (x * z / (ground * distance), y * z / (ground * distance), -ground / distance)

    def project(self, point: Vector) -> Vector:
        """Column and row from the top left corner, and depth along the view axis."""
        x, y, z = (p - c for p, c in zip(point, self.position, strict=True))
        across, down, depth = (x * a + y * b + z * c for a, b, c in (self.right, self.down, self.forward))
        return self.size[0] / 2 + self.focal * across / depth, self.size[1] / 2 + self.focal * down / depth, depth

    def rays(self, columns: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """x, y and z of the rays through image points, scaled so that one step is one unit of depth."""
        u, v = (columns - self.size[0] / 2) / self.focal, (rows - self.size[1] / 2) / self.focal
        x, y, z = (f + u * r + v * d for f, r, d in zip(self.forward, self.right, self.down, strict=True))
        return x, y, z

    def ground_points(self, columns: Floats, rows: Floats) -> Floats:
        """[N, 2]: where the rays through image points meet z = 0."""
        x, y, z = self.rays(columns, rows)
        return np.stack([x, y], -1) * (self.position[2] / np.maximum(-z, 1e-3))[:, None] + self.position[:2]
