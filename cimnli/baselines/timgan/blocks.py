"""The layers that TIM-GAN's networks are made of."""

import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.baselines.timgan.config import Norm


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, padding_mode="reflect")


def resampling(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    """A convolution with no shortcut around it. It starts so as to keep the signal's size, even with no norm."""
    layer = convolution(inputs, outputs, kernel, stride)
    nn.init.orthogonal_(layer.weight, 2**0.5)
    return layer


def normalisation(norm: Norm, channels: int) -> nn.Module:
    # A group for each channel is instance norm, and unlike InstanceNorm2d it keeps channels last.
    return nn.GroupNorm(channels, channels, affine=False) if norm == "instance" else nn.Identity()


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


class Residual(nn.Module):
    def __init__(self, channels: int, norm: Norm) -> None:
        super().__init__()
        self.first = nn.Sequential(convolution(channels, channels), normalisation(norm, channels))
        self.second = nn.Sequential(convolution(channels, channels), normalisation(norm, channels))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.relu(self.first(features)))
