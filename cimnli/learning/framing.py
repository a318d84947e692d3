"""Brings an image of any shape into the networks' frame, and back.

The camera's sensor spans the width, so another shape shows more or less floor above and below. Scaling by
the width alone keeps every object's size and place; stretching would turn spheres into eggs.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from cimnli.datasets.scenes import Size
from cimnli.datasets.weak import WeakExample
from cimnli.learning.detector import IMAGE_SIZE


def framed_image(image: Image.Image, frame: Size = IMAGE_SIZE) -> Image.Image:
    return _refitted(image, frame, Image.Resampling.BICUBIC)


def framed_example(example: WeakExample, frame: Size = IMAGE_SIZE) -> WeakExample:
    image, mask = Image.fromarray(example.image), Image.fromarray(example.mask)
    return replace(
        example,
        image=np.array(framed_image(image, frame)),
        mask=np.array(_refitted(mask, frame, Image.Resampling.NEAREST)),
        boxes=framed_boxes(example.boxes, image.size, frame),
    )


def unframed_image(image: Image.Image, size: Size) -> Image.Image:
    return _refitted(image, size, Image.Resampling.BICUBIC)


def framed_boxes(boxes: ArrayLike, size: Size, frame: Size = IMAGE_SIZE) -> NDArray[np.float32]:
    return _moved(boxes, size, frame).astype(np.float32)


def unframed_boxes(boxes: ArrayLike, size: Size, frame: Size = IMAGE_SIZE) -> NDArray[np.float64]:
    return _moved(boxes, frame, size)


def _refitted(image: Image.Image, size: Size, resampling: Image.Resampling) -> Image.Image:
    if image.size == size:
        return image
    scale = size[0] / image.width
    height = min(size[1], max(1, round(image.height * scale)))
    cut = max(0, image.height - height / scale) / 2
    pixels = np.asarray(image.resize((size[0], height), resampling, (0, cut, image.width, image.height - cut)))
    above = (size[1] - height) // 2
    return Image.fromarray(pixels[np.arange(-above, size[1] - above).clip(0, height - 1)])  # the edge rows repeat


def _moved(boxes: ArrayLike, old: Size, new: Size) -> NDArray[np.float64]:
    centred = np.reshape(boxes, (-1, 4)) - np.tile(old, 2) / 2
    return (centred * new[0] / old[0] + np.tile(new, 2) / 2).clip(0, np.tile(new, 2))
