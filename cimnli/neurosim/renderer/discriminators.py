"""sg2im's two discriminators: one for patches of the image, one for objects."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

OBJECT_SIDE = 32


def _trunk(widths: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((3, *widths)):
        layers += [nn.Conv2d(inputs, outputs, 4, stride=2), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(*layers)


class Discriminators(nn.Module):
    def __init__(self, widths: Sequence[int], concepts: int) -> None:
        super().__init__()
        self.patches = nn.Sequential(_trunk(widths), nn.Conv2d(widths[-1], 1, 1))
        self.objects = nn.Sequential(_trunk(widths), nn.Flatten(), nn.Linear(widths[-1] * 2 * 2, 1 + concepts))

    def forward(self, images: Tensor, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits that each patch is real, that each crop [M, 3, 32, 32] is, and of each crop's concepts."""
        objects = self.objects((crops - 0.45) * 4)
        return self.patches((images - 0.45) * 4), objects[:, 0], objects[:, 1:]
