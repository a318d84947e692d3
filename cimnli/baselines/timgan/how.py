"""The how module: an operator whose scales, shifts and route through its blocks all come from the text."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.baselines.timgan.blocks import convolution, normalisation, perceptron
from cimnli.baselines.timgan.config import Norm

ROUTES = (2, 3)  # layers, and parallel blocks in each


def gumbel_noise(batch: int, generator: torch.Generator | None = None) -> Tensor:
    """[B, layers, blocks]. It stays on at test time."""
    return -torch.empty(batch, *ROUTES).exponential_(generator=generator).clamp(min=1e-20).log()


class AdaptiveResidual(nn.Module):
    """With instance norm, an AdaIN residual block."""

    def __init__(self, channels: int, text: int, norm: Norm) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(convolution(channels, channels), normalisation(norm, channels)) for _ in range(2)
        )
        self.styles = perceptron(text, text, 4 * channels)

    def forward(self, features: Tensor, how: Tensor) -> Tensor:
        scale, shift, last_scale, last_shift = self.styles(how)[..., None, None].chunk(4, 1)
        hidden = F.relu(self.first(features) * (1 + scale) + shift)
        return features + self.second(hidden) * (1 + last_scale) + last_shift


class How(nn.Module):
    def __init__(self, channels: int, text: int, norm: Norm) -> None:
        super().__init__()
        layers, self.parallel = ROUTES
        self.blocks = nn.ModuleList(AdaptiveResidual(channels, text, norm) for _ in range(layers * self.parallel))
        self.router = perceptron(text, text, len(self.blocks))

    def forward(self, features: Tensor, how: Tensor, noise: Tensor) -> Tensor:
        """[B, C, h, w], edited everywhere. The mask decides where that shows."""
        gates = (self.router(how.detach()).view_as(noise) + noise.to(how)).softmax(2)[..., None, None, None]
        for layer, weights in enumerate(gates.unbind(1)):
            blocks = list(self.blocks)[layer * self.parallel : (layer + 1) * self.parallel]
            first, *others = (weights[:, k] * block(features, how) for k, block in enumerate(blocks))
            features = sum(others, first)
        return features
