"""`cimnli train neurosim-plus`: NeuroSIM's reasoning first, whose beliefs then teach the rest."""

from collections.abc import Mapping
from pathlib import Path

import torch

from cimnli.datasets.vocabulary import NOUN_ATTRIBUTE, SPANS
from cimnli.errors import CimnliError
from cimnli.learning.loop import Stage
from cimnli.learning.request import TrainingRequest
from cimnli.neurosim.plus.light import floor_cells
from cimnli.neurosim.plus.networks import NAME, Networks
from cimnli.neurosim.plus.things import Things
from cimnli.neurosim.plus.training.album import Album
from cimnli.neurosim.plus.training.floor import train_floor
from cimnli.neurosim.plus.training.ground import train_ground
from cimnli.neurosim.plus.training.objects import train_objects
from cimnli.neurosim.plus.training.poses import mask_poses
from cimnli.neurosim.training.concepts import believed_facts
from cimnli.neurosim.training.course import Course

_SHARES = {"ground": 0.01, "objects": 0.6, "floor": 0.1}  # of --minutes, beside those of the reasoning


def train(request: TrainingRequest) -> Path:
    with Course.begin(NAME, request, _SHARES) as course:
        teacher, objects = course.reasoning()
        course.stages["ground"].reseed("weights")
        networks = Networks().to(course.device).eval()
        networks.detector, networks.parser = teacher.detector, teacher.parser
        album = Album(course.examples, believed_facts(teacher, objects), course.device)
        course.spent |= train_drawing(course.stages, networks, album)
        return course.finish(networks)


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
