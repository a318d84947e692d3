"""The close view. From higher than CLEVR's camera, objects fill a square frame and hide little of each other."""

import math
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np

from cimnli.datasets.camera import Camera
from cimnli.datasets.choices import ANYTHING, Choices
from cimnli.datasets.domain import Domain
from cimnli.datasets.outcome import Constraint
from cimnli.datasets.scenes import Setup, Size, Solid, Vector, offset_along
from cimnli.generation.layout import Floor, standing
from cimnli.generation.raycast import cast_mask

CAMERA: Vector = (5.09, -4.428, 6.746)  # from CLEVR's side, and 45 degrees above the ground
FEWEST_OBJECTS, MOST_OBJECTS = 5, 9

_WIDTH = 200  # pixels, at which visibility is found
# Shares of the frame, from its top left corner.
_FEET = ((0.13, 0.87), (0.24, 0.86))  # where objects touch the ground
_BORDER = 0.07  # that no object reaches into, so that a small shift or zoom cuts none
_SPREAD = 0.6  # that a source's objects span, each way
_VISIBLE = 0.85  # of each object
_GAP = 0.3  # between footprints
_SIZE_CONTRAST = 1.35  # in the image, between any larger object and any smaller one

# How far one object must lie in a direction from another for that to be plain: on the ground, and in image widths.
_CLEAR_ON_GROUND, _CLEAR_IN_IMAGE = 0.7, 0.055
_DEEP_INSIDE = 0.55  # of the region that a constraint allows


class CloseFloor(Floor):
    """What is in view depends on the image's shape, but not on its size."""

    def __init__(self, domain: Domain, setup: Setup, size: Size, choices: Choices = ANYTHING) -> None:
        super().__init__(domain, setup, choices)
        self._size = (_WIDTH, round(_WIDTH * size[1] / size[0]))
        self._camera = Camera(setup.camera, self._size)

    def sample_spot(self, object_id: int, attributes: Mapping[str, str], rng: Random) -> Solid:
        column, row = (np.array([side * rng.uniform(*span)]) for side, span in zip(self._size, _FEET, strict=True))
        x, y = (round(float(value), 4) for value in self._camera.ground_points(column, row)[0])
        return standing(self.domain, object_id, attributes, x, y, round(rng.uniform(0, 360), 4))

    def has_room(self, solid: Solid, others: Sequence[Solid], count: int) -> bool:
        distances = ((math.dist(solid.position[:2], other.position[:2]), other) for other in others)
        if any(distance < solid.look.reach + other.look.reach + _GAP for distance, other in distances):
            return False
        return self._in_frame(solid) and all(self._sizes_are_plain(solid, other) for other in others)

    def in_view(self, solids: Sequence[Solid], before: Sequence[Solid] = ()) -> bool:
        if not all(self.has_room(solid, solids[:index], len(solids)) for index, solid in enumerate(solids)):
            return False
        shown = np.bincount(cast_mask(solids, self.setup.camera, self._size).ravel(), minlength=len(solids) + 1)[1:]
        whole = [np.count_nonzero(cast_mask([solid], self.setup.camera, self._size)) for solid in solids]
        return bool((shown >= _VISIBLE * np.array(whole)).all())

    def suits_a_source(self, solids: Sequence[Solid]) -> bool:
        """No twins, so that each object has a name, and they fill the frame."""
        if len({tuple(solid.attributes.values()) for solid in solids}) < len(solids):
            return False
        centres = np.array([self.in_image(solid) for solid in solids])
        radii = np.array([[self.radius(solid)] for solid in solids])
        spans = ((centres + radii).max(0) - (centres - radii).min(0)) * _WIDTH / self._size
        return bool(spans.min() >= _SPREAD) and self.in_view(solids)

    def meets(self, constraint: Constraint, solid: Solid, source: Sequence[Solid]) -> bool:
        if constraint.relation in self.directions:
            return self.side(constraint.relation, source[constraint.anchor], solid) is True
        return constraint.slack(solid.position, [other.position for other in source], self.directions) > _DEEP_INSIDE

    def side(self, relation: str, anchor: Solid, other: Solid) -> bool | None:
        """Whether `other` lies that way from `anchor`. None unless the ground and the image plainly agree."""
        direction = self.directions[relation]
        across, down, _ = np.subtract(self._camera.project(direction), self._camera.project((0, 0, 0)))
        axis = int(abs(down) > abs(across))
        sign = np.sign((across, down)[axis])
        offsets = [offset_along(direction, anchor, other) / _CLEAR_ON_GROUND]
        # A small object within a large one's outline lies to neither side of it.
        needed = max(_CLEAR_IN_IMAGE, abs(self.radius(other) - self.radius(anchor)) + _CLEAR_IN_IMAGE / 2)
        for foot in (False, True):
            offsets.append(sign * (self.in_image(other, foot) - self.in_image(anchor, foot))[axis] / needed)
        return True if min(offsets) >= 1 else False if max(offsets) <= -1 else None

    def in_image(self, solid: Solid, foot: bool = False) -> np.ndarray:
        """Its centre, or the point beneath it, in image widths."""
        x, y, z = solid.position
        return np.array(self._camera.project((x, y, 0 if foot else z))[:2]) / _WIDTH

    def radius(self, solid: Solid) -> float:
        """In image widths."""
        return solid.look.scale * self._camera.focal / self._camera.project(solid.position)[2] / _WIDTH

    def _in_frame(self, solid: Solid) -> bool:
        x, y, _ = solid.position
        reach = solid.look.reach
        width, height = self._size
        for relation in ("left", "right", "front", "behind"):
            for z in (0, 2 * solid.look.scale):
                along_x, along_y, _ = self.directions[relation]
                column, row, _ = self._camera.project((x + reach * along_x, y + reach * along_y, z))
                if not (_BORDER < column / width < 1 - _BORDER and _BORDER < row / height < 1 - _BORDER):
                    return False
        return True

    def _sizes_are_plain(self, a: Solid, b: Solid) -> bool:
        """Perspective must not make a small object in front look like a large one behind."""
        smaller, larger = sorted((a, b), key=lambda solid: solid.look.scale)
        return a.look.scale == b.look.scale or self.radius(larger) >= _SIZE_CONTRAST * self.radius(smaller)
