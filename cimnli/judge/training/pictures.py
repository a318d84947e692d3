"""Each training scene's renders: its source, its targets, and those again under other lamps or through a VAE."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tqdm.auto import tqdm

from cimnli.datasets.scenes import Scene
from cimnli.datasets.storage.images import png, read_image
from cimnli.datasets.storage.split import Split
from cimnli.generation.raycast import cast_mask
from cimnli.generation.redrawing import relit, render_missing
from cimnli.jobs.files import write
from cimnli.judge.tone import ToneCorrection
from cimnli.judge.training.autoencoder import autoencoded
from cimnli.judge.training.windows import Picture
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.framing import framed_boxes, framed_image

_REDRAWN_SHARE = 0.4  # of each split's scenes, the first
_AUTOENCODED_EVERY = 25  # of their targets, since a round trip costs as much as twenty renders


class Family:
    """The pictures of one scene. Any two of them are the source and the target of some edits."""

    def __init__(self) -> None:
        self.rendered: list[Picture] = []  # under the source's lamps
        self.relit: list[Picture] = []
        self.autoencoded: list[Picture] = []
        self._labels: dict[tuple[object, ...], int] = {}

    def picture(self, scene: Scene, image: Image.Image) -> Picture:
        keys = [(thing.id, *thing.attributes.values()) for thing in scene.objects]
        labels = [self._labels.setdefault(key, len(self._labels) + 1) for key in keys]
        boxes = framed_boxes([thing.box for thing in scene.objects], scene.image_size)
        mask = np.array([0, *labels], np.uint8)[cast_mask(scene.objects, scene.camera, IMAGE_SIZE)]
        return Picture(np.asarray(framed_image(image)), mask, dict(zip(labels, boxes, strict=True)))


def gather_families(splits: Sequence[Split], folder: Path, device: torch.device) -> list[Family]:
    """The further pictures are made in `folder`, unless they are there already."""
    families = []
    for split in splits:
        split.require_images(targets=True)
        first = split.instructions[: math.ceil(_REDRAWN_SHARE * len(split.instructions))]
        redrawn = {i.target: relit(split.domain, split.scenes[i.source], split.scenes[i.target]) for i in first}
        render_missing(list(redrawn.values()), split.manifest.settings.quality, folder)
        numbered = enumerate(tqdm(split.instructions, f"reading {split.name}", unit="target", delay=1))
        for source_id, siblings in groupby(numbered, lambda pair: pair[1].source):
            family = Family()
            source = family.picture(split.scenes[source_id], split.image(source_id))
            family.rendered.append(source)
            for number, instruction in siblings:
                target = split.scenes[instruction.target]
                family.rendered.append(family.picture(target, split.image(target.id)))
                if not (other := redrawn.get(target.id)):
                    continue
                family.relit.append(family.picture(other, _toned(source, read_image(folder / other.image_filename))))
                if number % _AUTOENCODED_EVERY == 0:
                    path = folder / f"{target.id}-autoencoded.png"
                    if not path.exists():
                        write(path, png(autoencoded(framed_image(split.image(target.id)), device)))
                    family.autoencoded.append(family.picture(target, _toned(source, read_image(path))))
            families.append(family)
    return families


def _toned(source: Picture, image: Image.Image) -> Image.Image:
    """As the judge hands it to the network."""
    everywhere = np.ones(source.labels.shape, bool)
    return ToneCorrection(Image.fromarray(source.pixels), framed_image(image), source.labels, everywhere).corrected()
