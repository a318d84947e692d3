"""Learns the change network, with the concept network as its only judge."""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.learning.loop import Stage, descend, fit
from cimnli.learning.regression import ridge
from cimnli.neurosim.config import ChangeConfig
from cimnli.neurosim.networks import Networks
from cimnli.neurosim.training.adversaries import discriminator_loss, embedding_discriminator, generator_loss
from cimnli.neurosim.training.objects import Objects
from cimnli.neurosim.visual import OBJECT_DIM


def train_change(
    stage: Stage, networks: Networks, objects: Objects, config: ChangeConfig, without: Collection[str]
) -> dict[str, float]:
    domain, change, concepts = networks.domain, networks.change, networks.concepts
    nodes = objects.nodes(networks.visual)[objects.present]  # [M, 256]
    with torch.no_grad():
        beliefs = concepts.log_probabilities(nodes).exp()
        values = concepts.quantise(nodes)
        vectors = concepts.concept_vectors()
        if config.least_squares_start:
            _start_from_regression(networks, nodes, values)
    # The nodes that are believed to have each attribute. An untrained network may believe it of none.
    having = [(had | ~had.any()).nonzero()[:, 0] for had in concepts.had(values).T]
    alternatives = nodes.new_tensor(
        [[new in domain.alternatives(old) for new in domain.concepts] for old in domain.concepts]
    ).clamp(min=1e-9)
    stage.reseed("discriminator")
    discriminator = embedding_discriminator(OBJECT_DIM).to(nodes.device)
    optimizers = [
        torch.optim.AdamW(part.parameters(), rate, weight_decay=1e-4)
        for part, rate in [(change, config.rate), (discriminator, 1e-3)]
    ]
    weights = {
        "attribute": 1,
        "other attributes": 1 / ((len(domain.attributes) - 1) * len(domain.concepts)),
        "cycle": 1000,
        "consistency": 1000,
        "object GAN": len(objects.present) / len(nodes),
    } | dict.fromkeys(without, 0)

    def step(progress: float) -> dict[str, Tensor]:
        losses = dict.fromkeys(weights, nodes.new_zeros(()))
        made = []
        for a, (name, span) in enumerate(domain.spans.items()):
            batch = having[a][torch.randint(len(having[a]), (config.batch,))]
            before = nodes[batch]
            old = values[batch, a]
            new = torch.multinomial(alternatives[old], 1)[:, 0]
            after = change(name, before, vectors[new])
            judged = concepts.log_probabilities(after)
            drift = -beliefs[batch] * judged
            terms = {
                "attribute": F.nll_loss(judged, new),
                "other attributes": (drift.sum(1) - drift[:, span].sum(1)).mean(),
                "cycle": F.mse_loss(change(name, after, vectors[old]), before),
                "consistency": F.mse_loss(change(name, before, vectors[old]), before),
                "object GAN": generator_loss(discriminator(after)),
            }
            losses = {term: losses[term] + terms[term] / len(domain.spans) for term in losses}
            made.append(after.detach())
        descend(optimizers[0], torch.stack([weights[term] * loss for term, loss in losses.items()]).sum())
        real = nodes[torch.randint(len(nodes), (config.batch * len(domain.spans),))]
        descend(optimizers[1], discriminator_loss(discriminator(real), discriminator(torch.cat(made))))
        return losses

    return fit(stage, nn.ModuleList([change, discriminator]), optimizers, step)


def _start_from_regression(networks: Networks, nodes: Tensor, values: Tensor) -> None:
    """Starts each g_a at: subtract the old value's mean effect on a node, and add the new one's.

    From a random start the losses need eight times the steps. Sooner, only the concept network is convinced.
    """
    domain = networks.domain
    held = networks.concepts.held(values)  # [M, concepts]
    effects = ridge(held, nodes)  # [concepts, 256]
    effects[:, -2:] = 0  # a change leaves an object in its place
    readout = ridge(F.pad(nodes, (0, 1), value=1), held)  # [257, concepts]
    vectors = networks.concepts.concept_vectors()
    for layer, span in zip(networks.change.layers.values(), domain.spans.values(), strict=True):
        old = readout[:, span] @ effects[span]
        new = torch.linalg.pinv(vectors[span]) @ effects[span]
        layer.get_parameter("weight").copy_(torch.cat([torch.eye(OBJECT_DIM, device=old.device) - old[:-1], new]).T)
        layer.get_parameter("bias").copy_(-old[-1])
