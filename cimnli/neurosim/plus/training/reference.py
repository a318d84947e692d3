"""`cimnli train neurosim-grammar`: NeuroSIM-plus's perception and drawing, taught from the true scenes.

On CLEVR's view only the reader learns on, from objects that the frame cuts. On the close view every part does.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cimnli.datasets.facts import Facts
from cimnli.datasets.scenes import Scene
from cimnli.datasets.storage.split import Split
from cimnli.datasets.weak import WeakExample
from cimnli.errors import CimnliError
from cimnli.learning.detector_training import train_detector
from cimnli.learning.device import choose_device
from cimnli.learning.framing import framed_example
from cimnli.learning.regression import ridge
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import save_weights
from cimnli.learning.workspace import plan_stages, workspace
from cimnli.neurosim.plus.instances import Instances
from cimnli.neurosim.plus.networks import CLOSE, NAME, REFERENCE, SHIPPED, Networks, load_networks
from cimnli.neurosim.plus.training.objects import train_reader
from cimnli.neurosim.plus.training.stages import train_drawing
from cimnli.neurosim.plus.training.training_set import TrainingSet
from cimnli.neurosim.plus.widening import margin_of, widened

# Steps, and shares of --minutes.
_CUT_OBJECTS = {"reader": (2500, 1.0)}
_CLOSE_VIEW = {"detector": (3000, 0.2), "ground": (1500, 0.05), "objects": (12000, 0.55), "floor": (4000, 0.2)}


def train(request: TrainingRequest) -> Path:
    if (request.train_size, request.weights, request.config) != (None, None, None) or request.options:
        raise CimnliError(f"{REFERENCE} has one recipe. Drop --train-size, --weights, --config and --option.")
    split = Split(request.data, "train")
    close = split.entry.reasoning
    device = choose_device(request.device)
    stages = plan_stages(request.out, _CLOSE_VIEW if close else _CUT_OBJECTS, request.minutes, request.seed)
    networks, started_from = load_networks(SHIPPED / f"{NAME}.safetensors")
    split.domain.require(started_from["domain"], REFERENCE)
    card: dict[str, Any] = {"model": CLOSE if close else REFERENCE, "domain": split.domain.name}
    card |= {"data": {"seed": split.manifest.seed, "fingerprint": split.fingerprint}, "trained_for_hard": True}
    card |= {"seed": request.seed, "minutes": request.minutes, "started_from": started_from}

    with workspace(request.out, card):
        scenes = list(_rendered(split))
        examples = [_example(split, scene) for scene in scenes]
        facts = list(map(Facts.of, scenes))
        training_set = TrainingSet(split.domain, examples, facts, device)
        networks.to(device)
        if close:
            spent = {"detector": train_detector(stages["detector"], networks.detector, examples)}
            spent |= train_drawing(stages, networks, training_set)
            _fit_distances(networks, training_set, facts)
        else:
            training_set.instances = training_set.instances._replace(poses=_as_read(networks, training_set).poses)
            spent = {"reader": train_reader(stages["reader"], networks.reader, training_set)}
        path = request.out / f"{card['model']}.safetensors"
        save_weights(path, networks if close else networks.reader, card | {"stages": spent, "device": device.type})
    return path


def _rendered(split: Split) -> Iterator[Scene]:
    """Its sources, and in the close view, where scenes are dear, its targets too."""
    split.require_images(targets=False)
    targets = split.instructions[: split.counts.rendered_targets] if split.entry.reasoning else []
    rendered = {instruction.target for instruction in targets}
    return (scene for scene in split.scenes.values() if scene.source is None or scene.id in rendered)


def _example(split: Split, scene: Scene) -> WeakExample:
    image, mask = split.image(scene.id), split.mask(scene.id)
    boxes = np.array([thing.box for thing in scene.objects], np.float32)
    if split.entry.reasoning:
        boxes[:, 0::2] += margin_of(image.width)
        image, mask = widened(image), widened(mask)
    return framed_example(WeakExample(np.array(image), np.array(mask), boxes, [], []))


@torch.no_grad()
def _as_read(networks: Networks, training_set: TrainingSet) -> Instances:
    boxes = training_set.instances.boxes
    read = (
        networks.reader.read(training_set.frame(k), boxes[members]) for k, members in enumerate(training_set.members)
    )
    return Instances(*map(torch.cat, zip(*read, strict=True)))


@torch.no_grad()
def _fit_distances(networks: Networks, training_set: TrainingSet, facts: Sequence[Facts]) -> None:
    """The map from the learned ground to the true one, by which distances are compared."""
    assert networks.hard
    places = networks.places(_as_read(networks, training_set))
    true = places.new_tensor([place for scene in facts for place in scene.places])
    networks.hard.metric.weight.copy_(ridge(places - places.mean(0), true - true.mean(0)).T)
