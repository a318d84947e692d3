"""The floor and the ceiling of every metric."""

from PIL.Image import Image


def unchanged(image: Image, text: str) -> Image:
    """`copy` is this on the source. `oracle` is this on the target, which the harness gives to no other model."""
    return image
