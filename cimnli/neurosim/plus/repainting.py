"""Carries an edit into the source's own pixels.

The scene is drawn before and after the edit. Where the source stays valid, only the difference between the two
drawings is added to it. Where the old object or its shadow lay, the new drawing stands in, tinted to match.
"""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from cimnli.learning.backbones import to_image, to_tensor
from cimnli.learning.detector import IMAGE_SIZE, intersection_area
from cimnli.learning.framing import unframed_boxes
from cimnli.neurosim.plus.fields import BODY_REACH, SHADOW_REACH
from cimnli.neurosim.plus.instances import Instances, boxes_around
from cimnli.neurosim.plus.layers import Layers, draw_body, draw_layers
from cimnli.neurosim.plus.networks import Networks

# Floor and shadows are smooth, so in an image over _MAX_ZOOM frames wide they are drawn at _COARSE_ZOOM and enlarged.
# The new objects are then drawn over them at the image's own size.
_MAX_ZOOM, _COARSE_ZOOM = 2, 1.25
# In the frame's pixels: how far the drawn outline of the old object may be off.
_SLACK_ON_OBJECTS, _SLACK_ON_FLOOR, _SLACK_OF_SHADOWS = 2, 4, 5
_VISIBLE_SHADOW = 0.025
_WHOLLY, _PARTLY, _BARELY = 0.9, 0.3, 0.1  # the shares of a pixel from which a surface counts as shown there
_UNEXPLAINED = 0.15  # a pixel this far from the drawn floor shows something else


def repaint(
    networks: Networks, image: Image.Image, instances: Instances, light: Tensor, old: Collection[int], new: Instances
) -> Image.Image:
    """`image` without the objects `old` and with `new`. Pixels beyond the reach of their shadows stay as they are."""
    before = list(range(len(instances.boxes)))
    instances = instances.beside(new)
    after = [index for index in range(len(instances.boxes)) if index not in old]
    edited = instances.take(sorted(set(before) ^ set(after)))
    reach = boxes_around(edited.centres, SHADOW_REACH * edited.radii[:, None])
    reach = torch.cat([reach[:, :2].amin(0), reach[:, 2:].amax(0)])
    corner, part, window = _part(image, reach)

    scale = image.width / IMAGE_SIZE[0]
    zoom = _COARSE_ZOOM if scale > _MAX_ZOOM else max(scale, 1)
    size = (max(1, round(part.width * zoom / scale)), max(1, round(part.height * zoom / scale)))
    layers = draw_layers(networks, instances, light, window, size)
    later = [index for index in layers.nearest_first if index not in before] if scale > _MAX_ZOOM else []
    layers.covers[later] = 0
    source = to_tensor([part], size, light.device)[0]
    blend = torch.cat(_blend(layers, source, before, after, zoom))[None]
    blend = F.interpolate(blend, part.size[::-1], mode="bilinear", antialias=True)[0]
    result = image.copy()
    result.paste(to_image(to_tensor([part], part.size, light.device)[0] * blend[:1] + blend[1:]), corner)
    for index in reversed(later):
        nearer = [
            other
            for other in layers.nearest_first[: layers.nearest_first.index(index)]
            if other in before and other in after
        ]
        _draw_over(result, networks, instances.take([index]), instances.take(nearer), light)
    return result


def _part(image: Image.Image, box: Tensor) -> tuple[tuple[int, int], Image.Image, Tensor]:
    """The whole pixels around a box of the frame: their corner, their picture, and their own box in the frame."""
    left, top, right, bottom = unframed_boxes(box.cpu().numpy(), image.size)[0].round().astype(int).tolist()
    part = image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
    scale = image.width / IMAGE_SIZE[0]
    from_middle = box.new_tensor([left, top]) - box.new_tensor(image.size) / 2
    corner = from_middle / scale + box.new_tensor(IMAGE_SIZE) / 2
    return (left, top), part, torch.cat([corner, corner + box.new_tensor(part.size) / scale])


def _draw_over(image: Image.Image, networks: Networks, thing: Instances, nearer: Instances, light: Tensor) -> None:
    corner, part, window = _part(image, boxes_around(thing.centres, thing.halves * BODY_REACH)[0])
    if min(part.size) < 2:
        return
    cover, colours = draw_body(networks, thing, light, window, part.size)
    columns = torch.linspace(window[0], window[2], part.width, device=window.device)
    rows = torch.linspace(window[1], window[3], part.height, device=window.device)
    for index in intersection_area(nearer.boxes, thing.boxes).nonzero()[:, 0].tolist():
        other = nearer.take([index])
        left, top, right, bottom = boxes_around(other.centres, other.halves * BODY_REACH)[0]
        known = ((rows > top) & (rows < bottom))[:, None] & (columns > left) & (columns < right)
        cover = cover * (1 - known * draw_body(networks, other, light, window, part.size)[0])
    image.paste(to_image(to_tensor([part], part.size, light.device)[0].lerp(colours, cover)), corner)


def _blend(layers: Layers, source: Tensor, before: list[int], after: list[int], zoom: float) -> tuple[Tensor, Tensor]:
    """The share of the source that stays [1, H, W], and what is added to it [3, H, W]."""
    gone, come = sorted(set(before) - set(after)), sorted(set(after) - set(before))
    (shown_before, floor_before), (shown, floor) = layers.shares(before), layers.shares(after)
    drawn_before, drawn = layers.picture(before), layers.picture(after)
    kept = 1 - shown[come].sum(0)
    if gone:
        misfit = source - drawn_before
        cast = misfit.flatten(1).median(1).values[:, None, None]
        bare = (floor_before > _WHOLLY) & ((misfit - cast).abs().amax(0) < _UNEXPLAINED)
        body = shown_before[gone].sum(0) > _PARTLY
        shadow = (layers.shadows[gone].sum(0) - layers.shadows[come].sum(0)).abs().amax(0) > _VISIBLE_SHADOW
        on_floor = _grown(body, _SLACK_ON_FLOOR * zoom) | (_grown(shadow & bare, _SLACK_OF_SHADOWS * zoom) & bare)
        others = _grown(shown_before.sum(0) - shown_before[gone].sum(0) > _BARELY, zoom)
        spoiled = _grown(body, _SLACK_ON_OBJECTS * zoom) | (on_floor & ~others)
        stale = F.avg_pool2d(spoiled[None].float(), 3, 1, 1, count_include_pad=False)[0].maximum(body)
        # Each uncovered surface takes on the misfit of its own visible part, so that no seam shows.
        surfaces = [(floor, bare), *((shown[k], shown_before[k] > _WHOLLY) for k in after if k not in come)]
        for share, visible in surfaces:
            if (share * stale).any():
                drawn = drawn + share * stale * _spread(misfit, (~_grown(~visible, zoom) & ~spoiled)[None].float())
        kept = kept * (1 - stale)
    return kept[None], drawn - kept * drawn_before


def _grown(mask: Tensor, pixels: float) -> Tensor:
    reach = round(pixels)
    grown = F.pad(mask, (reach,) * 4)
    return grown.unfold(0, 2 * reach + 1, 1).any(-1).unfold(1, 2 * reach + 1, 1).any(-1)


def _spread(values: Tensor, known: Tensor) -> Tensor:
    """Fills values [3, H, W] in smoothly from where they are known [1, H, W], through ever coarser means."""
    if max(values.shape[1:]) == 1:
        return values * (known > 0)
    sums, weights = F.avg_pool2d(torch.cat([values * known, known]), 2, ceil_mode=True).split([3, 1])
    coarse = _spread(sums / weights.clamp(min=1e-9), weights)
    return torch.lerp(
        F.interpolate(coarse[None], values.shape[1:], mode="bilinear")[0], values, (2 * known).clamp(max=1)
    )
