"""Weight files: safetensors with a JSON card. Nothing here unpickles."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn

from cimnli.datasets.domain import Domain, load_domain
from cimnli.errors import CimnliError
from cimnli.formats.migrations import migrate_card
from cimnli.jobs.files import atomic_path, sha256
from cimnli.jobs.settings import T, validated

FORMAT_VERSION = 2


def save_tensors(path: Path, tensors: Mapping[str, Tensor], card: Mapping[str, Any]) -> None:
    """Straight from the tensors' own memory: a diffusion model's checkpoint is 10 GB."""
    contiguous = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata = {"cimnli": json.dumps({"format_version": FORMAT_VERSION, **card})}
    with atomic_path(path) as partial:
        partial.touch()
        usual_mode = partial.stat().st_mode  # safetensors would leave the file to its owner alone
        try:
            safetensors.torch.save_file(contiguous, partial, metadata)
        except safetensors.SafetensorError as error:
            raise CimnliError(f"Could not write {path} ({error}). Mend that and run again to continue.") from None
        partial.chmod(usual_mode)


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Read, not mapped: Windows refuses to replace a mapped file, as the next checkpoint must."""
    card = load_card(path)
    return safetensors.torch.load_file(path, backend="pread"), card


def load_card(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise CimnliError(f"There is no weights file {path}. Give one that `cimnli train` wrote.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            card = json.loads((file.metadata() or {})["cimnli"])
    except (safetensors.SafetensorError, KeyError):
        raise CimnliError(f"{path} is not a cimnli weights file. Give one that `cimnli train` wrote.") from None
    if card["format_version"] > FORMAT_VERSION:
        raise CimnliError(
            f"{path} has format version {card['format_version']}, newer than this cimnli. Upgrade cimnli."
        )
    return migrate_card(card)


def weights_file(given: str | Path, model: str) -> Path:
    """The file itself, or the model's in a folder."""
    return Path(given, f"{model}.safetensors") if Path(given).is_dir() else Path(given)


def shipped_weights(folder: Path, model: str, domain: Domain) -> Path:
    path = weights_file(folder, domain.tagged(model))
    if not path.is_file():
        raise CimnliError(f"{model} has no weights for {domain.name} scenes. Train it on this domain.")
    return path


def save_weights(path: Path, network: nn.Module, card: Mapping[str, Any]) -> None:
    """In half precision. The card says which model they are for, and what they were trained on."""
    state = network.state_dict()
    # Not the variances of batch norms, which would overflow or vanish.
    halved = {name: t.half() for name, t in state.items() if t.is_floating_point() and not name.endswith("running_var")}
    save_tensors(path, state | halved, card)


def load_weights(path: Path, network: nn.Module, model: str) -> dict[str, Any]:
    tensors, card = load_tensors(path)
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if card.get("model") != model or shapes != {name: tensor.shape for name, tensor in tensors.items()}:
        raise other_weights(path, model)
    network.load_state_dict(tensors)
    return card | {"weights_sha256": sha256(path), "training_minutes": training_minutes(card)}


def borrow_weights(path: Path, network: nn.Module) -> dict[str, Any]:
    """Loads those of another network's layers that fit this one, and returns that network's card."""
    tensors, card = load_tensors(path)
    state = network.state_dict()
    network.load_state_dict(state | {name: tensors[name] for name in state if tensors[name].shape == state[name].shape})
    return card | {"weights_sha256": sha256(path)}


def stored_config(path: Path, model: str, kind: type[T]) -> T:
    """The sizes at which to build the networks that the file holds."""
    return validated(kind, _stated(path, model, "config"), f"{path}: ")


def stored_domain(path: Path, model: str) -> Domain:
    """The domain that the file's networks were trained in."""
    return load_domain(_stated(path, model, "domain"))


def _stated(path: Path, model: str, key: str) -> Any:
    """One entry of the card, if the file holds this model's weights."""
    card = load_card(path)
    if card.get("model") != model or key not in card:
        raise other_weights(path, model)
    return card[key]


def training_minutes(card: Mapping[str, Any]) -> float:
    """Spent in its stages, and in those of the weights that it started from."""
    own = (card.get("seconds", 0) + sum(stage["seconds"] for stage in card.get("stages", {}).values())) / 60
    return round(own + (training_minutes(card["started_from"]) if "started_from" in card else 0), 2)


def other_weights(path: Path, model: str) -> CimnliError:
    return CimnliError(f"{path} does not hold the weights of {model}. Give the file that its training ended with.")
