"""TIM-GAN's unconditional PatchGAN, with its least-squares loss."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from cimnli.baselines.timgan.blocks import normalisation
from cimnli.baselines.timgan.config import Config
from cimnli.learning.loop import descend

_STRIDES = (2, 2, 2, 1)


class Adversary(nn.Module):
    def __init__(self, config: Config, rate: float, device: torch.device) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.Sequential()
        widths = config.widths.discriminator
        for k, ((inputs, outputs), stride) in enumerate(zip(pairwise((3, *widths)), _STRIDES, strict=True)):
            norm = normalisation("instance", outputs) if k else nn.Identity()
            self.layers.extend([nn.Conv2d(inputs, outputs, 4, stride, 1), norm, nn.LeakyReLU(0.2)])
        self.layers.append(nn.Conv2d(widths[-1], 1, 4, 1, 1)).to(device)
        self.optimizer = torch.optim.Adam(self.parameters(), rate, betas=(0.5, 0.999))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.layers(2 * pixels - 1)

    def contest(self, real: Tensor, fake: Tensor, progress: float) -> Tensor:
        """Takes its own step, and returns the generator's weighted loss."""
        if progress < self.config.gan_from or not self.config.gan:
            return real.new_zeros(())
        descend(self.optimizer, ((self(real) - 1).square().mean() + self(fake.detach()).square().mean()) / 2)
        return self.config.gan * (self(fake) - 1).square().mean()
