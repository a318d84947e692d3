"""Renders a source in two layers, and each target as what its edit changes in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from scipy.ndimage import distance_transform_edt, gaussian_filter, maximum_filter

from cimnli.datasets.camera import Floats
from cimnli.datasets.scenes import Difference, Scene, Setup, Size, Solid
from cimnli.generation.blender.cycles import Cycles
from cimnli.generation.blender.studio import Studio
from cimnli.generation.influence import influence
from cimnli.generation.qualities import Exposure, Quality
from cimnli.generation.raycast import cast_mask

# In pixels.
_OVERSCAN = 4  # the denoiser stains the edge of its frame, so that much is cut off
_RING, _FADE = 5, 3  # an object's surroundings, and their outer part that blends
_MARGIN = 1.5  # keeps the stencil out of the ring's pixel filter
# The same around all that an edit can change, at half the resolution. With less context the denoiser leaves blotches.
_INFLUENCE_RING, _INFLUENCE_MARGIN = 4, 6
_SMOOTHING, _SPREAD = 1.5, 5  # of a difference, before it counts as a change, and after
_NOISE = 1.0  # levels of 255: a smaller difference is dropped, and one twice as large is kept whole


@dataclass(frozen=True)
class _Layers:
    half: Image.Image  # the whole scene at half the resolution, with the overscan
    ground: Image.Image  # that, enlarged
    objects: Image.Image  # in full, but valid only on the objects and their rings
    distance: Floats  # [H, W]: from the nearest object

    @property
    def image(self) -> Image.Image:
        return _faded_in(self.objects, self.ground, self.distance, _RING)


class Renderer:
    """It keeps the last source's layers, since a source's targets follow it."""

    def __init__(self, studio: Studio, quality: Quality, threads: int, gpu: int | None = None) -> None:
        self.studio = studio
        self._quality = quality
        most_samples = max(each.samples for each in (quality.objects, quality.ground) if each)
        self._cycles = Cycles(self.studio, most_samples, threads, gpu)
        self._last: tuple[object, _Layers] | None = None
        self._whole: tuple[object, Image.Image] | None = None  # in place of layers, where targets are patched

    def render(self, scene: Scene) -> Image.Image:
        solids = [thing.solid for thing in scene.objects]
        if self._quality.patched_targets:
            return self._patched(scene, solids)
        if (ground := self._quality.ground) is None:
            self.studio.arrange(scene, solids)
            return self._cycles.expose(self._quality.objects, scene.image_size)
        if scene.difference is None:
            return self._source(ground, scene.setup, solids, scene.image_size).image
        source = self._source(ground, scene.setup, scene.difference.undone(solids), scene.image_size)
        return self._target(ground, scene.setup, solids, scene.difference, source).image

    def _patched(self, scene: Scene, solids: list[Solid]) -> Image.Image:
        setup, size, difference = scene.setup, scene.image_size, scene.difference
        unedited = difference.undone(solids) if difference else solids
        if not (self._whole and self._whole[0] == (setup, unedited, size)):
            self.studio.arrange(setup, unedited)
            self._whole = (setup, unedited, size), self._cycles.expose(self._quality.objects, size)
        source = self._whole[1]
        if difference is None:
            return source
        new = [solid for solid in solids if solid.id in difference.new]
        region = influence(setup, self.studio.shadow_casters(setup), solids, difference.old, new, size)
        distance = _distance(region)
        if not region.any():
            return source
        self.studio.arrange(setup, solids)
        fresh = self._cycles.expose(self._quality.objects, size, opening=distance <= _RING + _MARGIN)
        return _faded_in(fresh, source, distance, _RING)

    def _source(self, exposure: Exposure, setup: Setup, solids: list[Solid], size: Size) -> _Layers:
        if self._last and self._last[0] == (setup, solids, size):
            return self._last[1]
        self.studio.arrange(setup, solids)
        half = self._half(exposure, size)
        ground = objects = _enlarged(half, size)
        distance = _distance(cast_mask(solids, setup.camera, size) > 0)
        if (opening := distance <= _RING + _MARGIN).any():
            objects = self._cycles.expose(self._quality.objects, size, opening=opening)
        self._last = (setup, solids, size), _Layers(half, ground, objects, distance)
        return self._last[1]

    def _target(
        self, exposure: Exposure, setup: Setup, solids: Sequence[Solid], difference: Difference, source: _Layers
    ) -> _Layers:
        size = source.ground.size
        new = [solid for solid in solids if solid.id in difference.new]
        self.studio.arrange(setup, solids)

        # Shadows and reflections: at half the resolution, wherever the edit can show.
        half = source.half
        inner = half.width - 2 * _OVERSCAN, half.height - 2 * _OVERSCAN
        region = influence(setup, self.studio.shadow_casters(setup), solids, difference.old, new, inner)
        from_influence = _distance(np.pad(region, _OVERSCAN, "edge"))
        if (opening := from_influence <= _INFLUENCE_RING + _INFLUENCE_MARGIN).any():
            fresh = _faded_in(self._half(exposure, size, opening), half, from_influence, _INFLUENCE_RING)
            half = _where_it_differs(fresh, half)
        ground = _enlarged(half, size)
        gained, lost = ImageChops.subtract(ground, source.ground), ImageChops.subtract(source.ground, ground)
        objects = ImageChops.subtract(ImageChops.add(source.objects, gained), lost)

        # In full: the edited objects, and whatever lies in their rings or in those of the objects that they replace.
        distance = _distance(cast_mask(solids, setup.camera, size) > 0)
        from_edit = _distance(cast_mask([*difference.old, *new], setup.camera, size) > 0)
        from_both = np.maximum(distance, from_edit)
        if (from_both < _RING + 0.5).any():
            fresh = self._cycles.expose(self._quality.objects, size, opening=from_both <= _RING + _MARGIN)
            # Beyond the source's own rings there is nothing to fade into.
            objects = _faded_in(fresh, objects, np.where(source.distance > _RING + 0.5, 0, from_edit), _RING)
        return _Layers(half, ground, objects, distance)

    def _half(self, exposure: Exposure, size: Size, opening: NDArray[np.bool_] | None = None) -> Image.Image:
        width, height = (math.ceil(side / 2) + 2 * _OVERSCAN for side in size)
        return self._cycles.expose(exposure, (width, height), size[0] / 2 / width, opening)


def _enlarged(half: Image.Image, size: Size) -> Image.Image:
    left, top = (half.width - size[0] / 2) / 2, (half.height - size[1] / 2) / 2
    return half.resize(size, Image.Resampling.BICUBIC, box=(left, top, half.width - left, half.height - top))


def _where_it_differs(fresh: Image.Image, old: Image.Image) -> Image.Image:
    """The denoiser draws the same samples a little differently behind a stencil, and that is no effect of the edit."""
    difference = np.asarray(fresh, np.float32) - np.asarray(old)  # [H, W, 3]
    size = np.abs(gaussian_filter(difference, _SMOOTHING, axes=(0, 1)))
    weight = np.clip((np.maximum.reduce([*size.transpose(2, 0, 1)]) - _NOISE) / _NOISE, 0, 1)
    weight = gaussian_filter(maximum_filter(weight, _SPREAD), _SMOOTHING)
    return Image.composite(fresh, old, Image.fromarray((weight * 255).round().astype(np.uint8)))


def _distance(region: NDArray[np.bool_]) -> Floats:
    """[H, W]: from each pixel to the region. It is infinite well beyond any ring."""
    distance = np.full(region.shape, np.inf)
    if region.any():
        rows, columns = (np.flatnonzero(region.any(axis)) for axis in (1, 0))
        window = tuple(slice(max(0, used[0] - 2 * _RING), used[-1] + 2 * _RING) for used in (rows, columns))
        distance[window] = distance_transform_edt(~region[window])
    return distance


def _faded_in(over: Image.Image, under: Image.Image, distance: Floats, ring: float) -> Image.Image:
    weight = np.clip((ring + 0.5 - distance) / _FADE, 0, 1)
    return Image.composite(over, under, Image.fromarray((weight * 255).round().astype(np.uint8)))
