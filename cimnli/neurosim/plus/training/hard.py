"""Learns the hard relations from questions and answers alone, then the sentences that use them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from tqdm.auto import tqdm

from cimnli.datasets.weak import WeakExample
from cimnli.errors import CimnliError
from cimnli.learning.loop import Stage, descend, fit
from cimnli.neurosim.parser.network import QuestionParser
from cimnli.neurosim.plus.hard_relations import HardRelations
from cimnli.neurosim.plus.instances import Instances
from cimnli.neurosim.plus.networks import Networks
from cimnli.neurosim.reasoning import answer_likelihood
from cimnli.neurosim.training.parser import parser_examples, train_parser
from cimnli.neurosim.training.readings import Readings

_BATCH = 32  # scenes, each with all its questions
_DOUBT = 1e-4  # in each concept that the reader has read


def train_hard(
    stages: Mapping[str, Stage], networks: Networks, examples: Sequence[WeakExample]
) -> dict[str, dict[str, float]]:
    """On the objects as the trained reader and ground see them. Neither of those changes."""
    device = networks.new_poses.device
    with torch.no_grad():
        scenes = [
            networks.reader.read(
                torch.from_numpy(example.image).to(device).permute(2, 0, 1) / 255,
                torch.from_numpy(example.boxes).to(device),
            )
            for example in tqdm(examples, "reading", unit="scene", delay=1)
        ]
    stages["hard_relations"].reseed("weights")
    networks.hard = hard = HardRelations(networks.domain).to(device)
    spent = {"hard_relations": _train_relations(stages["hard_relations"], networks, hard, examples, scenes)}

    with torch.no_grad():
        facts = list(map(networks.facts, scenes))
    texts = parser_examples(networks.parser, examples, facts)
    for example, believed in zip(examples, facts, strict=True):
        sentences = map(networks.parser.lexicon.read, example.hard_instructions)
        texts += [(replace(s, relations=hard.meant(s.relations)), believed) for s in sentences]
    return spent | {"hard_parser": train_parser(stages["hard_parser"], networks.parser, texts)}


def _train_relations(
    stage: Stage, networks: Networks, hard: HardRelations, examples: Sequence[WeakExample], scenes: Sequence[Instances]
) -> dict[str, float]:
    parser = QuestionParser(networks.domain).to(networks.new_poses.device)  # it serves only here
    readings = Readings(parser, (example.hard_questions for example in examples))
    if not len(readings.scenes):
        raise CimnliError("No training scene has a question with a hard relation. Raise --train-size.")
    concepts = pad_sequence([instances.concepts for instances in scenes], batch_first=True)  # [S, N, concepts]
    present = concepts.any(2)
    with torch.no_grad():
        places = pad_sequence([networks.places(instances) for instances in scenes], batch_first=True)
    groups = [{"params": hard.parameters(), "lr": 5e-2}, {"params": parser.parameters(), "lr": 2e-3}]
    optimizer = torch.optim.Adam(groups)

    def step(progress: float) -> dict[str, Tensor]:
        batch = readings.scenes[torch.randint(len(readings.scenes), (_BATCH,))]
        candidates = readings.candidates(batch)
        programs = candidates.programs
        scene = batch.to(present.device)[candidates.owner]
        related = hard.related(programs, concepts[scene], places[scene], present[scene])
        by_hop = programs._replace(relations=torch.arange(related.shape[3]).to(scene).expand_as(programs.relations))
        loss = candidates.loss(answer_likelihood(by_hop, concepts[scene].clamp(_DOUBT).log(), related, present[scene]))
        descend(optimizer, loss)
        return {"answer": loss}

    return fit(stage, nn.ModuleList([hard, parser]), [optimizer], step)
