"""The non-saturating GAN losses, and the paper's discriminator for embeddings."""

import torch.nn.functional as F
from torch import Tensor, nn


def generator_loss(fake_logits: Tensor) -> Tensor:
    return F.softplus(-fake_logits).mean()


def discriminator_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    return F.softplus(-real_logits).mean() + F.softplus(fake_logits).mean()


def embedding_discriminator(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 300), nn.ReLU(), nn.Linear(300, 1))
