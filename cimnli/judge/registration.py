"""Finds where the source's frame lies in an output: a scale and a shift for each axis.

The floor is nearly featureless, so only the objects and their outlines are matched. A coarse search by
cross-correlation finds them, and Gauss-Newton steps refine the fit. No object is assumed to be unedited:
each counts by how well it matches.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage

from cimnli.datasets.scenes import Size

Array = NDArray[np.float32]

_SEARCH_WIDTH = 64  # pixels across the source, in the search
_SEARCH_CANVAS = 96  # so the search reaches a quarter of the width to each side
_SEARCH_ZOOMS = (0.66, 1.55)  # well past the judge's limits, so that a verdict can say how far past
_SEARCH_STEP = 1.07
_CANDIDATES = 3  # of each search, which are refined in turn
_REFINING_WIDTHS = (80, 160)
_REFINING_STEPS = 5
_POINTS_PER_OBJECT = 120
_CONTRAST = 8  # levels of 255, from which an edge counts in full, whatever the output's tone
_OUTLIER = 0.25  # a point's residual at which its weight halves

# A match is a correlation between the source's edges and the output's, from 0 to 1.
_SURE_MATCH = 0.85  # an object with it is an anchor, and once half of them are, the search ends
_UNMOVED_MATCH = 0.5  # once half of the objects have it before any fitting, there is nothing to search for
_LEAST_MATCH = 0.28  # averaged over the objects; below it, the output doesn't show this scene
_LEAST_GAIN = 0.01  # over the output as it is: without that much, nothing is moved
_SEARCH_GAIN = 0.1  # that a distant fit needs over a likelier one with as many anchors


@dataclass(frozen=True)
class Placement:
    """The source's frame within the output, in shares of the output's width and height."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0

    def covered(self, size: Size, margin: int = 0) -> tuple[int, int, int, int]:
        """The box of a frame of `size` that the output shows, less a margin all round."""
        start = np.array([-self.left / self.width, -self.top / self.height])
        end = start + 1 / np.array([self.width, self.height])
        left, top = np.ceil(start.clip(0, 1) * size).astype(int) + margin
        right, bottom = np.floor(end.clip(0, 1) * size).astype(int) - margin
        return int(left), int(top), int(right), int(bottom)

    def pasted(self, output: Image.Image, background: Image.Image, margin: int = 0) -> Image.Image:
        """The output in the source's frame. `background` sets the size, and shows where the output doesn't reach."""
        frame = background.copy()
        left, top, right, bottom = box = self.covered(frame.size, margin)
        if right > left and bottom > top:
            shares = np.reshape(box, (2, 2)) / frame.size * (self.width, self.height) + (self.left, self.top)
            x0, y0, x1, y1 = (shares.clip(0, 1) * output.size).ravel()
            part = output.resize((right - left, bottom - top), Image.Resampling.BICUBIC, (x0, y0, x1, y1))
            frame.paste(part, (left, top))
        return frame


WHOLE = Placement()  # the output as it is, stretched to the source's shape


@dataclass(frozen=True)
class _Fit:
    placement: Placement
    matches: Array  # [objects]

    @property
    def match(self) -> float:
        return float(self.matches.mean())

    @property
    def anchors(self) -> int:
        return int(np.count_nonzero(self.matches >= _SURE_MATCH))

    def half_match(self, match: float) -> bool:
        """Whether half of the objects match so well, and at least two."""
        return int(np.count_nonzero(self.matches >= match)) >= max(2, len(self.matches) / 2)

    def beats(self, likelier: "_Fit") -> bool:
        """Never by one object alone: any scale can be made to fit one, and a moved object would pass for a zoom."""
        if self.anchors > likelier.anchors:
            return self.match > likelier.match
        return self.anchors == likelier.anchors != 1 and self.match > likelier.match + _SEARCH_GAIN


class Registration:
    """What is worked out once for a source. `mask` is 0 on the floor, and k + 1 on object k."""

    def __init__(self, source: Image.Image, mask: Image.Image) -> None:
        self.shape = source.width / source.height
        self._levels = [_Level(source, mask, width) for width in _REFINING_WIDTHS]
        self._size = _size_at(source, _SEARCH_WIDTH)
        edges = _edges(source.resize(self._size, Image.Resampling.BICUBIC))
        labels = _surroundings(mask, self._size)
        edges *= np.where(labels > 0, np.bincount(labels.ravel())[labels] ** -0.75, 0)[..., None]  # so small ones count
        self._spectrum = np.conj(fft.rfft2(_centred(edges), axes=(0, 1)))

    def place(self, output: Image.Image) -> Placement:
        """WHOLE unless another placement is clearly better."""
        width, height = (side // max(1, side // (2 * _REFINING_WIDTHS[-1])) for side in output.size)
        small = output.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=1)
        whole = self._levels[-1].refine(small, WHOLE, steps=0)
        best = self._refine(small, WHOLE)
        searches = (self._search(small, scales) for scales in self._scales(output.width / output.height / self.shape))
        candidates = chain.from_iterable(() if whole.half_match(_UNMOVED_MATCH) else searches)
        while not best.half_match(_SURE_MATCH) and (start := next(candidates, None)):
            found = self._refine(small, start)
            if found.beats(best):
                best = found
        return best.placement if best.match >= max(_LEAST_MATCH, whole.match + _LEAST_GAIN) else WHOLE

    def _refine(self, output: Image.Image, start: Placement) -> _Fit:
        coarse, fine = self._levels
        return fine.refine(output, coarse.refine(output, start, _REFINING_STEPS).placement, _REFINING_STEPS)

    def _scales(self, wider: float) -> Iterator[list[tuple[float, float]]]:
        """Widths and heights to search, for an output whose shape is `wider` times the source's."""
        least, most = _SEARCH_ZOOMS
        stretched = [(zoom, zoom) for zoom in _ladder(least, most)]
        # Undistorted, it lies between extended and cropped.
        undistorted = [(width, width * wider) for width in _ladder(least / max(wider, 1), most / min(wider, 1))]
        yield stretched if 1 / _SEARCH_STEP < wider**2 < _SEARCH_STEP else stretched + undistorted
        # Rarer, and slower to search: cropped or extended, and then stretched.
        yield list(product(_ladder(least, most), _ladder(least, most)))

    def _search(self, output: Image.Image, scales: list[tuple[float, float]]) -> list[Placement]:
        """The best few of these scales, each at its best shift."""
        width, height = self._size
        middle_width, middle_height = np.median(scales, axis=0)
        base = (round(width / middle_width), round(height / middle_height))
        edges = Image.fromarray((_edges(output.resize(base, Image.Resampling.BICUBIC)) * 127 + 128).astype(np.uint8))
        found = {}
        for scale_x, scale_y in scales:
            wide, high = round(width / scale_x), round(height / scale_y)
            scaled = np.asarray(edges.resize((wide, high), Image.Resampling.BILINEAR), np.float32) - 128
            spectrum = np.einsum("yxc,yxc->yx", fft.rfft2(_centred(scaled), axes=(0, 1)), self._spectrum)
            correlation = fft.irfft2(spectrum)
            peak = np.array(np.unravel_index(correlation.argmax(), correlation.shape))
            down, across = (peak + _SEARCH_CANVAS // 2) % _SEARCH_CANVAS - _SEARCH_CANVAS // 2
            left, top = across + wide // 2 - width // 2, down + high // 2 - height // 2
            found[Placement(left / wide, top / high, width / wide, height / high)] = correlation.max()
        return sorted(found, key=found.__getitem__, reverse=True)[:_CANDIDATES]


class _Level:
    """The source's strongest edges along each object's outline, at one resolution."""

    def __init__(self, source: Image.Image, mask: Image.Image, width: int) -> None:
        self._size = _size_at(source, width)
        self._source = source.resize(self._size, Image.Resampling.BICUBIC)
        edges = _edges(self._source)
        along_y, along_x = np.gradient(edges, axis=(0, 1))
        strength = (along_x**2 + along_y**2).sum(2).ravel()
        # Only outlines: reflections inside an object change with the light.
        surroundings = _surroundings(mask, self._size)
        inside = ndimage.minimum_filter(surroundings, 7) == ndimage.maximum_filter(surroundings, 7)
        labels = np.where(inside, 0, surroundings).ravel()
        regions = [np.flatnonzero(labels == label) for label in np.unique(labels[labels > 0])]
        chosen = [region[np.argsort(-strength[region])[:_POINTS_PER_OBJECT]] for region in regions]
        self._object = np.repeat(np.arange(len(chosen)), [len(points) for points in chosen])  # [P]
        rows, columns = np.divmod(np.concatenate(chosen), width)
        self._points = np.stack([columns, rows], 1) + 0.5  # [P, 2]
        self._edges = edges[rows, columns]  # [P, 3]
        # How each point's edges answer to a shift along x and y, and to a scaling about the points' centre.
        self._centre = self._points.mean(0)
        gradients = np.stack([along_x[rows, columns], along_y[rows, columns]], 2)  # [P, 3, 2]
        jacobian = np.concatenate([gradients, gradients * (self._points - self._centre)[:, None]], 2)
        self._jacobian = np.ascontiguousarray(jacobian.reshape(-1, 4).T)  # [4, 3P]

    def refine(self, output: Image.Image, start: Placement, steps: int) -> _Fit:
        # Plain grey where the output doesn't reach: the source would match itself there.
        edges = _edges(start.pasted(output, Image.new("RGB", self._size, (120, 120, 120))))
        shift = np.zeros(2)
        scale = np.ones(2)
        for step in range(steps + 1):
            found = _sampled(edges, self._centre + (self._points - self._centre) * scale + shift)
            matches = self._matches(found)
            if step < steps:
                change = self._step(found - self._edges, matches)
                shift -= change[:2]
                scale -= change[2:].clip(-0.05, 0.05)
        corner = (self._centre * (1 - scale) + shift) / self._size
        left, top = (start.left, start.top) + corner * (start.width, start.height)
        return _Fit(Placement(left, top, start.width * scale[0], start.height * scale[1]), matches)

    def _step(self, residuals: Array, matches: Array) -> Array:
        """Gauss-Newton with Cauchy's weights. An object that matches badly, as the edited one does, has little say."""
        weights = (matches[self._object] ** 4 + 1e-3) / (1 + (residuals**2).mean(1) / _OUTLIER**2)
        weighted = self._jacobian * weights.repeat(3)
        hessian = np.einsum("ip,jp->ij", weighted, self._jacobian)  # `@` would wake BLAS's threads
        return np.linalg.solve(hessian + 1e-4 * np.eye(4), np.einsum("ip,p->i", weighted, residuals.ravel()))

    def _matches(self, found: Array) -> Array:
        def by_object(a: Array, b: Array) -> Array:
            return np.bincount(self._object, (a * b).sum(1)).astype(np.float32)

        norms = np.sqrt(by_object(found, found) * by_object(self._edges, self._edges))
        return (by_object(found, self._edges) / (norms + 1e-6)).clip(0)


def _edges(image: Image.Image) -> Array:
    """[H, W, 3] from -1 to 1: a difference of Gaussians, flattened so that strong and weak edges count alike."""
    fine = ndimage.gaussian_filter(np.asarray(image, np.float32), 0.8, radius=2, axes=(0, 1))
    detail = fine - ndimage.gaussian_filter(fine, 2, radius=4, axes=(0, 1))
    return detail / np.sqrt(detail**2 + _CONTRAST**2)


def _surroundings(mask: Image.Image, size: Size) -> NDArray[np.uint8]:
    """The mask with each object grown by two pixels, to take in both sides of its outline."""
    labels = np.asarray(mask.resize(size, Image.Resampling.NEAREST))
    return np.where(labels > 0, labels, ndimage.maximum_filter(labels, 5))


def _sampled(values: Array, points: Array) -> Array:
    """[P, 3]: bilinearly, at points [P, 2] given as x and y."""
    coordinates = points.T[::-1] - 0.5
    channels = [ndimage.map_coordinates(values[..., c], coordinates, order=1, mode="nearest") for c in range(3)]
    return np.stack(channels, 1)


def _centred(values: Array) -> Array:
    """In the middle of the search's canvas, cut or padded with zeros."""
    canvas = np.zeros((_SEARCH_CANVAS, _SEARCH_CANVAS, 3), np.float32)
    top, left = (_SEARCH_CANVAS // 2 - side // 2 for side in values.shape[:2])
    inside = values[max(0, -top) :, max(0, -left) :][:_SEARCH_CANVAS, :_SEARCH_CANVAS]
    canvas[max(0, top) :, max(0, left) :][: inside.shape[0], : inside.shape[1]] = inside
    return canvas


def _ladder(least: float, most: float) -> list[float]:
    return np.exp(np.arange(np.log(least), np.log(most), np.log(_SEARCH_STEP))).tolist()


def _size_at(image: Image.Image, width: int) -> Size:
    return width, round(width * image.height / image.width)
