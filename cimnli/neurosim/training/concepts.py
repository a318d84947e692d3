"""Learns the visual network, the concepts and the question parser together, from questions and answers alone."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cimnli.datasets.executor import Facts, ProgramError, answer
from cimnli.datasets.weak import WeakExample
from cimnli.learning.loop import Stage, descend, fit
from cimnli.models import Refusal
from cimnli.neurosim.networks import Networks
from cimnli.neurosim.parser.network import QuestionParser
from cimnli.neurosim.reasoning import answer_likelihood
from cimnli.neurosim.training.objects import Objects
from cimnli.neurosim.training.readings import Readings

_BATCH = 32  # scenes, each with all its questions


class _Lesson(NamedTuple):
    start: float  # as a share of the training
    objects: float  # the most in a scene
    relations: float  # the most in a question
    explores: bool = True  # whether it runs even the hopeless programs


# As in NSCL: concepts in small scenes, then relations, then chains of them, then everything.
_CURRICULUM = [
    _Lesson(0.0, 4, 0),
    _Lesson(0.05, 5, 1),
    _Lesson(0.15, 6, torch.inf),
    _Lesson(0.25, torch.inf, torch.inf, explores=False),
]


def train_concepts(
    stage: Stage, networks: Networks, examples: Sequence[WeakExample], objects: Objects
) -> dict[str, float]:
    visual, concepts, parser = networks.visual, networks.concepts, networks.questions
    readings = Readings(parser, (example.questions for example in examples))
    scenes = readings.scenes
    sizes = objects.present.sum(1).cpu()[readings.scenes]
    features = objects.features[:, :, 0][objects.present].float()
    visual.mean.copy_(features.mean(0))
    visual.deviation.copy_(features.std(0) + 0.1 * features.std(0).mean())
    trained = nn.ModuleList([visual, concepts, parser])
    optimizer = torch.optim.AdamW(trained.parameters(), 2e-3, weight_decay=0.1, fused=True)

    def step(progress: float) -> dict[str, Tensor]:
        lesson = [lesson for lesson in _CURRICULUM if progress >= lesson.start][-1]
        pool = scenes[sizes <= max(lesson.objects, int(sizes.min()))]
        batch = pool[torch.randint(len(pool), (_BATCH,))]
        candidates = readings.candidates(batch, lesson.relations, lesson.explores)
        owner = candidates.owner
        slots = torch.arange(objects.present.shape[1])
        pick = batch[:, None], slots, torch.randint(objects.boxes.shape[2], (_BATCH, len(slots)))
        graphs = visual(objects.features[pick].float(), objects.boxes[pick])
        likelihood = answer_likelihood(
            candidates.programs,
            concepts.log_probabilities(graphs.nodes).index_select(0, owner),
            concepts.relation_logits(graphs.edges).sigmoid().index_select(0, owner),
            objects.present[batch][owner],
        )
        loss = candidates.loss(likelihood)
        descend(optimizer, loss)
        return {"answer": loss}

    return fit(stage, trained, [optimizer], step)


@torch.no_grad()
def believed_facts(networks: Networks, objects: Objects) -> list[Facts]:
    """Each scene as the trained networks read it, from its true boxes."""
    scenes = zip(objects.nodes(networks.visual), objects.present, strict=True)
    return [networks.concepts.facts(networks.visual.connect(nodes[present])) for nodes, present in scenes]


def vqa_accuracy(parser: QuestionParser, examples: Sequence[WeakExample], facts: Sequence[Facts]) -> float | None:
    """In percent. A question whose description finds no single object counts as wrong."""
    right = []
    for example, believed in zip(examples, facts, strict=True):
        for question in example.questions:
            try:
                right.append(answer(parser.parse(question.text), believed, parser.domain) == question.answer)
            except (ProgramError, Refusal):
                right.append(False)
    return round(100 * sum(right) / len(right), 2) if right else None
