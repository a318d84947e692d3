"""An image's vector x and a text's vector t."""

import re
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from cimnli.baselines.retrieval.config import Config
from cimnli.learning.backbones import frozen_backbone, imagenet_normalised
from cimnli.models import Refusal

_MAX_WORDS = 510


class Backbone(nn.Module):
    """The first stages of ResNet-18, frozen until someone trains it."""

    def __init__(self, stages: int) -> None:
        super().__init__()
        options = {"features_only": True, "out_indices": (stages,)}
        self.network = frozen_backbone("resnet18.a1_in1k", torch.device("cpu"), **options)
        self.channels = 32 * 2**stages

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(imagenet_normalised(pixels))[0]


class ImageHead(nn.Sequential):
    """From the backbone's map [B, C, h, w] to x [B, width]."""

    def __init__(self, channels: int, config: Config) -> None:
        super().__init__()
        if not config.tune_backbone:
            # Pooled as they are, ImageNet's features blur one small object into the floor.
            for inputs, kernel in ((channels, 2), (2 * config.width, 1)):
                self.extend([nn.Conv2d(inputs, 2 * config.width, kernel, kernel), nn.ReLU()])
            channels = 2 * config.width
        self.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()])
        self.extend([] if config.tune_backbone else [nn.BatchNorm1d(channels)])
        self.append(nn.Linear(channels, config.width))


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def vocabulary_of(texts: Iterable[str]) -> list[str]:
    return sorted({word for text in texts for word in words_of(text)})


class TextEncoder(nn.Module):
    def __init__(self, vocabulary: Sequence[str], config: Config) -> None:
        super().__init__()
        self._index = {word: k for k, word in enumerate(vocabulary, 1)}  # 0 is any other word
        self.embedding = nn.Embedding(len(vocabulary) + 1, config.width, padding_idx=0)
        self.lstm = nn.LSTM(config.width, config.width, batch_first=True)
        self.output = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(config.width, config.width))

    def forward(self, texts: Sequence[str]) -> Tensor:
        """t [B, width], from the output at each text's last word."""
        sentences = [torch.tensor([self._index.get(word, 0) for word in words_of(text)]) for text in texts]
        if not all(1 <= len(sentence) <= _MAX_WORDS for sentence in sentences):
            raise Refusal(f"This model reads 1 to {_MAX_WORDS} words. Give an instruction of that length.")
        words = pad_sequence(sentences, batch_first=True).to(self.embedding.weight.device)
        outputs = self.lstm(self.embedding(words))[0]
        return self.output(outputs[torch.arange(len(texts)), [len(sentence) - 1 for sentence in sentences]])
