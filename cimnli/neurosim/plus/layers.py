"""Draws a window of a scene as layers: the floor, and each object's cover, colours and shadow."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.neurosim.plus.fields import BODY_REACH, SHADOW_REACH
from cimnli.neurosim.plus.instances import Instances, boxes_around
from cimnli.neurosim.plus.networks import Networks

_SHADOW_STEP = 2  # the frame's pixels between the points at which shadows are found
_FAINTEST = 0.004  # a shadow below this would change no pixel by more than rounding
_SOFTEST_EDGE = 0.5  # logits to a pixel
_FINEST = 2  # points to a pixel of the frame


@dataclass(frozen=True)
class Layers:
    floor: Tensor  # [3, H, W], as logarithms
    shadows: Tensor  # [N, 3, H, W], likewise
    covers: Tensor  # [N, H, W]
    colours: Tensor  # [N, 3, H, W]
    nearest_first: list[int]

    def shares(self, present: list[int]) -> tuple[Tensor, Tensor]:
        """How much of each pixel shows each object [N, H, W], and the floor [H, W], with only these objects there."""
        shares = torch.zeros_like(self.covers)
        rest = torch.ones_like(self.floor[0])
        for index in self.nearest_first:
            if index in present:
                shares[index] = rest * self.covers[index]
                rest = rest - shares[index]
        return shares, rest

    def picture(self, present: list[int]) -> Tensor:
        """[3, H, W]"""
        shares, rest = self.shares(present)
        return (shares[:, None] * self.colours).sum(0) + rest * (self.floor + self.shadows[present].sum(0)).exp()


def draw_layers(
    networks: Networks, instances: Instances, light: Tensor, window: Tensor, size: tuple[int, int]
) -> Layers:
    """`window` is a box of the frame, and `size` the width and height at which to draw it."""
    count = len(instances.boxes)
    width, height = size
    coarse = _grid(window, ((window[2:] - window[:2]) / _SHADOW_STEP).ceil().long().tolist())

    def enlarged(values: Tensor) -> Tensor:  # [B, P, 3] to [B, 3, H, W]
        return F.interpolate(
            values.unflatten(1, coarse.shape[:2]).permute(0, 3, 1, 2), (height, width), mode="bilinear"
        )

    flat = coarse.flatten(0, 1)
    points = _grid(window, [width, height])
    shadows = flat.new_zeros(count, len(flat), 3)
    covers, colours = flat.new_zeros(count, height, width), flat.new_zeros(count, 3, height, width)
    for index in range(count):
        thing = instances.take([index])
        near = (flat - thing.centres).norm(dim=1) < SHADOW_REACH * thing.radii
        shadows[index, near] = networks.floor.shadows(flat[near][None], thing, light[None])[0]
        region = _within(points, boxes_around(thing.centres, thing.halves * BODY_REACH)[0])
        part = points[region]
        if min(part.shape[:2]) > 1:
            logits, drawn = networks.body(part.flatten(0, 1)[None], thing, networks.ground.shaping, light[None])
            covers[index][region] = _antialiased(logits.reshape(part.shape[:2]))
            colours[index, :, region[0], region[1]] = drawn[0].T.unflatten(1, part.shape[:2]).clamp(0, 1)
    floor = enlarged(networks.floor(flat[None], light[None]))[0]
    order = networks.ground.feet(instances)[:, 1].argsort(descending=True).tolist()
    return Layers(floor, enlarged(F.softshrink(shadows, _FAINTEST)), covers, colours, order)


def draw_body(
    networks: Networks, thing: Instances, light: Tensor, window: Tensor, size: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """One object's cover [H, W] and colours [3, H, W] in a window, at any size.

    The fields hold no finer detail than _FINEST shows. The outline stays sharp, since its logits are enlarged.
    """
    counts = ((window[2:] - window[:2]) * _FINEST).ceil().long().clamp(min=2).tolist()
    points = _grid(window, counts)
    logits, colours = networks.body(points.flatten(0, 1)[None], thing, networks.ground.shaping, light[None])
    fields = torch.cat([logits[..., None], colours], 2).unflatten(1, points.shape[:2]).permute(0, 3, 1, 2)
    [fields] = F.interpolate(fields, size[::-1], mode="bicubic")
    return _antialiased(fields[0], _SOFTEST_EDGE * points.shape[1] / size[0] / _FINEST), fields[1:].clamp(0, 1)


def _grid(window: Tensor, size: list[int]) -> Tensor:
    """[H, W, 2]: the middles of the window's pixels."""
    columns, rows = (
        torch.lerp(window[axis], window[axis + 2], (torch.arange(count, device=window.device) + 0.5) / count)
        for axis, count in enumerate(size)
    )
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)


def _within(points: Tensor, box: Tensor) -> tuple[slice, slice]:
    columns = torch.searchsorted(points[0, :, 0].contiguous(), box[0::2].contiguous()).tolist()
    rows = torch.searchsorted(points[:, 0, 1].contiguous(), box[1::2].contiguous()).tolist()
    return slice(*rows), slice(*columns)


def _antialiased(logits: Tensor, softest: float = _SOFTEST_EDGE) -> Tensor:
    """[H, W]: a logit over its slope is the distance to the outline, in pixels of whatever size."""
    slope = torch.stack(torch.gradient(logits)).square().sum(0).sqrt().clamp(min=softest)
    return (0.5 + logits / slope / 1.3).clamp(0, 1)
