"""`cimnli train neurosim-plus`: NeuroSIM's reasoning first, whose beliefs then teach the rest."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from cimnli.datasets.storage.manifest import HARD_FILES
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.learning.loop import Stage
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import load_card, weights_file
from cimnli.neurosim.networks import NAME as TEACHER
from cimnli.neurosim.plus.instances import Instances
from cimnli.neurosim.plus.light import floor_cells
from cimnli.neurosim.plus.networks import NAME, Networks, load_networks
from cimnli.neurosim.plus.training.floor import train_floor
from cimnli.neurosim.plus.training.ground import train_ground
from cimnli.neurosim.plus.training.hard import train_hard
from cimnli.neurosim.plus.training.objects import train_objects
from cimnli.neurosim.plus.training.poses import mask_poses
from cimnli.neurosim.plus.training.training_set import TrainingSet
from cimnli.neurosim.training.concepts import believed_facts
from cimnli.neurosim.training.run import TrainingRun

# Of --minutes, beside those of the reasoning.
_DRAWING, _HARD = {"ground": 0.01, "objects": 0.6, "floor": 0.1}, {"hard_relations": 0.01, "hard_parser": 0.01}

log = logging.getLogger(__name__)


def train(request: TrainingRequest) -> Path:
    """From weights of its own kind, only the hard relations are learned anew."""
    split = Split(request.data, "train")
    own = _own_weights(request.weights)
    shares = dict[str, float]()
    card = dict[str, Any]()
    if split.teaches_hard:
        shares = _HARD
        card = {"trained_for_hard": True, "hard_data": [split.checksums[file] for file in HARD_FILES]}
    else:
        lack = f"{split.folder} has no questions with the hard relations"
        if own:
            raise CimnliError(f"{lack}. Run its generate-dataset command again, which renders nothing.")
        log.warning("%s, so this model will refuse them.", lack)
    if own:
        networks, card["started_from"] = load_networks(own)
    with TrainingRun.begin(NAME, request, shares if own else _DRAWING | shares, **card) as run:
        if not own:
            teacher, objects = run.reasoning()
            run.stages["ground"].reseed("weights")
            networks = Networks(split.domain).to(run.device).eval()
            networks.detector = teacher.detector
            networks.parser = teacher.parser
            training_set = TrainingSet(split.domain, run.examples, believed_facts(teacher, objects), run.device)
            run.spent |= train_drawing(run.stages, networks, training_set)
        if split.teaches_hard:
            run.spent |= train_hard(run.stages, networks.to(run.device), run.examples)
        return run.finish(networks)


def _own_weights(given: Path | None) -> Path | None:
    """None for NeuroSIM's, which come first in a folder that holds both."""
    if given is None:
        return None
    path = weights_file(given, TEACHER)
    path = path if path.is_file() or not weights_file(given, NAME).is_file() else weights_file(given, NAME)
    return path if load_card(path).get("model") == NAME else None


def train_drawing(
    stages: Mapping[str, Stage], networks: Networks, training_set: TrainingSet
) -> dict[str, dict[str, float]]:
    if not any(training_set.whole[members].sum() > 1 for members in training_set.members):
        raise CimnliError("No training scene shows two objects whole. Raise --train-size.")
    spent = {"ground": train_ground(stages["ground"], networks.ground, training_set)}
    seen = [(scene, training_set.instances.boxes[members]) for scene, members in enumerate(training_set.members)]
    cells, bare = map(
        torch.stack, zip(*(floor_cells(training_set.frame(scene), boxes) for scene, boxes in seen), strict=True)
    )
    networks.light.fit(cells, bare)
    lights = networks.light(cells, bare)
    training_set.instances = training_set.instances._replace(poses=mask_poses(training_set, networks.ground.shaping))
    spent["objects"] = train_objects(stages["objects"], networks, training_set, lights)
    with torch.no_grad():
        read = (networks.reader.read(training_set.frame(scene), boxes) for scene, boxes in seen)
        instances = Instances(*map(torch.cat, zip(*read, strict=True)))
        _choose_new_poses(networks, instances.take(training_set.whole))
    spent["floor"] = train_floor(stages["floor"], networks.floor, training_set, instances, lights)
    return spent


def _choose_new_poses(networks: Networks, whole: Instances) -> None:
    """For each noun, the object with the most others like it. A mean of poses could be no pose at all."""
    nouns = networks.domain.spans[networks.domain.noun_attribute]
    for noun in range(nouns.start, nouns.stop):
        kind = whole.take(whole.concepts[:, noun].nonzero()[:1000, 0])
        if len(kind.boxes):
            stretches = networks.stretches(kind)
            looks = torch.cat([kind.poses, 10 * stretches], 1)
            chosen = (-4 * torch.cdist(looks, looks).square()).exp().sum(1).argmax()
            networks.new_poses[noun] = kind.poses[chosen]
            networks.new_stretches[noun] = stretches[chosen]
