"""Where objects may stand: CLEVR's spacing, no intersections, and every object in view."""

import math
from collections.abc import Mapping, Sequence
from random import Random

import numpy as np

from cimnli.datasets.bodies import Look
from cimnli.datasets.camera import CLEVR_DIRECTIONS
from cimnli.datasets.choices import ANYTHING, Choices
from cimnli.datasets.domain import Attribute, Domain
from cimnli.datasets.outcome import Constraint
from cimnli.datasets.scenes import RELATION_THRESHOLD, Setup, Size, Solid, Vector
from cimnli.errors import CimnliError
from cimnli.generation import rig
from cimnli.generation.raycast import cast_mask

EXTENT = 3.0  # x and y lie within ±EXTENT
VISIBILITY_SIZE: Size = (320, 240)
MIN_VISIBLE_PIXELS = 200
# Visibility counts only the rows that a 3:2 image shows, so that one layout serves every allowed size.
_ROWS_IN_VIEW = slice(13, 227)
# From this many objects on, all are small and stand closer, as in the paper's CIM-NLI-LARGE.
CROWDED = 12

_MARGIN, _CROWDED_MARGIN = 0.4, 0.25  # between two objects along each direction, so that relations are clear-cut
_GAP, _CROWDED_GAP = 0.25, 0.1  # between their sides

_SWAY = math.radians(15)  # by which an object may be turned from the direction that it faces

_LAYOUT_TRIES = 2000
_SPOT_TRIES = 60


class Floor:
    """The ground under one camera, with the rules for what may stand on it."""

    def __init__(self, domain: Domain, setup: Setup, choices: Choices = ANYTHING) -> None:
        self.domain = domain
        self.setup = setup
        self.choices = choices
        self.directions = rig.directions(setup)
        self._axes = [self.directions["left"], self.directions["front"]]

    def sample_layout(self, count: int, rng: Random) -> list[Solid]:
        for _ in range(_LAYOUT_TRIES):
            solids: list[Solid] = []
            for index in range(count):
                attributes = sample_attributes(self.domain, rng, self.choices, crowded=count >= CROWDED)
                spots = (self.sample_spot(index, attributes, rng) for _ in range(_SPOT_TRIES))
                placed = next((spot for spot in spots if self.has_room(spot, solids, count)), None)
                if placed is None:
                    break
                solids.append(placed)
            if len(solids) == count and self.suits_a_source(solids):
                return solids
        raise CimnliError(f"Could not place {count} objects apart and in view; ask for fewer objects.")

    def sample_spot(self, object_id: int, attributes: Mapping[str, str], rng: Random) -> Solid:
        x, y, rotation = (round(rng.uniform(*span), 4) for span in [(-EXTENT, EXTENT), (-EXTENT, EXTENT), (0, 360)])
        return standing(self.domain, object_id, attributes, x, y, rotation)

    def has_room(self, solid: Solid, others: Sequence[Solid], count: int) -> bool:
        """Whether it keeps its distance in a scene of `count` objects, and every relation is clear-cut."""
        margin = _CROWDED_MARGIN if count >= CROWDED else _MARGIN
        for other in others:  # the hot loop of a crowded layout, so offset_along is written out
            dx, dy = solid.position[0] - other.position[0], solid.position[1] - other.position[1]
            for x, y, _ in self._axes:
                if -margin < dx * x + dy * y < margin:
                    return False
        return all(apart(solid, other, count) for other in others)

    def meets(self, constraint: Constraint, solid: Solid, source: Sequence[Solid]) -> bool:
        places = [other.position for other in source]
        return constraint.slack(solid.position, places, self.directions) > RELATION_THRESHOLD

    def suits_a_source(self, solids: Sequence[Solid]) -> bool:
        return self.in_view(solids)

    def in_view(self, solids: Sequence[Solid], before: Sequence[Solid] = ()) -> bool:
        """An imported scene may hold an object that was short of pixels `before`. An edit may not hide it further."""
        pixels = pixels_in_view(solids, self.setup.camera)
        if too_hidden(self.domain, solids, self.setup.camera):
            return False
        if min(pixels) >= MIN_VISIBLE_PIXELS:
            return True
        had = dict(zip((solid.id for solid in before), pixels_in_view(before, self.setup.camera), strict=True))
        needed = (min(had.get(solid.id, MIN_VISIBLE_PIXELS), MIN_VISIBLE_PIXELS) for solid in solids)
        return all(shown >= max(1, least) for shown, least in zip(pixels, needed, strict=True))


def sample_attributes(
    domain: Domain, rng: Random, choices: Choices = ANYTHING, *, crowded: bool = False
) -> dict[str, str]:
    options = {name: crowded_values(each) if crowded else list(each.values) for name, each in domain.attributes.items()}
    while True:
        attributes = domain.proper({name: rng.choice(values) for name, values in options.items()})
        if choices.allows(attributes):
            return attributes


def crowded_values(attribute: Attribute) -> list[str]:
    """Those that make an object no larger than the smallest."""
    scales = {value: entry.look.get("scale", 0) for value, entry in attribute.values.items()}
    return [value for value, scale in scales.items() if scale == min(scales.values())]


def standing(
    domain: Domain, object_id: int, attributes: Mapping[str, str], x: float, y: float, rotation: float
) -> Solid:
    look = domain.look(attributes)
    proper = domain.proper(attributes)
    return Solid(id=object_id, attributes=proper, position=(x, y, look.lift), rotation=posed(look, rotation), look=look)


def posed(look: Look, rotation: float) -> float:
    """The rotation, brought within `_SWAY` of the look's heading. A quarter turn keeps an object's own sway."""
    if look.heading is None:
        return rotation
    x, y, _ = CLEVR_DIRECTIONS[look.heading]
    heading = math.atan2(y, x)
    sway = math.remainder(rotation - heading, math.pi / 2)
    if abs(sway) > _SWAY + 1e-3:
        sway = math.remainder(sway, 2 * _SWAY)
    return round(heading + sway, 4)


def apart(a: Solid, b: Solid, count: int) -> bool:
    distance = math.dist(a.position[:2], b.position[:2])
    gap = _CROWDED_GAP if count >= CROWDED else _GAP
    # CLEVR's gap alone lets the corners of two large cubes meet.
    return distance >= max(a.look.girth + b.look.girth + gap, a.look.reach + b.look.reach)


def too_hidden(domain: Domain, solids: Sequence[Solid], camera: Vector) -> list[Solid]:
    """Those of which the others leave less in view than the domain asks for."""
    if not domain.least_shown:
        return []
    shown = zip(solids, pixels_in_view(solids, camera), strict=True)
    return [solid for solid, pixels in shown if pixels < domain.least_shown * pixels_in_view([solid], camera)[0]]


def pixels_in_view(solids: Sequence[Solid], camera: Vector) -> list[int]:
    labels = cast_mask(solids, camera, VISIBILITY_SIZE)[_ROWS_IN_VIEW]
    return [int(np.count_nonzero(labels == label)) for label in range(1, len(solids) + 1)]
