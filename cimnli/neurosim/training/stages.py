"""`cimnli train neurosim`: the stages in order, each on the frozen results of those before."""

from collections.abc import Mapping
from pathlib import Path

import torch

from cimnli.datasets.split import Split
from cimnli.datasets.weak import weak_examples
from cimnli.errors import CimnliError
from cimnli.learning.detector_training import train_detector
from cimnli.learning.device import choose_device
from cimnli.learning.framing import framed_example
from cimnli.learning.weights import save_weights
from cimnli.learning.workspace import plan_stages, workspace
from cimnli.neurosim.networks import NAME, WEIGHTS_FILE, Networks
from cimnli.neurosim.training.add import train_add
from cimnli.neurosim.training.change import train_change
from cimnli.neurosim.training.concepts import believed_facts, train_concepts, vqa_accuracy
from cimnli.neurosim.training.objects import cached_objects
from cimnli.neurosim.training.parser import selection_rate, train_parser
from cimnli.neurosim.training.renderer import train_renderer

# Each stage's steps, and its share of --minutes.
BUDGETS = {
    "detector": (2000, 0.3),
    "concepts": (4000, 0.08),
    "parser": (600, 0.02),
    "change": (1000, 0.02),
    "add": (1500, 0.03),
    "renderer": (5000, 0.55),
}
_VIEWS = 3
_VALIDATION_SIZE = 3000  # instructions


def train(
    data: Path,
    out: Path,
    *,
    train_size: int | None = None,
    minutes: float | None = None,
    device: str | None = None,
    seed: int = 0,
    budgets: Mapping[str, tuple[int, float]] = BUDGETS,
) -> Path:
    """Trains on the first `train_size` instructions of `train`, reports on `val`, and returns the weights file."""
    split, where = Split(data, "train"), choose_device(device)
    available = split.counts.instructions
    if train_size is not None and not 1 <= train_size <= available:
        raise CimnliError(f"--train-size must be between 1 and {available}, the instructions in {split.folder}.")
    if not split.counts.questions:
        raise CimnliError(f"{split.folder} has no questions, which NeuroSIM learns from. Generate it with questions.")
    val = Split(data, "val") if "val" in split.manifest.splits else None
    stages = plan_stages(out, budgets, minutes, seed)
    examples = [framed_example(example) for example in weak_examples(split, train_size)]
    held_out = [framed_example(example) for example in weak_examples(val, _VALIDATION_SIZE)] if val else []
    card = {
        "model": NAME,
        "data": {"seed": split.manifest.seed, "split": "train", "fingerprint": split.fingerprint},
        "train_size": train_size or available,
        "seed": seed,
        "minutes": minutes,
        "steps": {name: stage.steps for name, stage in stages.items()},
    }

    with workspace(out, card):
        torch.manual_seed(seed)
        networks = Networks().to(where).eval()
        spent = {"detector": train_detector(stages["detector"], networks.detector, examples)}
        objects = cached_objects(examples, _VIEWS, out / "features" / "train", where)
        spent["concepts"] = train_concepts(stages["concepts"], networks, examples, objects)
        spent["parser"] = train_parser(stages["parser"], networks.parser, examples, believed_facts(networks, objects))
        spent["change"] = train_change(stages["change"], networks, objects)
        spent["add"] = train_add(stages["add"], networks, objects)
        spent["renderer"] = train_renderer(stages["renderer"], networks, examples, objects)

        validation = {}
        if val:
            facts = believed_facts(
                networks, cached_objects(held_out, 1, out / "features" / val.fingerprint[:16], where)
            )
            validation["vqa_accuracy"] = vqa_accuracy(held_out, facts)
            validation["programs_that_select"] = selection_rate(networks.parser, held_out, facts)
        del card["steps"]
        save_weights(
            out / WEIGHTS_FILE, networks, card | {"stages": spent, "device": where.type, "validation": validation}
        )
    return out / WEIGHTS_FILE
