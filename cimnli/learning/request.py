"""What `cimnli train` asks of a trainer. A `cimnli.trainers` entry point maps it to the weights file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.jobs.settings import T, read_settings, validated

_DEFAULT_CONFIG = "cpu"


@dataclass(frozen=True)
class TrainingRequest:
    data: Path
    out: Path
    train_size: int | None = None
    minutes: float | None = None
    device: str | None = None
    seed: int = 0
    weights: Path | None = None  # to start from
    config: str | Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # config keys, with dots between tables
    control: Path | None = None  # the folder of a finished training that may differ from this by an ablation alone

    def configured(self, kind: type[T], built_in: Path) -> T:
        """The folder's cpu.toml, then whatever the chosen config and the options set."""
        table = read_settings("config", _DEFAULT_CONFIG, built_in)
        if self.config is not None:
            table = _merged(table, read_settings("config", self.config, built_in))
            validated(kind, table, f"{self.config}: ")
        for key, value in self.options.items():
            for name in reversed(key.lower().split(".")):
                value = {name: value}
            table = _merged(table, value)
        return validated(kind, table, "--option: ")

    def training_split(self, model: str) -> tuple[Split, dict[str, Any]]:
        """The train split, and the beginning of the card, whose `train_size` is how much of it to use."""
        split = Split(self.data, "train")
        if split.entry.reasoning:
            raise CimnliError(
                f"{model} learns the paper's three edits, and {self.data} has the reasoning kinds. Give other --data."
            )
        available = split.counts.instructions
        train_size = available if self.train_size is None else self.train_size
        if not 1 <= train_size <= available:
            raise CimnliError(f"--train-size must be between 1 and {available}, the instructions in {split.folder}.")
        data = {"seed": split.manifest.seed, "split": "train", "fingerprint": split.fingerprint}
        card = {"model": model, "domain": split.domain.name, "data": data, "train_size": train_size}
        card |= {"seed": self.seed, "minutes": self.minutes}
        return split, card | ({"trained_for_hard": True} if split.entry.hard else {})


def published_config(built_in: Path) -> dict[str, Any]:
    """What `--config paper` gives. A model trained with anything else is a reduced one."""
    return _merged(*(read_settings("config", name, built_in) for name in (_DEFAULT_CONFIG, "paper")))


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
