"""Learns the visual and concept networks from the answers to questions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cimnli.datasets.executor import Facts, ProgramError, answer
from cimnli.datasets.weak import WeakExample
from cimnli.learning.loop import Stage, descend, fit
from cimnli.neurosim.networks import Networks
from cimnli.neurosim.reasoning import Questions, answer_likelihood
from cimnli.neurosim.training.objects import Objects

_BATCH = 32  # scenes, each with all its questions
_CURRICULUM = [(0.0, 0), (0.05, 1), (0.15, 3)]  # from this progress on, questions of up to so many hops


def train_concepts(
    stage: Stage, networks: Networks, examples: Sequence[WeakExample], objects: Objects
) -> dict[str, float]:
    visual, concepts, device = networks.visual, networks.concepts, objects.present.device
    asked = {scene: Questions.of(example.questions) for scene, example in enumerate(examples) if example.questions}
    scenes = torch.tensor(list(asked))
    features = objects.features[:, :, 0][objects.present].float()
    visual.mean.copy_(features.mean(0))
    visual.deviation.copy_(features.std(0) + 0.1 * features.std(0).mean())
    trained = nn.ModuleList([visual, concepts])
    optimizer = torch.optim.AdamW(trained.parameters(), 2e-3, weight_decay=0.1)

    def step(progress: float) -> dict[str, Tensor]:
        batch = scenes[torch.randint(len(scenes), (_BATCH,))]
        slots = torch.arange(objects.present.shape[1])
        pick = batch[:, None], slots, torch.randint(objects.boxes.shape[2], (_BATCH, len(slots)))
        graphs = visual(objects.features[pick].float(), objects.boxes[pick])
        parts = [asked[scene] for scene in batch.tolist()]
        questions = Questions(*(torch.cat(column).to(device) for column in zip(*parts, strict=True)))
        owner = torch.repeat_interleave(torch.tensor([len(part.hops) for part in parts], device=device))
        likelihood = answer_likelihood(
            questions,
            concepts.log_probabilities(graphs.nodes).index_select(0, owner),
            concepts.relation_logits(graphs.edges).sigmoid().index_select(0, owner),
            objects.present[batch][owner],
        )
        taught = questions.hops <= max(hops for start, hops in _CURRICULUM if progress >= start)
        loss = -likelihood[taught].log().mean()
        descend(optimizer, loss)
        return {"answer": loss}

    return fit(stage, trained, [optimizer], step)


@torch.no_grad()
def believed_facts(networks: Networks, objects: Objects) -> list[Facts]:
    """Each scene as the trained networks read it, from its true boxes."""
    scenes = zip(objects.nodes(networks.visual), objects.present, strict=True)
    return [networks.concepts.facts(networks.visual.connect(nodes[present])) for nodes, present in scenes]


def vqa_accuracy(examples: Sequence[WeakExample], facts: Sequence[Facts]) -> float | None:
    """In percent. A question whose description finds no single object counts as wrong."""
    right = []
    for example, believed in zip(examples, facts, strict=True):
        for question in example.questions:
            try:
                right.append(answer(question.program, believed) == question.answer)
            except ProgramError:
                right.append(False)
    return round(100 * sum(right) / len(right), 2) if right else None
