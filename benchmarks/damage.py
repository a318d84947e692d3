"""Botched edits, made from true renders. Each function gives pixels, or None where it doesn't apply.

None of this code is used in training. BOTCHES are of kinds that training's random damage also covers.
HELD_OUT are kinds that no training or tuning has seen: measure them, and never mend the judge to fit them.
"""

from functools import cached_property

import numpy as np
from habits import from_array
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from cimnli.generation.raycast import cast_mask


class Case:
    """An instruction with its true images [H, W, 3] and the masks [H, W] of the objects that matter."""

    def __init__(self, split, instruction):
        self.instruction, self.operation = instruction, instruction.operation
        target = split.image(instruction.target)  # in a benchmark, it is smaller than its source
        self.source, self.target = (
            np.asarray(each, float) for each in (split.image(instruction.source).resize(target.size), target)
        )
        self.scenes = _, after = split.scenes[instruction.source], split.scenes[instruction.target]
        old_labels, self.labels = (cast_mask(scene.objects, scene.camera, target.size) for scene in self.scenes)
        old_solids, new_solids = ([thing.solid for thing in scene.objects] for scene in self.scenes)
        self.old = np.isin(old_labels, [k + 1 for k, solid in enumerate(old_solids) if solid not in new_solids])
        self.new = np.isin(self.labels, [k + 1 for k, solid in enumerate(new_solids) if solid not in old_solids])
        self.kept = [k + 1 for k, solid in enumerate(new_solids) if solid in old_solids]
        self.drawn = next((thing for thing in after.objects if thing.solid not in old_solids), None)
        self.recolours = instruction.program[-1].function == "change_color"
        self.rows, self.columns = np.mgrid[: target.height, : target.width]

    @cached_property
    def floor(self):
        return self.labels == 0

    def neighbour(self, rng):
        return self.labels == rng.choice(self.kept)

    def any_object(self, rng):
        """The edited one, or for a removal another."""
        return self.new if self.new.any() else self.neighbour(rng)

    def box(self, mask, margin=0):
        columns, rows = self.columns[mask], self.rows[mask]
        corners = np.array([columns.min() - margin, rows.min() - margin, columns.max() + margin, rows.max() + margin])
        return corners.clip(0, np.tile(self.labels.shape[::-1], 2) - 1).tolist()

    def within(self, box):
        left, top, right, bottom = box
        return (self.columns >= left) & (self.columns <= right) & (self.rows >= top) & (self.rows <= bottom)


def put(mask, over, under):
    return np.where(mask[..., None], over, under)


def drawing(pixels):
    image = from_array(pixels)
    return image, ImageDraw.Draw(image)


def any_colour(rng):
    return tuple(
        rng.choice([(255, 255, 255), (0, 0, 0), (230, 30, 30), (250, 220, 0), rng.integers(0, 256, 3)]).tolist()
    )


def flat_patch(case, rng):
    """In the colour of the floor beside it, over the object's box or its outline."""
    if case.operation == "remove":
        area = case.within(case.box(case.old, 3)) if rng.random() < 0.5 else ndimage.binary_dilation(case.old, None, 3)
        beside = ndimage.binary_dilation(area, None, 6) & ~area & case.floor
        return put(area & (case.floor | case.old), np.median(case.source[beside], axis=0), case.source)


def ghost(case, rng):
    if case.operation == "remove":
        return 0.7 * case.target + 0.3 * case.source


def flat_outline(case, rng):
    if case.new.any():
        return put(case.new, case.target[case.new].mean(0), case.target)


def partly_recoloured(case, rng):
    """A quarter to a half of it keeps its old colour."""
    if case.recolours:
        angle = rng.uniform(0, 2 * np.pi)
        along = case.columns * np.cos(angle) + case.rows * np.sin(angle)
        return put(case.new & (along < np.quantile(along[case.new], rng.uniform(0.25, 0.5))), case.source, case.target)


def caption(case, rng):
    image, pen = drawing(case.target)
    text = rng.choice(["Edited", "AI generated", "Done!", case.instruction.text[:30]])
    place = rng.uniform(4, 150), rng.choice([rng.uniform(3, 25), image.height - rng.uniform(22, 40)])
    pen.text(place, text, any_colour(rng), ImageFont.load_default(rng.integers(10, 19)))
    return np.asarray(image)


def stripe(case, rng):
    neighbour, (image, pen) = case.neighbour(rng), drawing(case.target)
    left, top, right, bottom = case.box(neighbour)
    x, y = case.columns[neighbour].mean(), case.rows[neighbour].mean()
    line = [(left, y, right, y), (x, top, x, bottom), (left, top, right, bottom)][rng.integers(3)]
    colour = any_colour(rng)
    while np.abs(case.target[neighbour].mean(0) - colour).max() < 60:  # one that can be seen
        colour = any_colour(rng)
    pen.line(line, colour, int(rng.integers(3, 7)))
    return put(neighbour, np.asarray(image), case.target) if rng.random() < 0.5 else np.asarray(image)


def clip_art(case, rng):
    """The right shape and colour in the right place: flat, outlined, or with flat faces and a highlight."""
    if case.operation != "add":
        return None
    (image, pen), (left, top, right, bottom) = drawing(case.source), case.box(case.new) + np.array([0, 0, 1, 1])
    shape = case.drawn.attributes.get("shape")
    colour = np.array(case.drawn.look.rgb) if rng.random() < 0.5 and shape else case.target[case.new].mean(0)
    shaded, outline = rng.random() < 0.5, rng.choice([None, "black"])
    plain, light, dark = (
        tuple((colour * (k if shaded else 1)).clip(0, 255).astype(int).tolist()) for k in (1, 1.3, 0.7)
    )
    lid, middle = (bottom - top) / 4, (left + right) / 2
    match shape:
        case None:  # its own outline, in one colour
            return put(case.new, np.array(plain), case.source)
        case "sphere":
            pen.ellipse((left, top, right, bottom), plain, outline)
            if shaded:
                pen.ellipse((left + lid, top + 0.7 * lid, left + 1.7 * lid, top + 1.4 * lid), "white")
        case "cylinder":
            pen.ellipse((left, bottom - lid, right, bottom), plain, outline)
            pen.rectangle((left, top + lid / 2, right, bottom - lid / 2), plain)
            pen.ellipse((left, top, right, top + lid), light, outline)
        case _:
            pen.polygon(
                [(left, top + lid / 2), (middle, top), (right, top + lid / 2), (middle, top + lid)], light, outline
            )
            for side, fill in ((left, plain), (right, dark)):
                face = [(side, top + lid / 2), (middle, top + lid), (middle, bottom), (side, bottom - lid / 2)]
                pen.polygon(face, fill, outline)
    return np.asarray(image)


def blur(case, rng):
    return np.asarray(from_array(case.target).filter(ImageFilter.GaussianBlur(3)))


def other_background(case, rng):
    """White, noisy, flat, tinted, darker, or a gradient, with the objects as they were."""
    floors = [
        255,
        rng.normal(case.target, 20),
        case.target.mean((0, 1)),
        case.target * rng.permutation([0.75, 0.9, 1.2]),
        case.target * 0.6,
        np.linspace(rng.uniform(40, 220, 3), rng.uniform(40, 220, 3), len(case.target))[:, None],
    ]
    return put(case.floor, floors[rng.integers(len(floors))], case.target)


BOTCHES = {
    "a flat patch over a removed object": flat_patch,
    "a 30% ghost of it": ghost,
    "the right outline in one flat colour": flat_outline,
    "only partly recoloured": partly_recoloured,
    "a caption": caption,
    "a stripe across a neighbour": stripe,
    "clip art for an add": clip_art,
    "a blur of radius 3": blur,
    "another background": other_background,
}


def mosaic(case, rng):
    thing = case.any_object(rng)
    block = max(4, round(np.sqrt(thing.sum()) / 5))
    image = from_array(case.target)
    blocks = image.reduce(block).resize([-(-side // block) * block for side in image.size], Image.Resampling.NEAREST)
    return put(case.within(case.box(thing, 2)), np.asarray(blocks)[: image.height, : image.width], case.target)


def swirl(case, rng):
    """About a point on the object's edge, since a ball turned about its own centre is still a ball."""
    thing = case.any_object(rng)
    edge = np.argwhere(thing & ~ndimage.binary_erosion(thing))
    row, column = edge[rng.integers(len(edge))]
    offsets = (case.columns - column) + 1j * (case.rows - row)
    turned = offsets * np.exp(1j * rng.choice([-2.5, 2.5]) * (1 - np.abs(offsets) / np.sqrt(thing.sum()) / 0.7).clip(0))
    places = [row + turned.imag, column + turned.real]
    return np.stack(
        [ndimage.map_coordinates(case.target[..., c], places, order=1, mode="nearest") for c in range(3)], 2
    )


def checkerboard(case, rng):
    side = rng.integers(3, 7)
    squares = (case.rows // side + case.columns // side) % 2 == 0
    return put(case.any_object(rng) & squares, case.target * 0.55, case.target)


def fringes(case, rng):
    split = np.stack([np.roll(case.target[..., c], step, 1) for c, step in enumerate(rng.permutation([-3, 0, 3]))], 2)
    return put(case.within(case.box(case.any_object(rng), 5)), split, case.target)


def dithered(case, rng):
    """Three levels to a channel, in an ordered pattern."""
    pattern = np.array([[0.125, 0.625], [0.875, 0.375]])[case.rows % 2, case.columns % 2]
    return put(case.any_object(rng), np.floor(case.target / 127.5 + pattern[..., None]) * 127.5, case.target)


def negative(case, rng):
    thing = case.any_object(rng)
    left, top, right, bottom = case.box(thing, 2)
    return put(case.within((left, top, (left + right) // 2, bottom)), 255 - case.target, case.target)


def upside_down(case, rng):
    """Not a ball, which looks much the same either way up."""
    if case.drawn and case.drawn.attributes.get("shape") != "sphere":
        left, top, right, bottom = case.box(case.new, 2)
        pixels = case.target.copy()
        pixels[top : bottom + 1, left : right + 1] = case.target[top : bottom + 1, left : right + 1][::-1]
        return pixels


def watermark(case, rng):
    """A faint diagonal lattice over everything."""
    spacing = rng.integers(30, 70)
    lattice = ((case.rows + case.columns) % spacing < 2) | ((case.rows - case.columns) % spacing < 2)
    return put(lattice, 0.75 * case.target + 0.25 * 255, case.target)


HELD_OUT = {
    "mosaic": mosaic,
    "swirl": swirl,
    "checkerboard": checkerboard,
    "colour fringes": fringes,
    "dithering": dithered,
    "half in negative": negative,
    "upside down": upside_down,
    "watermark": watermark,
}
