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
from cimnli.judge.tone import Tone, ToneCorrection
from cimnli.judge.views import CLEVR_VIEW, View, view_of

_KEPT_PIXELS = 2**24  # of the latest sources: 16 of a megapixel, or 218 at 320x240
_SHARP_EDGE = 36  # levels of 255, between pixels that are two apart


@dataclass(frozen=True)
class Aligned:
    alignment: Alignment
    frame: Image.Image  # the output in the source's frame and at its size or the judged one, but in its own tone


class Source:
    """`image`, `labels` and `boxes` are at the judged size: the networks' width, in the dataset's own shape."""

    def __init__(
        self, scene: Scene, original: Image.Image, mask: Image.Image, view: View = CLEVR_VIEW, *, scenic: bool = False
    ) -> None:
        self.scene = scene
        self.original = original
        self.view = view
        scale = view.frame[0] / original.width
        size = (view.frame[0], round(original.height * scale))
        self.image = _resized(original, size)
        self.labels = np.asarray(mask.resize(size, Image.Resampling.NEAREST))  # 0 on the floor, k + 1 on object k
        self.boxes = np.array([thing.box for thing in scene.objects]) * scale  # [N, 4]
        self._mask = mask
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

    @cached_property
    def _registration(self) -> Registration:
        return Registration(self.original, self._mask)

    def align(self, output: Image.Image) -> Aligned:
        alignment = align(output, self._registration)
        return Aligned(alignment, alignment.frame(output, self.original))

    def at_judged_size(self, output: Aligned) -> Aligned:
        return Aligned(output.alignment, _resized(output.frame, self.image.size))

    def fit_tone(self, output: Aligned) -> ToneCorrection:
        return ToneCorrection(self.image, self.at_judged_size(output).frame, self.labels, self.shown(output.alignment))

    def corrected(self, output: Aligned) -> tuple[Image.Image, Tone]:
        """The output at the judged size, in the source's tone and no sharper. Also how its tone differed."""
        correction = self.fit_tone(output)
        return unsharpened(correction.corrected(), self._detail, self.boxes), correction.tone

    def shown(self, alignment: Alignment) -> NDArray[np.bool_]:
        """[H, W]: the pixels of the aligned frame that come from the output."""
        shown = Image.fromarray(alignment.shown(self.original.size))
        return np.asarray(shown.resize(self.image.size, Image.Resampling.NEAREST))


class Sources:
    """A split's, by scene id."""

    def __init__(self, split: Split) -> None:
        view = view_of(split)
        scenic = STUDIOS[split.domain.studio].scenic
        self._source = lru_cache(max(1, _KEPT_PIXELS // math.prod(split.manifest.settings.size)))(
            lambda name: Source(split.scenes[name], split.image(name), split.mask(name), view, scenic=scenic)
        )

    def __getitem__(self, scene_id: str) -> Source:
        return self._source(scene_id)


def _resized(image: Image.Image, size: Size) -> Image.Image:
    """Bicubically. PyTorch agrees with Pillow to a level, and takes a quarter of the time."""
    if image.size == size:
        return image
    pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1)  # [3, H, W]
    [resized] = F.interpolate(pixels[None], size[::-1], mode="bicubic", antialias=True)
    return Image.fromarray(resized.permute(1, 2, 0).numpy())
