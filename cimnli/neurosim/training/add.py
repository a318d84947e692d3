"""Learns the add network by taking an object out of a scene and putting it back."""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.learning.loop import Stage, descend, fit
from cimnli.neurosim.networks import Networks
from cimnli.neurosim.training.adversaries import discriminator_loss, embedding_discriminator, generator_loss
from cimnli.neurosim.training.objects import Objects
from cimnli.neurosim.visual import OBJECT_DIM

_BATCH = 32
_EDGE_WEIGHT = 10  # not the paper's 1000: an edge here is some ten times as long as a node


def train_add(stage: Stage, networks: Networks, objects: Objects, without: Collection[str]) -> dict[str, float]:
    add, concepts = networks.add, networks.concepts
    scenes = objects.nodes(networks.visual)
    stage.reseed("discriminators")
    discriminators = nn.ModuleList(embedding_discriminator(n * OBJECT_DIM) for n in (1, 3)).to(scenes.device)
    optimizers = [torch.optim.AdamW(part.parameters(), 1e-3, weight_decay=1e-4) for part in (add, discriminators)]
    per_object = len(objects.present) / int(objects.present.sum())
    per_attribute = 1 / len(networks.domain.attributes)
    weights = {"concepts": per_attribute, "relation": per_attribute, "object": 1000, "edges": _EDGE_WEIGHT}
    weights |= {"object GAN": per_object, "edge GAN": per_object} | dict.fromkeys(without, 0)

    def step(progress: float) -> dict[str, Tensor]:
        batch = torch.randint(len(scenes), (_BATCH,))
        row = torch.arange(_BATCH)
        with torch.no_grad():
            graphs = networks.visual.connect(scenes[batch])
            others = objects.present[batch]
            taken, reference = torch.multinomial(others.float(), 2).T
            others[row, taken] = False
            node, anchor = graphs.nodes[row, taken], graphs.nodes[row, reference]
            true_edges = graphs.edges[row, :, taken], graphs.edges[row, taken]
            values = concepts.quantise(node)
            relation = torch.multinomial(concepts.relation_logits(true_edges[0][row, reference]).sigmoid(), 1)[:, 0]
            had = concepts.had(values)
            given = concepts.concept_vectors()[values] * had[..., None], anchor, concepts.relation_vectors()[relation]
        new = add.new_node(*given)
        edges = add.new_edges(new, graphs.nodes)
        link = edges[0][row, reference]
        real = node, torch.cat([anchor, true_edges[0][row, reference], node], 1)
        fake = new, torch.cat([anchor, link, new], 1)
        losses = {
            "concepts": -(concepts.log_probabilities(new).gather(1, values) * had).sum(1).mean(),
            "relation": -F.logsigmoid(concepts.relation_logits(link)[row, relation]).mean(),
            "object": F.mse_loss(new, node),
            "edges": F.mse_loss(torch.cat(edges, -1)[others], torch.cat(true_edges, -1)[others]),
            "object GAN": generator_loss(discriminators[0](fake[0])),
            "edge GAN": generator_loss(discriminators[1](fake[1])),
        }
        descend(optimizers[0], torch.stack([weights[term] * loss for term, loss in losses.items()]).sum())
        pairs = zip(discriminators, real, fake, strict=True)
        of_object, of_edge = (discriminator_loss(critic(r), critic(f.detach())) for critic, r, f in pairs)
        descend(optimizers[1], of_object + of_edge)
        return losses

    return fit(stage, nn.ModuleList([add, discriminators]), optimizers, step)
