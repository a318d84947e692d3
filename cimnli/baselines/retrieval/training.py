"""`cimnli train tirg`, `concat`, `image-only` and `text-only`: one recipe, so that only the composition differs."""

import math
from collections import defaultdict
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.baselines.retrieval.config import CONFIGS, Config
from cimnli.baselines.retrieval.encoders import Backbone, vocabulary_of
from cimnli.baselines.retrieval.networks import Networks
from cimnli.baselines.training_run import begin
from cimnli.baselines.triplets import both_images
from cimnli.datasets.records import Instruction
from cimnli.errors import CimnliError
from cimnli.learning.loop import descend, fit
from cimnli.learning.request import TrainingRequest

_NEGATIVES = 3


def train(name: str, request: TrainingRequest) -> Path:
    config = request.configured(Config, CONFIGS)
    if request.train_size == 1:
        raise CimnliError(f"{name} learns to tell targets apart, so --train-size must be 2 or more.")
    backbone = Backbone(config.stages)
    with begin(name, request, config, CONFIGS) as run:
        triplets = run.triplets
        backbone = backbone.to(run.device)
        vocabulary = vocabulary_of(instruction.text for instruction in triplets.instructions)
        networks = Networks(name, config, backbone.requires_grad_(config.tune_backbone), vocabulary).to(run.device)
        cached = triplets.features(backbone)
        by_source = defaultdict(list)
        for instruction in triplets.instructions:
            by_source[instruction.source].append(instruction)
        families = list(by_source.values())
        kind = partial(torch.optim.SGD, momentum=0.9) if config.optimizer == "sgd" else torch.optim.AdamW
        optimizer = kind(networks.parameters(), lr=config.rate, weight_decay=config.weight_decay)

        def step(progress: float) -> dict[str, Tensor]:
            batch = _siblings(families, config.batch // 2)
            scenes = {scene: k for k, scene in enumerate(dict.fromkeys(both_images(batch)))}
            maps = backbone(triplets.pixels([*scenes])) if config.tune_backbone else cached([*scenes])
            sources, targets = networks.image(maps)[[scenes[scene] for scene in both_images(batch)]].chunk(2)
            queries = networks.query(sources, [i.text for i in batch])
            targets = networks.scaled(targets)
            loss = triplet_loss(queries, targets) if config.loss == "triplet" else softmax_loss(queries, targets)
            descend(optimizer, loss, max_norm=math.inf)
            return {config.loss: loss}

        run.spent["retrieval"] = fit(run.stages["retrieval"], networks, [optimizer], step, decay=config.decay)
        return run.finish(networks, vocabulary=vocabulary)


train_tirg, train_concat = partial(train, "tirg"), partial(train, "concat")
train_image_only, train_text_only = partial(train, "image-only"), partial(train, "text-only")


def softmax_loss(queries: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(queries @ targets.T, torch.arange(len(queries), device=queries.device))


def triplet_loss(queries: Tensor, targets: Tensor) -> Tensor:
    """Every query and every target is an anchor, with its partner and random negatives from other triplets."""
    count = len(queries)
    vectors = torch.cat([queries, targets])
    others = torch.arange(2 * count)[:, None] + torch.randint(1, count, (2 * count, _NEGATIVES))
    negatives = vectors[others % count + count * torch.randint_like(others, 2)]
    near = (queries - targets).square().sum(1).repeat(2)[:, None]
    return F.softplus(near - (vectors[:, None] - negatives).square().sum(2)).mean()


def _siblings(families: list[list[Instruction]], count: int) -> list[Instruction]:
    """Two edits of each of so many sources: each is the other's hard negative. No target comes twice."""
    chosen = (families[k] for k in torch.randperm(len(families))[:count].tolist())
    return [family[k] for family in chosen for k in torch.randperm(len(family))[:2].tolist()]
