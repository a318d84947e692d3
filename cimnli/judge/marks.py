"""Whose artifacts they are: the edit's, another object's, or the floor's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cimnli.judge.boxes import region
from cimnli.judge.edits import Demand
from cimnli.judge.reading import Reading
from cimnli.judge.sources import Source
from cimnli.learning.detector import STRIDE

# The artifact detector's logit from which a cell is marked. It is higher where the source says less of what is right.
THRESHOLD = 2.25
SAME_SHADING_THRESHOLD = 1.0  # on an edited object that keeps its outline and its shading
MIRROR_THRESHOLD = 4.0  # on another object that may reflect the edit
SCENERY_THRESHOLD = 5.5  # on a sharp edge of the background, where half a pixel of misalignment looks like a mark
_EDIT_MARGIN = 5  # pixels around the edited object's boxes that belong to the edit
_OWNERS_SHARE = 0.3  # of a mark, or of what it lies on: a smaller part is the mark spilling over
_FLOOR = 0  # as an owner. k + 1 is the source's object k, and -1 - k is the place of demand k.


@dataclass(frozen=True)
class Marks:
    edits: Sequence[float]  # for each demand, the share of its place that is marked
    floor: float  # likewise
    objects: Sequence[int]  # the other objects that are marked


def find_marks(source: Source, output: Reading, demands: Sequence[Demand]) -> Marks:
    height, width = output.artifacts.shape

    def by_cell(pixels: NDArray[Any]) -> NDArray[Any]:
        return pixels[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE][:height, :width]

    owners = by_cell(_owners(source, demands))
    # Not at the seam where the source fills in for what the output lacks.
    judged = ndimage.binary_erosion(by_cell(source.shown(output.alignment)), border_value=1)
    marked = output.artifacts > _thresholds(owners, by_cell(source.scenery), source, demands)
    marks, count = ndimage.label(judged & marked)
    shares: dict[int, float] = {}
    for number in range(1, count + 1):
        mark = marks == number
        found, cells = np.unique(owners[mark], return_counts=True)
        if found.tolist() == [_FLOOR] and cells.sum() <= source.view.speck:
            continue
        for owner, part in zip(found.tolist(), cells.tolist(), strict=True):
            share = part / np.count_nonzero(owners == owner)
            if part == cells.max() or max(part / cells.sum(), share) >= _OWNERS_SHARE:
                shares[owner] = shares.get(owner, 0) + share
    edits = [shares.get(-1 - k, 0) for k in range(len(demands))]
    return Marks(edits, shares.get(_FLOOR, 0), sorted(owner - 1 for owner in shares if owner > 0))


def _thresholds(
    owners: NDArray[np.int16], scenery: NDArray[np.bool_], source: Source, demands: Sequence[Demand]
) -> NDArray[np.float64]:
    mirrors = [k + 1 for k, thing in enumerate(source.scene.objects) if thing.look.reflective]
    same_shading = [-1 - k for k, demand in enumerate(demands) if demand.same_shading]
    places = [np.isin(owners, mirrors), np.isin(owners, same_shading), scenery & (owners == _FLOOR)]
    return np.select(places, [MIRROR_THRESHOLD, SAME_SHADING_THRESHOLD, SCENERY_THRESHOLD], THRESHOLD)


def _owners(source: Source, demands: Sequence[Demand]) -> NDArray[np.int16]:
    """[H, W]. An object owns its outline too, and the edit owns whatever it covers."""
    labels = source.labels.astype(np.int16)
    owners = np.where(labels > 0, labels, ndimage.maximum_filter(labels, 5))
    for k, demand in enumerate(demands):
        boxes = [] if demand.subject is None else [source.boxes[demand.subject]]
        for box in [*boxes, demand.drawn.box] if demand.drawn else boxes:
            around = region(box, _EDIT_MARGIN)
            owners[around][labels[around] == 0] = -1 - k
        if demand.subject is not None:
            owners[labels == demand.subject + 1] = -1 - k
        if demand.drawn:
            box = demand.drawn.box
            behind = [index + 1 for index, other in enumerate(source.boxes) if other[3] < box[3]]
            owners[region(box)][np.isin(labels[region(box)], behind)] = -1 - k
    return owners
