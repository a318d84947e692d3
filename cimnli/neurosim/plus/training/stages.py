"""`cimnli train neurosim-plus`: NeuroSIM's reasoning first, whose beliefs then teach the rest."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from cimnli.datasets.manifest import HARD_FILES
from cimnli.datasets.split import Split
from cimnli.datasets.vocabulary import NOUN_ATTRIBUTE, SPANS
from cimnli.errors import CimnliError
from cimnli.learning.loop import Stage
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import load_tensors, weights_file
from cimnli.neurosim.networks import NAME as TEACHER
from cimnli.neurosim.plus.light import floor_cells
from cimnli.neurosim.plus.networks import NAME, Networks, load_networks
from cimnli.neurosim.plus.things import Things
from cimnli.neurosim.plus.training.album import Album
from cimnli.neurosim.plus.training.floor import train_floor
from cimnli.neurosim.plus.training.ground import train_ground
from cimnli.neurosim.plus.training.hard import train_hard
from cimnli.neurosim.plus.training.objects import train_objects
from cimnli.neurosim.plus.training.poses import mask_poses
from cimnli.neurosim.training.concepts import believed_facts
from cimnli.neurosim.training.course import Course

# Of --minutes, beside those of the reasoning.
_DRAWING, _HARD = {"ground": 0.01, "objects": 0.6, "floor": 0.1}, {"hard_relations": 0.01, "hard_parser": 0.01}

log = logging.getLogger(__name__)


def train(request: TrainingRequest) -> Path:
    """From weights of its own kind, only the hard relations are learned anew."""
    split, own = Split(request.data, "train"), _own_weights(request.weights)
    shares, card = dict[str, float](), dict[str, Any]()
    if split.teaches_hard:
        shares, card = _HARD, {"trained_for_hard": True, "hard_data": [split.checksums[file] for file in HARD_FILES]}
    else:
        lack = f"{split.folder} has no questions with the hard relations"
        if own:
            raise CimnliError(f"{lack}. Run its generate-dataset command again, which renders nothing.")
        log.warning("%s, so this model will refuse them.", lack)
    if own:
        networks, card["started_from"] = load_networks(own)
    with Course.begin(NAME, request, shares if own else _DRAWING | shares, **card) as course:
        if not own:
            teacher, objects = course.reasoning()
            course.stages["ground"].reseed("weights")
            networks = Networks().to(course.device).eval()
            networks.detector, networks.parser = teacher.detector, teacher.parser
            album = Album(course.examples, believed_facts(teacher, objects), course.device)
            course.spent |= train_drawing(course.stages, networks, album)
        if split.teaches_hard:
            course.spent |= train_hard(course.stages, networks.to(course.device), course.examples)
        return course.finish(networks)


def _own_weights(given: Path | None) -> Path | None:
    """None for NeuroSIM's, which come first in a folder that holds both."""
    if given is None:
        return None
    path = weights_file(given, TEACHER)
    path = path if path.is_file() or not weights_file(given, NAME).is_file() else weights_file(given, NAME)
    return path if load_tensors(path)[1].get("model") == NAME else None


def train_drawing(stages: Mapping[str, Stage], networks: Networks, album: Album) -> dict[str, dict[str, float]]:
    if not any(album.whole[members].sum() > 1 for members in album.members):
        raise CimnliError("No training scene shows two objects whole. Raise --train-size.")
    spent = {"ground": train_ground(stages["ground"], networks.ground, album)}
    seen = [(scene, album.things.boxes[members]) for scene, members in enumerate(album.members)]
    cells, bare = map(torch.stack, zip(*(floor_cells(album.frame(scene), boxes) for scene, boxes in seen), strict=True))
    networks.light.fit(cells, bare)
    lights = networks.light(cells, bare)
    album.things = album.things._replace(poses=mask_poses(album, networks.ground.shaping))
    spent["objects"] = train_objects(stages["objects"], networks, album, lights)
    with torch.no_grad():
        read = (networks.reader.read(album.frame(scene), boxes) for scene, boxes in seen)
        things = Things(*map(torch.cat, zip(*read, strict=True)))
        _choose_new_poses(networks, things.take(album.whole))
    spent["floor"] = train_floor(stages["floor"], networks.floor, album, things, lights)
    return spent


def _choose_new_poses(networks: Networks, whole: Things) -> None:
    """For each noun, the object with the most others like it. A mean of poses could be no pose at all."""
    for noun in range(SPANS[NOUN_ATTRIBUTE].start, SPANS[NOUN_ATTRIBUTE].stop):
        kind = whole.take(whole.concepts[:, noun].nonzero()[:1000, 0])
        if len(kind.boxes):
            stretches = networks.stretches(kind)
            looks = torch.cat([kind.poses, 10 * stretches], 1)
            chosen = (-4 * torch.cdist(looks, looks).square()).exp().sum(1).argmax()
            networks.new_poses[noun], networks.new_stretches[noun] = kind.poses[chosen], stretches[chosen]
