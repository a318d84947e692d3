"""The training loop of every stage of every model. A killed stage continues from its last checkpoint."""

import math
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm.auto import tqdm

from cimnli.errors import CimnliError
from cimnli.learning.weights import load_tensors, save_tensors

_CHECKPOINT_SECONDS = 60
_SAVING_SHARE = 0.05  # of the time, at most: a diffusion model's checkpoint is 10 GB
_WARM_UP = 0.03
_MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class Stage:
    name: str
    folder: Path  # of checkpoints
    steps: int
    seconds: float = math.inf  # it ends with whichever budget runs out first
    seed: int = 0

    @property
    def checkpoint(self) -> Path:
        return self.folder / f"{self.name}.safetensors"

    def reseed(self, moment: int | str) -> None:
        """Each step's randomness depends on the step alone, so a continued run equals an unbroken one."""
        torch.manual_seed(zlib.crc32(f"{self.seed}/{self.name}/{moment}".encode()))


def fit(
    stage: Stage,
    network: nn.Module,
    optimizers: Sequence[Optimizer],
    step: Callable[[float], Mapping[str, Tensor]],
    *,
    decay: bool = True,
) -> dict[str, float]:
    """Calls `step(progress)`, with `decay` under a warm-up and a cosine decay. Returns the steps and seconds spent."""
    steps, seconds = _restore(stage, network, optimizers) if stage.checkpoint.exists() else (0, 0.0)
    rates = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    next_save = seconds + _CHECKPOINT_SECONDS
    shown = dict[str, float]()

    def progress() -> float:
        return max(steps / stage.steps, seconds / stage.seconds)

    network.train()
    with tqdm(desc=stage.name, total=stage.steps, initial=steps, unit="step", mininterval=1) as bar:
        while progress() < 1:
            started = time.perf_counter()
            stage.reseed(steps)
            for group, rate in rates if decay else ():
                group["lr"] = rate * min(1, 0.1 + progress() / _WARM_UP) * (1 + math.cos(math.pi * progress())) / 2
            for name, loss in step(progress()).items():
                if not math.isfinite(value := float(loss.detach())):
                    raise CimnliError(f"The {name} loss of {stage.name} diverged at step {steps}. Try another --seed.")
                shown[name] = 0.98 * shown.get(name, value) + 0.02 * value
            steps, seconds = steps + 1, seconds + time.perf_counter() - started
            bar.set_postfix(shown, refresh=False)
            bar.update()
            if progress() >= 1 or seconds > next_save:
                started = time.perf_counter()
                _save(stage, network, optimizers, steps, seconds)
                next_save = seconds + max(_CHECKPOINT_SECONDS, (time.perf_counter() - started) / _SAVING_SHARE)
    network.eval()
    return {"steps": steps, "seconds": round(seconds, 1)}


def descend(optimizer: Optimizer, loss: Tensor, max_norm: float = _MAX_GRADIENT_NORM) -> None:
    """One step on the optimizer's own parameters, whatever others the loss depends on."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    optimizer.zero_grad()
    loss.backward(inputs=parameters)
    nn.utils.clip_grad_norm_(parameters, max_norm)
    optimizer.step()


def _save(stage: Stage, network: nn.Module, optimizers: Sequence[Optimizer], steps: int, seconds: float) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for k, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{k}/{index}/{name}": tensor for name, tensor in state.items()}
    save_tensors(stage.checkpoint, tensors, {"steps": steps, "seconds": seconds})


def _restore(stage: Stage, network: nn.Module, optimizers: Sequence[Optimizer]) -> tuple[int, float]:
    tensors, card = load_tensors(stage.checkpoint)

    def under(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    network.load_state_dict(under("network/"))
    for k, optimizer in enumerate(optimizers):
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in under(f"optimizer{k}/").items():
            index, name = key.split("/")
            state.setdefault(int(index), {})[name] = tensor
        optimizer.load_state_dict({"state": state, "param_groups": optimizer.state_dict()["param_groups"]})
    return card["steps"], card["seconds"]
