"""Which of a source's objects an output still shows, and as what."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from cimnli.datasets.camera import Floats
from cimnli.datasets.scenes import SceneObject
from cimnli.judge.boxes import region
from cimnli.judge.inspector import Sighting
from cimnli.judge.sources import Source

MAX_DRIFT = 0.5  # of an object that keeps its place, in the world's units, where a small object is 0.7 wide
PLAUSIBLE = 0.1  # the chance from which a value that should not have changed counts as unchanged
# Mean differences from the source, in levels of 255, below which an object is the one that stood there.
_UNTOUCHED = 2
_UNTOUCHED_IF_UNSEEN = 5  # for one that the inspector can't see in the source either
_TOO_FAR = 1000.0


class Pairing:
    """Objects are indices into the source scene's. What the inspector misreads in the source is not held against
    the output, and pixels that didn't change overrule it."""

    def __init__(
        self, source: Source, image: Image.Image, seen: Sequence[Sighting], seen_before: Sequence[Sighting]
    ) -> None:
        """`image` is the corrected output. The sightings are the inspector's, in that and in the source."""
        self.source = source
        self.things = source.scene.objects
        self._difference = np.asarray(image, np.int16) - np.asarray(source.image)  # [H, W, 3]
        self.before, phantoms = _pair(self.things, seen_before)
        self.now, extras = _pair(self.things, seen)
        # An object that the inspector misplaces or imagines in the source, it misplaces or imagines here too.
        self.extras = [extra for extra in extras if not self._imagined(extra, phantoms)]

    def present(self, index: int) -> bool:
        return index in self.now or self.untouched(index)

    def untouched(self, index: int) -> bool:
        """Whether the pixels in its box are still the source's."""
        levels = _UNTOUCHED if index in self.before else _UNTOUCHED_IF_UNSEEN
        return self._change(self.source.boxes[index]) < levels

    def altered(self, index: int) -> list[str]:
        """The attributes of a present object that are neither the scene's nor what was read in the source."""
        if index not in self.now or self.untouched(index):
            return []
        seen = self.now[index]
        truth = self.things[index].attributes
        unlikely = [name for name, value in truth.items() if seen.chances[value] < PLAUSIBLE]
        return [name for name in unlikely if not self.read_before(index, name)]

    def read_before(self, index: int, attribute: str) -> bool:
        """Whether the inspector read the same value in the source as it reads now."""
        if index not in self.before:
            return False
        return self.before[index].attributes.get(attribute) == self.now[index].attributes.get(attribute)

    def name(self, index: int) -> str:
        return f"the {spelled(self.things[index].attributes)}"

    def _imagined(self, extra: Sighting, phantoms: Sequence[Sighting]) -> bool:
        known = any(math.dist(extra.ground, phantom.ground) <= MAX_DRIFT for phantom in phantoms)
        return self._change(extra.box) < (_UNTOUCHED_IF_UNSEEN if known else _UNTOUCHED)

    def _change(self, box: Floats) -> float:
        """Smoothed, so that sharpening, blur and grain cancel."""
        smoothed = ndimage.gaussian_filter(self._difference[region(box, 2)].astype(np.float32), 1.2, axes=(0, 1))
        return float(np.abs(smoothed).mean())


def spelled(attributes: Mapping[str, str]) -> str:
    return " ".join(attributes.values())


def _pair(things: Sequence[SceneObject], sightings: Sequence[Sighting]) -> tuple[dict[int, Sighting], list[Sighting]]:
    """Each object's sighting within MAX_DRIFT, by its index, and the sightings left over."""
    costs = np.full((len(things), len(sightings)), _TOO_FAR)
    for i, thing in enumerate(things):
        for j, seen in enumerate(sightings):
            if (distance := math.dist(thing.position[:2], seen.ground)) <= MAX_DRIFT:
                costs[i, j] = distance + sum(1 - seen.chances[value] for value in thing.attributes.values())
    pairs = {int(i): int(j) for i, j in zip(*linear_sum_assignment(costs), strict=True) if costs[i, j] < _TOO_FAR}
    return {i: sightings[j] for i, j in pairs.items()}, [s for j, s in enumerate(sightings) if j not in pairs.values()]
