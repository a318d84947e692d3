"""From pixels [B, 3, H, W] in [0, 1] to features [B, C, H / 4, W / 4], and back."""

from itertools import pairwise

from torch import Tensor, nn

from cimnli.baselines.timgan.blocks import Residual, convolution, normalisation, resampling
from cimnli.baselines.timgan.config import Config

_CONTRAST = 4  # pixels differ little from grey, and with no norm the features would be as faint


class Encoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for k, (inputs, outputs) in enumerate(pairwise((3, *config.widths.encoder))):
            shape = (4, 2) if k else (7, 1)
            self.layers.append(resampling(inputs, outputs, *shape))
            self.layers.extend([normalisation(config.norm, outputs), _rectifier(config)])

    def forward(self, pixels: Tensor) -> Tensor:
        return self.layers(_CONTRAST * (2 * pixels - 1))


class Decoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        widths = config.widths.encoder[::-1]
        self.layers = nn.Sequential(Residual(widths[0], config.norm), Residual(widths[0], config.norm))
        for inputs, outputs in pairwise(widths):
            norm = nn.GroupNorm(1, outputs) if config.norm == "instance" else nn.Identity()  # layer norm
            widened = [nn.Upsample(scale_factor=2), resampling(inputs, outputs, config.upsampling_kernel)]
            self.layers.extend([*widened, norm, _rectifier(config)])
        self.layers.append(convolution(widths[-1], 3, config.upsampling_kernel + 2))

    def forward(self, features: Tensor) -> Tensor:
        return ((self.layers(features) / _CONTRAST).tanh() + 1) / 2


def _rectifier(config: Config) -> nn.Module:
    return nn.ReLU() if config.norm == "instance" else nn.LeakyReLU(0.2)  # with no norm, a quarter of ReLUs die
