"""Faults of the picture as a whole: another background, too large a change of tone, and blur."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from cimnli.judge.boxes import region
from cimnli.judge.faults import Fault, FaultKind
from cimnli.judge.marks import Marks
from cimnli.judge.reading import Reading
from cimnli.judge.sources import Source
from cimnli.judge.tone import Tone

# Of the floor's change of tone, in levels of 255.
MAX_BRIGHTNESS = 60
MAX_TINT = 45
MAX_GRADIENT = 60
MAX_UNSHARED = 18  # in any channel: a larger change must show on the objects too,
MIN_SHARED = 0.4  # by this much
MAX_MARKED_FLOOR = 0.15  # a share: beyond it, the floor is not marked but replaced
# Against the source's.
MIN_FLOOR_SHADING = 0.45
MIN_SHARPNESS = 0.72  # about a blur of radius 2 at a width of 320

_CELL = 8  # pixels that are averaged, each way, so that grain doesn't pass for shading


def whole_picture_faults(source: Source, output: Reading, marks: Marks, sharpness: Sequence[float]) -> Iterator[Fault]:
    """`sharpness` is that of each unedited object that is still there, against the source's."""
    tone = output.tone
    floor_alone = abs(tone.brightness) + tone.tint / 2 > MAX_UNSHARED and tone.shared < MIN_SHARED
    excess = _tone_past_limit(tone)
    if excess and not floor_alone:
        yield Fault(FaultKind.TONE_PAST_LIMIT, detail=excess)
    elif floor_alone or marks.floor > MAX_MARKED_FLOOR or floor_shading(source, output) < MIN_FLOOR_SHADING:
        yield Fault(FaultKind.BACKGROUND)
    if sharpness and np.median(sharpness) < MIN_SHARPNESS:
        yield Fault(FaultKind.BLURRED)


def floor_shading(source: Source, output: Reading) -> float:
    """How much light and shadow lie on the floor, against the source's. Other lamps move them; a new floor has none."""
    floor = (source.labels == 0) & source.shown(output.alignment)
    for seen in output.sightings:
        floor[region(seen.box)] = False
    clear = np.asarray(Image.fromarray(ndimage.minimum_filter(floor, 5)).convert("L").reduce(_CELL)) == 255
    before, after = (_curvature(image, clear) for image in (source.image, output.image))
    return (after + 0.01) / (before + 0.01)


def _curvature(image: Image.Image, clear: NDArray[np.bool_]) -> float:
    """The mean second difference between cells that are two apart. A flat floor has none, and nor has a gradient."""
    light = np.asarray(image.convert("F").reduce(_CELL))
    bends = []
    for values, usable in ((light, clear), (light.T, clear.T)):
        bend = values[:-4] - 2 * values[2:-2] + values[4:]
        bends.append(np.abs(bend[usable[:-4] & usable[2:-2] & usable[4:]]))
    return float(np.concatenate([*bends, [0]]).mean())


def _tone_past_limit(tone: Tone) -> str | None:
    changes = {
        "brighter" if tone.brightness > 0 else "darker": (abs(tone.brightness), MAX_BRIGHTNESS),
        "tinted": (tone.tint, MAX_TINT),
        "unevenly lit": (tone.gradient, MAX_GRADIENT),
    }
    past = (f"{way} by {levels:.0f} levels, past {limit}" for way, (levels, limit) in changes.items() if levels > limit)
    return next(past, None)
