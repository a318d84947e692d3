"""Editors that draw noise. An example's seed alone decides it, whatever the batch or the device."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from PIL.Image import Image


class SeededEditor(ABC):
    batch_size = 1

    @abstractmethod
    def edit(self, image: Image, text: str, noise: torch.Generator) -> Image:
        """`image` is RGB, and `noise` is on the CPU."""

    def __call__(self, image: Image, text: str) -> Image:
        return self.edit_batch([image], [text], [0])[0]

    def edit_batch(self, images: Sequence[Image], texts: Sequence[str], seeds: Sequence[int]) -> list[Image]:
        return [
            self.edit(image.convert("RGB"), text, torch.Generator().manual_seed(seed))
            for image, text, seed in zip(images, texts, seeds, strict=True)
        ]
