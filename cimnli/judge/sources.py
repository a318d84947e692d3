"""A source image, with all that is worked out once to hold outputs against it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from cimnli.datasets.camera import Floats
from cimnli.datasets.scenes import Scene, Size
from cimnli.datasets.storage.split import Split
from cimnli.generation.studios import STUDIOS
from cimnli.judge.alignment import Alignment, align
from cimnli.judge.registration import Registration
from cimnli.judge.sharpness import detail_of, sharpness, unsharpened
from cimnli.judge.tone import ToneCorrection, fit_tone
from cimnli.judge.views import CLEVR_VIEW, View, view_of

_KEPT_PIXELS = 2**24  # of the latest sources, at each size: 16 of a megapixel, or 218 at 320x240
_SHARP_EDGE = 36  # levels of 255, between pixels that are two apart


@dataclass(frozen=True)
class Aligned:
    alignment: Alignment
    frame: Image.Image  # the output in the source's frame and at its size or the judged one, but in its own tone
    correction: ToneCorrection | None  # None past the limits of alignment


class Source:
    """`image`, `labels` and `boxes` are at the judged size: the networks' width, in the dataset's own shape."""

    def __init__(
        self, scene: Scene, original: Image.Image, mask: Image.Image, view: View = CLEVR_VIEW, *, scenic: bool = False
    ) -> None:
        self.scene = scene
        self.view = view
        scale = view.frame[0] / original.width
        size = (view.frame[0], round(original.height * scale))
        self.image = _resized(original, size)
        self.labels = np.asarray(mask.resize(size, Image.Resampling.NEAREST))  # 0 on the floor, k + 1 on object k
        self.boxes = np.array([thing.box for thing in scene.objects]) * scale  # [N, 4]
        self._original_size = original.size
        self._scenic = scenic

    @cached_property
    def sharpness(self) -> Floats:
        return sharpness(self.image, self.boxes)

    @cached_property
    def scenery(self) -> NDArray[np.bool_]:
        """[H, W]: near a sharp edge that is no object's, as of a cloud or a hard shadow."""
        if not self._scenic:
            return np.zeros(self.labels.shape, bool)
        steps = ndimage.morphological_gradient(np.asarray(self.image), (3, 3, 1)).max(2)
        edges = (steps > _SHARP_EDGE) & (ndimage.maximum_filter(self.labels, 13) == 0)
        return ndimage.maximum_filter(edges, 13)

    @cached_property
    def _detail(self) -> NDArray[np.float32]:
        return detail_of(self.image)

    def aligned(self, alignment: Alignment, frame: Image.Image) -> Aligned:
        """From what `alignment.frame` gave. The result is at the judged size."""
        frame = _resized(frame, self.image.size)
        correction = None if alignment.fault else fit_tone(self.image, frame, self.labels, self.shown(alignment))
        return Aligned(alignment, frame, correction)

    def corrected(self, output: Aligned) -> Image.Image:
        """The output at the judged size, in the source's tone and no sharper."""
        assert output.correction
        toned = output.correction.applied(_resized(output.frame, self.image.size), self.shown(output.alignment))
        return unsharpened(toned, self._detail, self.boxes)

    def shown(self, alignment: Alignment) -> NDArray[np.bool_]:
        """[H, W]: the pixels of the aligned frame that come from the output."""
        sides = zip(self.image.size, self._original_size, strict=True)
        columns, rows = ((2 * np.arange(side) + 1) * original // (2 * side) for side, original in sides)  # the nearest
        return alignment.shown(self._original_size).take(rows, 0).take(columns, 1)


class Sources:
    """A split's, by scene id. Many more are kept at the judged size than at their own."""

    def __init__(self, split: Split) -> None:
        self.split = split
        self._view = view_of(split)
        keeping = lru_cache(max(1, _KEPT_PIXELS // math.prod(split.manifest.settings.size)))
        self.original = keeping(split.image)
        self._mask = keeping(split.mask)
        self._registration = keeping(lambda scene_id: Registration(self.original(scene_id), self._mask(scene_id)))
        self._source = lru_cache(_KEPT_PIXELS // math.prod(self._view.frame))(self._load)

    def __getitem__(self, scene_id: str) -> Source:
        return self._source(scene_id)

    def align(self, scene_id: str, output: Image.Image) -> Alignment:
        return align(output, self._registration(scene_id))

    def _load(self, scene_id: str) -> Source:
        scenic = STUDIOS[self.split.domain.studio].scenic
        scene = self.split.scenes[scene_id]
        return Source(scene, self.original(scene_id), self._mask(scene_id), self._view, scenic=scenic)


def _resized(image: Image.Image, size: Size) -> Image.Image:
    """Bicubically. PyTorch agrees with Pillow to a level, and takes a quarter of the time."""
    if image.size == size:
        return image
    pixels = torch.from_numpy(np.array(image))[None].permute(0, 3, 1, 2)  # [1, 3, H, W], with channels last in memory
    [resized] = F.interpolate(pixels, size[::-1], mode="bicubic", antialias=True)
    return Image.fromarray(resized.permute(1, 2, 0).numpy())
