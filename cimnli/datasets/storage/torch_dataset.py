"""A split as a PyTorch `Dataset`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL.Image import Image
from torch.utils.data import Dataset
from torchvision.transforms.functional import to_tensor

from cimnli.datasets.storage.split import Split


class EditDataset(Dataset[dict[str, Any]]):
    """One item for each instruction: `id`, `text`, `operation`, `hops`, `source` and, if rendered, `target`.

    Images are float tensors [3, H, W] in [0, 1], unless `transform` makes something else of the PIL image.
    """

    def __init__(self, root: str | Path, split: str = "test", transform: Callable[[Image], Any] = to_tensor) -> None:
        self.split = Split(root, split)
        self.transform = transform
        self.split.require_images(targets=False)
        self.instructions = self.split.instructions

    def __len__(self) -> int:
        return len(self.instructions)

    def __getitem__(self, index: int) -> dict[str, Any]:
        instruction = self.instructions[index]
        item = instruction.model_dump(include={"id", "text", "operation", "hops"})
        item["source"] = self.transform(self.split.image(instruction.source))
        if self.split.has_targets:
            item["target"] = self.transform(self.split.image(instruction.target))
        return item
