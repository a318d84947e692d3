"""GeNeVA's generator. The source reaches it only as a map at an eighth of the resolution."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.baselines.geneva.config import STRIDE, Config

_JOIN = 2  # the block whose input has the source's features


class ConditionalNorm(nn.Module):
    def __init__(self, channels: int, condition: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.styles = nn.Linear(condition, 2 * channels)
        nn.init.zeros_(self.styles.weight)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.styles(condition)[..., None, None].chunk(2, 1)
        return F.relu(torch.addcmul(shift, self.norm(features), 1 + scale))


class UpBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, condition: int) -> None:
        super().__init__()
        self.first_norm = ConditionalNorm(inputs, condition)
        self.first = nn.Conv2d(inputs, outputs, 3, 1, 1)
        self.second_norm = ConditionalNorm(outputs, condition)
        self.second = nn.Conv2d(outputs, outputs, 3, 1, 1)
        self.skip = nn.Conv2d(inputs, outputs, 1)
        self.double_size = nn.Upsample(scale_factor=2)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        hidden = self.first(self.double_size(self.first_norm(features, condition)))
        return self.second(self.second_norm(hidden, condition)) + self.double_size(self.skip(features))


class ImageEncoder(nn.Sequential):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        for inputs, outputs in pairwise((3, *widths)):
            self.extend([nn.Conv2d(inputs, outputs, 4, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()])


class Generator(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        widths, (width, height) = config.widths, config.size
        self._start = (height // STRIDE, width // STRIDE, widths.generator[0])
        self._parts = [widths.noise, widths.sample]
        self.gaussian = nn.Linear(widths.condition, 2 * widths.sample)
        self.start = nn.Linear(sum(self._parts), torch.Size(self._start).numel())
        self.blocks = nn.ModuleList(
            UpBlock(inputs + widths.image[-1] * (k == _JOIN), outputs, widths.condition)
            for k, (inputs, outputs) in enumerate(pairwise((widths.generator[0], *widths.generator)))
        )
        last = widths.generator[-1]
        self.colours = nn.Sequential(nn.BatchNorm2d(last), nn.ReLU(), nn.Conv2d(last, 3, 3, 1, 1), nn.Tanh())

    def forward(self, source: Tensor, condition: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """From the source's features and h: pixels [B, 3, H, W] in [-1, 1], and the KL loss of h's Gaussian."""
        noise = torch.randn(len(source), sum(self._parts), generator=generator).to(source)
        free, spread = noise.split(self._parts, 1)
        mean, log_variance = self.gaussian(condition).chunk(2, 1)
        sample = mean + spread * (log_variance / 2).exp()
        features = self.start(torch.cat([free, sample], 1)).view(-1, *self._start).permute(0, 3, 1, 2)
        for k, block in enumerate(self.blocks):
            features = block(torch.cat([features, source], 1) if k == _JOIN else features, condition)
        return self.colours(features), (mean.square() + log_variance.exp() - log_variance - 1).mean() / 2
