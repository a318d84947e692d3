"""`cimnli train geneva`. Beside the triplets, its discriminator learns from the objects' classes."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Adam

from cimnli.baselines.bert import Bert
from cimnli.baselines.geneva.config import CONFIGS, NAME, Config
from cimnli.baselines.geneva.discriminator import Discriminator
from cimnli.baselines.geneva.networks import Networks
from cimnli.baselines.training_run import begin
from cimnli.baselines.triplets import both_images
from cimnli.datasets.domain import Domain
from cimnli.datasets.scenes import Scene
from cimnli.datasets.storage.split import Split
from cimnli.errors import chosen_names
from cimnli.learning.loop import descend, fit
from cimnli.learning.request import TrainingRequest

_AUXILIARY = 5  # the weight of the class losses; the others weigh 1
_MAX_NORM = 50


def train(request: TrainingRequest) -> Path:
    config = request.configured(Config, CONFIGS)
    attributes = _class_attributes(config, Split(request.data, "train").domain)
    bert = Bert(config.bert)
    with begin(NAME, request, config, CONFIGS) as run:
        triplets = run.triplets
        device = run.device
        bert = bert.to(run.device)
        read = bert.cached(triplets.scratch)
        classes = classes_present(triplets.split, attributes)
        networks = Networks(config, bert.width).to(device)
        discriminator = Discriminator(config.widths, len(next(iter(classes.values())))).to(device)
        of_generator, of_discriminator = _optimizers(config, networks, discriminator)

        def step(progress: float) -> dict[str, Tensor]:
            batch = triplets.sample(config.batch)
            source, real = (2 * triplets.pixels(both_images(batch)) - 1).chunk(2)
            before, after = torch.stack([classes[scene] for scene in both_images(batch)]).to(source).chunk(2)
            tokens = read([instruction.text for instruction in batch])
            condition = networks.text(tokens)
            # As published, only the discriminator teaches the text path. A pixel loss teaches it too.
            fake, divergence = networks(source, condition if config.pixel else condition.detach())
            with torch.no_grad():
                seen = discriminator.encoder(source)
            change = discriminator.change(fake, seen)
            pixel = F.l1_loss(fake, real)
            fooled = -discriminator(change, condition.detach()).mean()
            named = F.binary_cross_entropy_with_logits(discriminator.classes(change), after)
            descend(of_generator, fooled + _AUXILIARY * named + divergence + config.pixel * pixel, _MAX_NORM)

            penalty = 1 / config.penalty_share if torch.rand(()) < config.penalty_share else 0
            images = source, real.detach().requires_grad_(bool(penalty)), fake.detach()
            judged = _discriminator_loss(discriminator, images, networks.text(tokens), after * (1 - before), penalty)
            descend(of_discriminator, judged, _MAX_NORM)
            return {"pixel": pixel, "generator": fooled, "discriminator": judged}

        trained = nn.ModuleList([networks, discriminator])
        optimizers = [of_generator, of_discriminator]
        run.spent["gan"] = fit(run.stages["gan"], trained, optimizers, step, decay=config.decay)
        return run.finish(networks)


def _class_attributes(config: Config, domain: Domain) -> list[str]:
    if config.classes:
        return chosen_names("attribute", config.classes, list(domain.attributes))
    *others, noun = domain.attributes
    return [noun, *sorted(others, key=lambda name: -len(domain.attributes[name].values))[:1]]


def classes_present(split: Split, attributes: Sequence[str]) -> Mapping[str, Tensor]:
    """For each scene [classes]: whether it has an object with that combination of values."""
    combinations = product(*(split.domain.attributes[name].values for name in attributes))
    kinds = (split.domain.proper(dict(zip(attributes, values, strict=True))) for values in combinations)
    classes = list(dict.fromkeys(tuple(map(kind.get, attributes)) for kind in kinds))

    def present(scene: Scene) -> Tensor:
        held = {tuple(map(thing.attributes.get, attributes)) for thing in scene.objects}
        return torch.tensor([values in held for values in classes])

    return {scene.id: present(scene) for scene in split.read("scenes.jsonl", Scene)}


def _discriminator_loss(
    discriminator: Discriminator, images: Sequence[Tensor], condition: Tensor, added: Tensor, penalty: float
) -> Tensor:
    source, real, fake = images
    seen = discriminator.encoder(source)
    true, false = discriminator.change(real, seen), discriminator.change(fake, seen)
    score = discriminator(true, condition)
    wrong = torch.stack([discriminator(change, condition) for change in (false, true.roll(1, 0))])
    named = sum(F.binary_cross_entropy_with_logits(discriminator.classes(change), added) for change in (true, false))
    loss = F.relu(1 - score).mean() + F.relu(1 + wrong).mean() + _AUXILIARY * named
    if penalty:
        [gradient] = torch.autograd.grad(score.sum(), real, create_graph=True)
        loss = loss + penalty * gradient.square().sum((1, 2, 3)).mean()
    return loss


def _optimizers(config: Config, networks: Networks, discriminator: Discriminator) -> tuple[Adam, Adam]:
    def adam(parts: list[tuple[nn.Module, float]], betas: tuple[float, float]) -> Adam:
        return Adam([{"params": part.parameters(), "lr": rate} for part, rate in parts], betas=betas)

    rates, text = config.rates, networks.text
    path = [(text.sentence, rates.sentence), (text.encoder, rates.encoders), (text.turn, rates.turn)]
    drawing = [(networks.generator, rates.generator), (networks.image, rates.encoders)]
    return (
        adam([*drawing, *(path if config.pixel else [])], config.momenta),
        adam([(discriminator, rates.discriminator), *path], (0.0, 0.9)),
    )
