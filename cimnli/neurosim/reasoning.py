"""The differentiable executor: how likely each question's answer is, given soft concepts and relations."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.datasets.programs import Chain
from cimnli.datasets.vocabulary import CONCEPTS, RELATIONS
from cimnli.datasets.weak import WeakQuestion

_KINDS = ("query", "exist", "count")
_DESCRIPTIONS = 4  # the most that a question's chain has
_EPSILON = 1e-6


class Questions(NamedTuple):
    """Q questions as tensors."""

    filters: Tensor  # [Q, D, concepts]: 1 where description d names the concept
    relations: Tensor  # [Q, D - 1]
    hops: Tensor  # [Q]
    kinds: Tensor  # [Q]
    answers: Tensor  # [Q]: a concept's index, 1 for yes, or a count

    @classmethod
    def of(cls, questions: Sequence[WeakQuestion]) -> "Questions":
        filters = torch.zeros(len(questions), _DESCRIPTIONS, len(CONCEPTS))
        rows = []
        for q, question in enumerate(questions):
            chain, kind = Chain.of(question.program), question.program[-1].function.partition("_")[0]
            for d, description in enumerate(chain.descriptions):
                for value in description:
                    filters[q, d, CONCEPTS.index(value)] = 1
            said = question.answer
            answer = CONCEPTS.index(said) if kind == "query" else said == "yes" if kind == "exist" else int(said)
            relations = [list(RELATIONS).index(relation) for relation in chain.relations]
            padding = [0] * (_DESCRIPTIONS - 1 - len(relations))
            rows.append([len(relations), _KINDS.index(kind), answer, *relations, *padding])
        table = torch.tensor(rows, dtype=torch.long).reshape(-1, _DESCRIPTIONS + 2)
        return cls(filters, table[:, 3:], *table[:, :3].T)


def answer_probabilities(questions: Questions, log_concepts: Tensor, related: Tensor, present: Tensor) -> Tensor:
    """[Q, A]: a distribution over each question's answers, indexed as `Questions.answers` is.

    Each question comes with its own scene's log_concepts [Q, N, concepts], related [Q, N, N, relations] and
    present [Q, N]. A query's entries sum to one within each attribute.
    """
    count, objects = present.shape
    fits = torch.einsum("qdc,qnc->qdn", questions.filters, log_concepts).exp() * present[:, None]
    related = related * (1 - torch.eye(objects, device=related.device))[..., None]
    chosen = fits[:, 0]  # [Q, N]: each object's chance of being in the current set
    for hop in range(int(questions.hops.max())):
        table = related[torch.arange(count), :, :, questions.relations[:, hop]]
        reached = torch.einsum("qi,qij->qj", _unique(chosen), table) * fits[:, hop + 1]
        chosen = torch.where(questions.hops[:, None] > hop, reached, chosen)

    # The exact distribution of the set's size, one object at a time.
    sizes = F.one_hot(questions.hops.new_zeros(count), objects + 1).to(chosen)
    for p in chosen.T[..., None]:
        sizes = sizes * (1 - p) + sizes.roll(1, 1) * p
    exists = torch.stack([sizes[:, 0], sizes[:, 1:].sum(1)], 1)
    values = torch.einsum("qn,qnc->qc", _unique(chosen), log_concepts.exp())
    width = max(len(CONCEPTS), objects + 1)
    by_kind = torch.stack([F.pad(p, (0, width - p.shape[1])) for p in (values, exists, sizes)])
    return by_kind[questions.kinds, torch.arange(count)]


def answer_likelihood(questions: Questions, log_concepts: Tensor, related: Tensor, present: Tensor) -> Tensor:
    """[Q]: of the true answer."""
    probabilities = answer_probabilities(questions, log_concepts, related, present)
    return probabilities.gather(1, questions.answers[:, None])[:, 0].clamp(min=0) + _EPSILON


def _unique(chosen: Tensor) -> Tensor:
    return chosen / (chosen.sum(1, keepdim=True) + _EPSILON)
