"""sg2im's two discriminators: one for patches of the image, one for objects."""

from torch import Tensor, nn

from cimnli.datasets.vocabulary import CONCEPTS

OBJECT_SIDE = 32


def _trunk() -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 16), (16, 32), (32, 48)]:
        layers += [nn.Conv2d(inputs, outputs, 4, stride=2), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(*layers)


class Discriminators(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Sequential(_trunk(), nn.Conv2d(48, 1, 1))
        self.objects = nn.Sequential(_trunk(), nn.Flatten(), nn.Linear(48 * 2 * 2, 1 + len(CONCEPTS)))

    def forward(self, images: Tensor, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits that each patch is real, that each crop [M, 3, 32, 32] is, and of each crop's concepts."""
        objects = self.objects((crops - 0.45) * 4)
        return self.patches((images - 0.45) * 4), objects[:, 0], objects[:, 1:]
