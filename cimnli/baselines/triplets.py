"""What a supervised baseline learns from: sources, instruction texts and targets."""

from collections.abc import Callable, Sequence
from typing import IO

import torch
from torch import Tensor

from cimnli.datasets.records import Instruction
from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.split import Split
from cimnli.learning.backbones import to_tensor
from cimnli.learning.cache import Cache

Pictures = Callable[[Sequence[str]], Tensor]  # from scene ids to a batch of maps [B, C, H, W]


class Triplets:
    def __init__(self, split: Split, count: int, size: Size, device: torch.device, scratch: IO[bytes]) -> None:
        self.split = split
        self.size = size
        self.device = device
        self.scratch = scratch
        self.instructions = split.instructions[:count]
        self._pixels = self._cached(lambda scene: (self._read(scene)[0] * 255).round().byte())

    def sample(self, count: int) -> list[Instruction]:
        return [self.instructions[k] for k in torch.randint(len(self.instructions), (count,)).tolist()]

    def pixels(self, scenes: Sequence[str]) -> Tensor:
        """[B, 3, H, W] in [0, 1]."""
        return self._pixels(scenes) / 255

    def features(self, frozen: Callable[[Tensor], Tensor]) -> Pictures:
        """What a frozen network makes of each scene's pixels. It runs once for each."""
        return self._cached(lambda scene: frozen(self._read(scene))[0].half())

    def _read(self, scene: str) -> Tensor:
        return to_tensor([self.split.image(scene)], self.size, self.device)

    def _cached(self, compute: Callable[[str], Tensor]) -> Pictures:
        # Channels last, in which convolutions run fastest.
        cache = Cache[str](self.scratch, lambda scene: compute(scene).permute(1, 2, 0))
        return lambda scenes: torch.stack(list(map(cache, scenes))).to(self.device).permute(0, 3, 1, 2).float()


def both_images(batch: Sequence[Instruction]) -> list[str]:
    """The sources' ids, then the targets'."""
    return [i.source for i in batch] + [i.target for i in batch]
