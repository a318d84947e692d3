"""`cimnli train timgan`: the autoencoder, then the where and how modules on its frozen encoder."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.baselines.bert import Bert
from cimnli.baselines.timgan.adversary import Adversary
from cimnli.baselines.timgan.config import CONFIGS, NAME, STRIDE, Config
from cimnli.baselines.timgan.how import gumbel_noise
from cimnli.baselines.timgan.networks import Networks
from cimnli.baselines.timgan.views import windows, zoomed
from cimnli.baselines.training_run import TrainingRun, begin
from cimnli.baselines.triplets import both_images
from cimnli.learning.loop import descend, fit
from cimnli.learning.request import TrainingRequest

_PIXEL, _FEATURE, _MASK = 10, 10, 100  # the losses' weights
_BERT_RATE = 2e-5


def train(request: TrainingRequest) -> Path:
    config = request.configured(Config, CONFIGS)
    bert = Bert(config.bert)
    with begin(NAME, request, config, CONFIGS) as run:
        bert.to(run.device)
        networks = Networks(config, bert).to(run.device)
        run.spent["autoencoder"] = _train_autoencoder(run, config, networks)
        run.spent["operator"] = _train_operator(run, config, networks, bert)
        return run.finish(networks)


def true_mask(source: Tensor, target: Tensor) -> Tensor:
    """M* [B, 1, h, w]: how much each cell's features change, scaled to [0, 1] in each image."""
    change = (source - target).abs().mean(1, keepdim=True)
    change = change - change.amin((2, 3), keepdim=True)
    return change / change.amax((2, 3), keepdim=True).clamp(min=1e-8)


def _train_autoencoder(run: TrainingRun, config: Config, networks: Networks) -> dict[str, float]:
    stage = run.stages["autoencoder"]
    schedule = config.autoencoder
    triplets = run.triplets
    stage.reseed("adversary")
    adversary = Adversary(config, schedule.rate, run.device)
    autoencoder = nn.Sequential(networks.encoder, networks.decoder)
    optimizer = torch.optim.Adam(autoencoder.parameters(), schedule.rate, betas=(config.momentum, 0.999))

    def step(progress: float) -> dict[str, Tensor]:
        source, target = zoomed(triplets.pixels(both_images(triplets.sample(schedule.batch))), config.zoom).chunk(2)
        cut = windows(F.avg_pool2d((source - target).abs().mean(1, keepdim=True), STRIDE), config.window, 0.3)
        of_source, flipped = torch.rand(2, schedule.batch, 1, 1, 1).to(source) < 0.5
        real = cut(torch.where(of_source, source, target))
        real = torch.where(flipped, real.flip(3), real)  # only here, where no text says left or right
        fake = autoencoder(real)
        pixel = F.l1_loss(2 * fake, 2 * real)  # as in [-1, 1]
        descend(optimizer, adversary.contest(real, fake, progress) + _PIXEL * pixel)
        return {"pixel": pixel}

    trained = nn.ModuleList([autoencoder, adversary])
    return fit(stage, trained, [optimizer, adversary.optimizer], step, decay=config.decay)


def _train_operator(run: TrainingRun, config: Config, networks: Networks, bert: Bert) -> dict[str, float]:
    stage = run.stages["operator"]
    schedule = config.operator
    triplets = run.triplets
    stage.reseed("adversary")
    adversary = Adversary(config, schedule.rate, run.device)
    visual = nn.ModuleList([networks.where, networks.how, networks.decoder])
    rated: list[tuple[nn.Module, float]] = [(visual, schedule.rate), (networks.heads, config.attention_rate)]
    rated += [(bert.requires_grad_(), _BERT_RATE)] if config.tune_bert else []
    groups = [{"params": part.parameters(), "lr": rate} for part, rate in rated]
    optimizer = torch.optim.Adam(groups, betas=(config.momentum, 0.999))
    read = bert if config.tune_bert else bert.cached(triplets.scratch)
    encoded = triplets.features(networks.encoder.requires_grad_(False))

    def step(progress: float) -> dict[str, Tensor]:
        batch = triplets.sample(schedule.batch)
        pixels = zoomed(triplets.pixels(both_images(batch)), config.zoom)
        source, target = (encoded(both_images(batch)) if config.zoom == 1 else networks.encoder(pixels)).chunk(2)
        tokens = read([instruction.text for instruction in batch])
        wanted = true_mask(source, target)
        logits, how = networks.read(tokens._replace(features=F.dropout(tokens.features, config.text_dropout)), source)
        mask = F.l1_loss(logits.sigmoid(), wanted)
        entropy = F.binary_cross_entropy_with_logits(logits, wanted)

        cut = windows(wanted, config.window, 0.1)
        taught = torch.rand(schedule.batch, 1, 1, 1).to(source) > progress
        used = cut(torch.where(taught, wanted, logits.sigmoid()))
        fused = networks.fuse(cut(source), used, how, gumbel_noise(schedule.batch))
        feature = (cut(wanted) * (fused - cut(target)).abs().mean(1, keepdim=True)).sum() / wanted.sum().clamp(min=1)
        real = cut(pixels[schedule.batch :])
        fake = networks.decoder(fused)
        pixel = F.l1_loss(2 * fake, 2 * real)
        located = entropy.lerp(mask, progress) if config.mask_entropy else mask
        loss = _PIXEL * pixel + _FEATURE * feature + _MASK * located
        descend(optimizer, adversary.contest(real, fake, progress) + loss)
        return {"pixel": pixel, "feature": feature, "mask": mask, "entropy": entropy}

    trained = nn.ModuleList([*(part for part, _ in rated), adversary])
    return fit(stage, trained, [optimizer, adversary.optimizer], step, decay=config.decay)
