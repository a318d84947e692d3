"""Each training scene's renders: its source, its targets, and those again under other lamps or through a VAE."""

import math
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tqdm.auto import tqdm

from cimnli.datasets.scenes import Scene, Size
from cimnli.datasets.storage.images import png, read_image
from cimnli.datasets.storage.split import Split
from cimnli.generation.raycast import cast_mask
from cimnli.generation.redrawing import relit, render_missing
from cimnli.jobs.files import write
from cimnli.judge.tone import fit_tone
from cimnli.judge.training.autoencoder import autoencoded
from cimnli.judge.training.windows import Picture
from cimnli.judge.views import CLEVR_VIEW, CLOSE_VIEW, view_of
from cimnli.learning.framing import framed_boxes, framed_image

_REDRAWN_SHARE = {CLEVR_VIEW: 0.4, CLOSE_VIEW: 0.1}  # of each split's scenes, the first
# One in so many of their targets, since a round trip costs as much as twenty renders.
_AUTOENCODED_EVERY = {CLEVR_VIEW: 25, CLOSE_VIEW: 12}


class Family:
    """The pictures of one scene. Any two of them are the source and the target of some edits."""

    def __init__(self, frame: Size) -> None:
        self._frame = frame
        self.rendered: list[Picture] = []  # under the source's lamps
        self.relit: list[Picture] = []
        self.autoencoded: list[Picture] = []
        self._labels: dict[tuple[object, ...], int] = {}

    def picture(self, scene: Scene, image: Image.Image) -> Picture:
        keys = [(thing.id, *thing.attributes.values(), thing.position) for thing in scene.objects]
        labels = [self._labels.setdefault(key, len(self._labels) + 1) for key in keys]
        boxes = framed_boxes([thing.box for thing in scene.objects], scene.image_size, self._frame)
        mask = np.array([0, *labels], np.uint8)[cast_mask(scene.objects, scene.camera, self._frame)]
        return Picture(np.asarray(framed_image(image, self._frame)), mask, dict(zip(labels, boxes, strict=True)))


def gather_families(splits: Sequence[Split], folder: Path, device: torch.device) -> list[Family]:
    """The further pictures are made in `folder`, unless they are there already."""
    families = []
    for split in splits:
        split.require_images(targets=True)
        view = view_of(split)
        first = split.instructions[: math.ceil(_REDRAWN_SHARE[view] * len(split.instructions))]
        redrawn = {i.target: relit(split.domain, split.scenes[i.source], split.scenes[i.target]) for i in first}
        render_missing(split.domain, list(redrawn.values()), split.manifest.settings.quality, folder)
        numbered = enumerate(tqdm(split.instructions, f"reading {split.name}", unit="target", delay=1))
        for source_id, siblings in groupby(numbered, lambda pair: pair[1].source):
            family = Family(view.frame)
            source = family.picture(split.scenes[source_id], split.image(source_id))
            family.rendered.append(source)
            for number, instruction in siblings:
                target = split.scenes[instruction.target]
                family.rendered.append(family.picture(target, split.image(target.id)))
                if not (other := redrawn.get(target.id)):
                    continue
                family.relit.append(family.picture(other, _toned(source, read_image(folder / other.image_filename))))
                if number % _AUTOENCODED_EVERY[view] == 0:
                    path = folder / f"{target.id}-autoencoded.png"
                    if not path.exists():
                        write(path, png(autoencoded(framed_image(split.image(target.id), view.frame), device)))
                    family.autoencoded.append(family.picture(target, _toned(source, read_image(path))))
            families.append(family)
    return families


def _toned(source: Picture, image: Image.Image) -> Image.Image:
    """As the judge hands it to the network."""
    before = Image.fromarray(source.pixels)
    everywhere = np.ones(source.labels.shape, bool)
    frame = framed_image(image, before.size)
    return fit_tone(before, frame, source.labels, everywhere).applied(frame, everywhere)
