"""`cimnli train inspector`: full supervision. In another view or domain, it starts from CLEVR's inspector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from cimnli.datasets.camera import Camera
from cimnli.datasets.scenes import Scene, Size
from cimnli.datasets.storage.split import Split
from cimnli.datasets.weak import WeakExample
from cimnli.errors import CimnliError
from cimnli.judge.inspector import FOOT_UNIT, NAME, inspector_network
from cimnli.judge.views import CLEVR_VIEW, CLOSE_VIEW, first_weights, view_of
from cimnli.learning.augmentation import LABELS, PASTED, training_window
from cimnli.learning.backbones import to_image
from cimnli.learning.detector import STRIDE
from cimnli.learning.detector_training import cell_labels, detection_losses
from cimnli.learning.device import choose_device
from cimnli.learning.framing import framed_example
from cimnli.learning.loop import descend, fit
from cimnli.learning.prefetching import batches
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import borrow_weights, save_weights
from cimnli.learning.workspace import plan_stages, workspace

STEPS = {CLEVR_VIEW: 6000, CLOSE_VIEW: 16000}
_BATCH = 16


@dataclass(frozen=True)
class _Labelled:
    picture: WeakExample
    values: Tensor  # [N, concepts]: 1 for each that it has
    mirrored: Tensor  # the same, in a mirror
    feet: Tensor  # [N, 2]: the point beneath each object, from -1 to 1 in the frame


def train(request: TrainingRequest) -> Path:
    """Trains on every image that its splits have rendered, and returns the weights file."""
    if (request.train_size, request.weights, request.config) != (None, None, None) or request.options:
        raise CimnliError("The inspector has one recipe. Drop --train-size, --weights, --config and --option.")
    out, minutes, seed = request.out, request.minutes, request.seed
    view = view_of(Split(request.data, "train"))
    splits = [Split(request.data, name) for name in view.training_splits]
    where = choose_device(request.device)
    stage = plan_stages(out, {NAME: (STEPS[view], 1.0)}, minutes, seed)[NAME]
    scenes = [scene for split in splits for scene in _labelled(split, view.frame)]
    origin = {"seed": splits[0].manifest.seed, "images": len(scenes), **{s.name: s.fingerprint for s in splits}}
    domain = splits[0].domain
    card: dict[str, Any] = {"model": NAME + view.suffix, "domain": domain.name, "data": origin}
    card |= {"seed": seed, "minutes": minutes, "steps": stage.steps}

    stage.reseed("weights")
    network = inspector_network(domain)
    if view.weights(NAME, domain) != first_weights(NAME):
        card["started_from"] = borrow_weights(first_weights(NAME), network)

    def batch() -> list[Tensor]:
        return [torch.stack(part) for part in zip(*(_window(scenes) for _ in range(_BATCH)), strict=True)]

    with workspace(out, card):
        optimizer = torch.optim.AdamW(network.to(where).parameters(), 4e-3, weight_decay=0.05)
        prefetched = batches(stage, batch, where)

        def step(progress: float) -> dict[str, Tensor]:
            images, places, masks, values, feet = (part.to(where) for part in next(prefetched))
            logits, boxes, extras = network(images, places)
            losses = detection_losses(logits, boxes, masks)
            labels, weights = cell_labels(masks)
            window, cell = (weights > 0).nonzero().T
            owner = labels[window, cell]
            weight = weights[window, cell] / weights.sum().clamp(min=1)
            extras = extras[window, cell]
            boxes = boxes[window, cell].detach()
            beliefs = torch.cat([extras[:, span].log_softmax(1) for span in domain.spans.values()], 1)
            losses["attributes"] = -weight @ (beliefs * values[window, owner]).sum(1)
            found = (boxes[:, :2] + boxes[:, 2:]) / 2 + FOOT_UNIT * extras[:, -2:]
            losses["foot"] = weight @ F.smooth_l1_loss(found, feet[window, owner], reduction="none").mean(1)
            descend(optimizer, losses["vote"] + losses["box"] + losses["attributes"] + losses["foot"] / STRIDE)
            return losses

        spent = fit(stage, network, [optimizer], step)
        save_weights(path := view.weights(NAME, domain, out), network, card | spent | {"device": where.type})
    return path


def _labelled(split: Split, frame: Size) -> Iterator[_Labelled]:
    split.require_images(targets=False)
    domain = split.domain
    in_a_mirror = [domain.concepts.index(domain.mirror_images.get(concept, concept)) for concept in domain.concepts]
    rendered = {instruction.target for instruction in split.instructions[: split.counts.rendered_targets]}
    for scene in split.read("scenes.jsonl", Scene):
        if scene.source is None or scene.id in rendered:
            boxes = np.array([thing.box for thing in scene.objects], np.float32)
            picture = WeakExample(np.array(split.image(scene.id)), np.array(split.mask(scene.id)), boxes, [], [])
            held = [[c in thing.attributes.values() for c in domain.concepts] for thing in scene.objects]
            values = torch.tensor(held, dtype=torch.float)
            camera = Camera(scene.camera, frame)
            feet = torch.tensor([camera.project((*thing.position[:2], 0))[:2] for thing in scene.objects])
            yield _Labelled(
                framed_example(picture, frame), values, values[:, in_a_mirror], feet / torch.tensor(frame) * 2 - 1
            )


def _window(scenes: Sequence[_Labelled]) -> tuple[Tensor, ...]:
    """Pixels, places and mask, then each label's values [LABELS, concepts] and foot in the window [LABELS, 2]."""
    first, second = (scenes[index] for index in torch.randint(len(scenes), (2,)).tolist())
    zoom, mirror = torch.rand(2).tolist()
    pixels, places, mask = training_window(first.picture, second.picture, 0.92 + 0.18 * zoom, mirror < 0.5)
    values, feet = torch.zeros(LABELS, first.values.shape[1]), torch.zeros(LABELS, 2)
    for start, scene in ((1, first), (PASTED, second)):
        values[start : start + len(scene.values)] = scene.mirrored if mirror < 0.5 else scene.values
        feet[start : start + len(scene.feet)] = scene.feet
    feet[:, 0] *= -1 if mirror < 0.5 else 1
    # Places are linear in the window's pixels, so two of them fix where a foot lies.
    near, far = places[:, 10, 10], places[:, 100, 100]
    return _degraded(pixels), places, mask, values, 10.5 + 90 * (feet - near) / (far - near)


def _degraded(pixels: Tensor) -> Tensor:
    """What editors and file formats do to an image that is still right: a cast, lost detail, compression."""
    resized, factor, compressed, quality, gain = torch.rand(5).tolist()
    image = to_image(pixels * (0.9 + 0.2 * gain) * (1 + 0.03 * torch.randn(3, 1, 1)))
    if resized < 0.3:
        small = tuple(round(side * (0.5 + 0.4 * factor)) for side in image.size)
        image = image.resize((small[0], small[1]), Image.Resampling.BICUBIC).resize(
            image.size, Image.Resampling.BICUBIC
        )
    if compressed < 0.25:
        image.save(buffer := BytesIO(), "JPEG", quality=round(60 + 35 * quality))
        image = Image.open(buffer)
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255
