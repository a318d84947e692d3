"""Trains the detector from images and masks alone."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.learning.augmentation import LABELS, Picture, training_window
from cimnli.learning.detector import STRIDE, Detector, box_iou
from cimnli.learning.loop import Stage, descend, fit
from cimnli.learning.prefetching import batches

_BATCH = 16


def train_detector(stage: Stage, detector: Detector, examples: Sequence[Picture]) -> dict[str, float]:
    optimizer = torch.optim.AdamW(detector.parameters(), 4e-3, weight_decay=0.05)
    device = next(detector.parameters()).device

    def batch() -> list[Tensor]:
        pairs = torch.randint(len(examples), (_BATCH, 2)).tolist()
        windows = [_window(examples[first], examples[second]) for first, second in pairs]
        return [torch.stack(part) for part in zip(*windows, strict=True)]

    prefetched = batches(stage, batch, device)

    def step(progress: float) -> dict[str, Tensor]:
        images, places, masks = (part.to(device) for part in next(prefetched))
        logits, boxes, _ = detector(images, places)
        losses = detection_losses(logits, boxes, masks)
        descend(optimizer, losses["vote"] + losses["box"])
        return losses

    return fit(stage, detector, [optimizer], step)


def cell_labels(masks: Tensor) -> tuple[Tensor, Tensor]:
    """From masks [B, H, W]: each cell's object [B, C], and a weight that evens out small and large objects.

    The weight is 0 on the floor, and for a cell whose middle shows two things.
    """
    middle = torch.stack([masks[:, i::STRIDE, j::STRIDE].flatten(1) for i in (1, 2) for j in (1, 2)])
    labels = middle.amax(0)
    pure = (middle == labels).all(0) & (labels > 0)
    cells = labels.new_zeros(len(masks), LABELS).scatter_add(1, labels, pure.long()).gather(1, labels)
    return labels, pure * (cells > 2) * cells.clamp(min=8) ** -0.5


def detection_losses(logits: Tensor, boxes: Tensor, masks: Tensor) -> dict[str, Tensor]:
    labels, weights = cell_labels(masks)
    truth = _boxes_of(masks).gather(1, labels[..., None].expand(-1, -1, 4))  # [B, C, 4]
    shown = weights > 0
    total = weights.sum().clamp(min=1)
    boxes, truth, weight = boxes[shown], truth[shown], weights[shown]
    iou = box_iou(boxes, truth)
    edge_error = ((boxes - truth).abs() / (truth[:, 2:] - truth[:, :2]).repeat(1, 2).clamp(min=12)).mean(1)
    # A vote learns to be its box's IoU, so a cell that is unsure of its object stays quiet.
    wanted = torch.zeros_like(logits).masked_scatter(shown, iou.detach())
    surprise = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    floor = (labels == 0) * 0.1
    return {
        "vote": (surprise * (weights + floor)).sum() / total,
        "box": (weight * (1 - iou + 2 * edge_error)).sum() / total,
    }


def _boxes_of(masks: Tensor) -> Tensor:
    """[B, LABELS, 4], around each label's pixels."""
    edges = []
    for axis in (1, 2):  # columns, then rows
        shape = list(masks.shape)
        shape[axis] = LABELS
        seen = masks.new_zeros(shape, dtype=torch.uint8).scatter_(axis, masks, 1).movedim(axis, 1)
        edges.append((seen.argmax(2), seen.shape[2] - seen.flip(2).argmax(2)))
    (left, right), (top, bottom) = edges
    return torch.stack([left, top, right, bottom], -1).float()


def _window(first: Picture, second: Picture) -> tuple[Tensor, Tensor, Tensor]:
    zoom, mirror, gain = torch.rand(3).tolist()
    pixels, places, mask = training_window(first, second, 0.87 + 0.3 * zoom, mirror < 0.5)
    return pixels * (0.85 + 0.3 * gain), places, mask
