"""BERT's token features, for TIM-GAN and GeNeVA."""

from collections.abc import Callable, Sequence
from typing import IO, Annotated, Any, NamedTuple

import torch
from pydantic import Field, StrictInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from cimnli.errors import CimnliError
from cimnli.jobs.settings import Table
from cimnli.learning.cache import Cache
from cimnli.models import Refusal


class BertConfig(Table):
    name: str  # a Hub id or a folder
    layers: Annotated[StrictInt, Field(ge=1, le=24)]  # the first so many


class Tokens(NamedTuple):
    features: Tensor  # [B, T, width], zero where padded
    present: Tensor  # [B, T]

    @classmethod
    def of(cls, sentences: list[Tensor]) -> "Tokens":
        present = [sentence.new_ones(len(sentence), dtype=torch.bool) for sentence in sentences]
        return cls(pad_sequence(sentences, batch_first=True).float(), pad_sequence(present, batch_first=True))


class Bert(nn.Module):
    """Frozen, until someone trains it."""

    def __init__(self, config: BertConfig) -> None:
        from transformers import AutoTokenizer, BertModel  # takes seconds
        from transformers.utils import logging

        super().__init__()
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()  # it would list every layer that is left out
        try:
            with torch.random.fork_rng(devices=[]):
                loaded: Any = BertModel.from_pretrained(
                    config.name,
                    num_hidden_layers=config.layers,
                    add_pooling_layer=False,
                    use_safetensors=True,
                    output_loading_info=True,
                )
            self.tokenizer = AutoTokenizer.from_pretrained(config.name)
        except (OSError, ValueError) as error:
            raise CimnliError(
                f"Could not load {config.name} ({type(error).__name__}). Connect to huggingface.co once."
            ) from None
        finally:
            logging.set_verbosity(verbosity)
        self.network, loading = loaded
        if loading["missing_keys"]:  # they would be random, and other at each loading
            raise CimnliError(f"{config.name} is not a BERT of {config.layers} layers. Check the config's [bert].")
        self.width: int = self.network.config.hidden_size
        self.requires_grad_(False).eval()

    def forward(self, texts: Sequence[str]) -> Tokens:
        """Without [CLS] and [SEP]."""
        ids = self.tokenizer(list(texts), padding=True, return_tensors="pt", verbose=False).to(self.network.device)
        lengths = ids["attention_mask"].sum(1).tolist()
        most = self.network.config.max_position_embeddings
        if min(lengths) == 2 or max(lengths) > most:
            raise Refusal(f"BERT reads 1 to {most - 2} tokens. Give an instruction of that length.")
        features = self.network(**ids).last_hidden_state
        return Tokens.of([sentence[1 : length - 1] for sentence, length in zip(features, lengths, strict=True)])

    def cached(self, scratch: IO[bytes]) -> Callable[[Sequence[str]], Tokens]:
        cache = Cache[str](scratch, lambda text: self([text]).features[0].half())
        return lambda texts: Tokens.of([cache(text).to(self.network.device) for text in texts])
