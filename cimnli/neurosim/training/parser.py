"""Learns the parser by REINFORCE, with no program ever shown."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts
from cimnli.datasets.programs import Chain
from cimnli.datasets.weak import WeakExample
from cimnli.learning.loop import Stage, descend, fit
from cimnli.models import Refusal
from cimnli.neurosim.parser.candidates import Candidate, candidates, fill
from cimnli.neurosim.parser.lexicon import Sentence
from cimnli.neurosim.parser.network import InstructionParser

_SELECTS, _FAILS = 8.0, 2.0  # the paper's rewards
_BATCH = 8


def parser_examples(
    parser: InstructionParser, examples: Sequence[WeakExample], facts: Sequence[Facts]
) -> list[tuple[Sentence, Facts]]:
    """Each instruction, with its scene as the model believes it to be."""
    scenes = zip(examples, facts, strict=True)
    return [(parser.lexicon.read(text), believed) for example, believed in scenes for text in example.instructions]


def train_parser(
    stage: Stage, parser: InstructionParser, examples: Iterable[tuple[Sentence, Facts]]
) -> dict[str, float]:
    # Sentences with the same kinds of token get the same scores, so their rewards can be averaged beforehand.
    forms: dict[tuple[str, ...], list[tuple[Sentence, Facts]]] = defaultdict(list)
    for sentence, believed in examples:
        forms[sentence.kinds].append((sentence, believed))
    sentences = [group[0][0] for group in forms.values()]
    rewards = [
        torch.tensor([[_reward(parser.domain, s, c, believed) for c in candidates(s)] for s, believed in group]).mean(0)
        for group in forms.values()
    ]
    for sentence in sentences:
        parser.remember(sentence)
    optimizer = torch.optim.AdamW(parser.parameters(), 3e-3, weight_decay=1e-4)

    def step(progress: float) -> dict[str, Tensor]:
        chosen = torch.randint(len(sentences), (_BATCH,)).tolist()
        batch = [sentences[form] for form in chosen]
        policies = [policy.cpu() for policy in map(parser.policy, batch, parser.encode(batch))]
        # The expectation runs over every candidate, so this is REINFORCE's exact gradient.
        reward = torch.stack([p.exp() @ rewards[form] for p, form in zip(policies, chosen, strict=True)]).mean()
        # Early entropy keeps it from settling on a program that only sometimes selects an object.
        entropy = -torch.stack([p.exp() @ p for p in policies]).mean()
        descend(optimizer, -reward - max(0, 1 - 2 * progress) * entropy)
        return {"reward": reward}

    return fit(stage, parser, [optimizer], step)


def _reward(domain: Domain, sentence: Sentence, candidate: Candidate, facts: Facts) -> float:
    try:
        return _SELECTS if _selects(fill(domain, sentence, candidate).chain, facts) else _FAILS
    except Refusal:
        return _FAILS


def _selects(chain: Chain, facts: Facts) -> bool:
    """Whether each description selects exactly one object."""
    found = facts.matching(chain.descriptions[0])
    return len(found) == 1 and facts.end_from(found[0], chain) is not None


def selection_rate(parser: InstructionParser, examples: Sequence[WeakExample], facts: Sequence[Facts]) -> float:
    """The percentage of instructions whose program selects an object: the paper's proxy for accuracy."""
    selects = []
    for example, believed in zip(examples, facts, strict=True):
        for text in example.instructions:
            try:
                selects.append(_selects(parser.parse(text).chain, believed))
            except Refusal:
                selects.append(False)
    return round(100 * sum(selects) / len(selects), 2)
