"""TIM-GAN's generator: what one weights file holds."""

import torch
from torch import Tensor, nn

from cimnli.baselines.bert import Bert, Tokens
from cimnli.baselines.timgan.autoencoder import Decoder, Encoder
from cimnli.baselines.timgan.config import Config
from cimnli.baselines.timgan.how import How
from cimnli.baselines.timgan.where import Where


class Attention(nn.Module):
    """One scaled dot-product head over the tokens. Its query comes from the mean token and the mean feature."""

    def __init__(self, tokens: int, channels: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(tokens + channels, width)
        self.value = nn.Linear(tokens, width)
        self.key = nn.Linear(tokens, width, bias=False)

    def forward(self, tokens: Tokens, features: Tensor) -> Tensor:
        """[B, D]. Keys and values are linear, so the query and the mixture are projected in place of each token."""
        mean = tokens.features.sum(1) / tokens.present.sum(1, keepdim=True)
        query = self.query(torch.cat([mean, features.mean((2, 3))], 1))
        scores = torch.einsum("btc,bc->bt", tokens.features, query @ self.key.weight) / query.shape[1] ** 0.5
        weights = scores.masked_fill(~tokens.present, -torch.inf).softmax(1)
        return self.value(torch.einsum("bt,btc->bc", weights, tokens.features))


class Networks(nn.Module):
    def __init__(self, config: Config, bert: Bert) -> None:
        super().__init__()
        channels = config.widths.encoder[-1]
        text = config.widths.text
        self.bert = bert if config.tune_bert else None  # a frozen one comes from the Hub
        self.encoder = Encoder(config)
        self.decoder = Decoder(config)
        self.heads = nn.ModuleList(Attention(bert.width, channels, text) for _ in ("where", "how"))
        self.where = Where(channels, config.widths.where, text)
        self.how = How(channels, text, config.norm)

    def read(self, tokens: Tokens, features: Tensor) -> tuple[Tensor, Tensor]:
        """The mask's logits [B, 1, h, w], and the how-vector [B, D]."""
        where, how = (head(tokens, features) for head in self.heads)
        return self.where(features, where), how

    def fuse(self, features: Tensor, mask: Tensor, how: Tensor, noise: Tensor) -> Tensor:
        return mask * self.how(features, how, noise) + (1 - mask) * features

    def forward(self, pixels: Tensor, tokens: Tokens, noise: Tensor) -> Tensor:
        features = self.encoder(pixels)
        logits, how = self.read(tokens, features)
        return self.decoder(self.fuse(features, logits.sigmoid(), how, noise))
