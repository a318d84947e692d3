"""The retrieval models as the harness uses them."""

from pathlib import Path

from PIL.Image import Image
from torch import Tensor

from cimnli.baselines.retrieval.config import Config
from cimnli.baselines.retrieval.encoders import Backbone
from cimnli.baselines.retrieval.networks import Networks
from cimnli.learning.backbones import to_tensor
from cimnli.learning.device import choose_device
from cimnli.learning.weights import load_card, load_weights, stored_config, weights_file


class _Retriever:
    name: str

    def __init__(self, weights: str | Path | None = None, device: str | None = None) -> None:
        path = weights_file(weights or Path(__file__).parent, self.name)
        self.device = choose_device(device)
        self.config = stored_config(path, self.name, Config)
        self.backbone = Backbone(self.config.stages).to(self.device)
        self.networks = Networks(self.name, self.config, self.backbone, load_card(path)["vocabulary"])
        self.card = load_weights(path, self.networks.requires_grad_(False).eval().to(self.device), self.name)
        del self.card["vocabulary"]

    def embed_query(self, image: Image, text: str) -> Tensor:
        return self.networks.query(self._x(image), [text])[0]

    def embed_image(self, image: Image) -> Tensor:
        return self.networks.scaled(self._x(image))[0]

    def _x(self, image: Image) -> Tensor:
        return self.networks.image(self.backbone(to_tensor([image.convert("RGB")], self.config.size, self.device)))


class Tirg(_Retriever):
    name = "tirg"


class Concat(_Retriever):
    name = "concat"


class ImageOnly(_Retriever):
    name = "image-only"


class TextOnly(_Retriever):
    name = "text-only"
