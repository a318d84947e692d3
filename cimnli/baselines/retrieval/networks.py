"""The four ways to compose a query from x and t, and what one weights file holds."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.baselines.retrieval.config import Config
from cimnli.baselines.retrieval.encoders import Backbone, ImageHead, TextEncoder


class ConcatComposition(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.width
        both = 2 * config.width
        self.layers = nn.Sequential(nn.BatchNorm1d(both), nn.ReLU(), nn.Linear(both, both), nn.BatchNorm1d(both))
        self.layers.extend([nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(both, width)])

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        return self.layers(torch.cat([x, t], 1))


class TirgComposition(nn.Module):
    """A gate on x, plus a residual."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.width
        both = 2 * config.width
        self.shares = nn.Parameter(torch.tensor([1.0, 10.0]))
        self.gate = nn.Sequential(nn.BatchNorm1d(both), nn.ReLU(), nn.Linear(both, width), nn.Sigmoid())
        self.residual = nn.Sequential(
            nn.BatchNorm1d(both), nn.ReLU(), nn.Linear(both, both), nn.ReLU(), nn.Linear(both, width)
        )

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        z = torch.cat([x, t], 1)
        return self.shares[0] * self.gate(z) * x + self.shares[1] * self.residual(z)


_COMPOSITIONS: dict[str, Callable[[Config], Callable[[Tensor, Tensor], Tensor]]] = {
    "tirg": TirgComposition,
    "concat": ConcatComposition,
    "text-only": lambda config: lambda x, t: t,
}


class Networks(nn.Module):
    def __init__(self, name: str, config: Config, backbone: Backbone, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.backbone = backbone if config.tune_backbone else None  # a frozen one comes from the Hub
        self.image = ImageHead(backbone.channels, config)
        self.scale = nn.Parameter(torch.tensor(4.0))
        self.text = None if name == "image-only" else TextEncoder(vocabulary, config)
        if self.text is not None:
            self.compose = _COMPOSITIONS[name](config)

    def query(self, x: Tensor, texts: Sequence[str]) -> Tensor:
        return self.scaled(x if self.text is None else self.compose(x, self.text(texts)))

    def scaled(self, vectors: Tensor) -> Tensor:
        return self.scale * F.normalize(vectors, dim=1)
