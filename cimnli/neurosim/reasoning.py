"""The differentiable executor: how likely each question's answer is, given soft concepts and relations."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from cimnli.datasets.domain import Domain
from cimnli.datasets.programs import Chain
from cimnli.neurosim.parser.candidates import QUESTION_FUNCTIONS

_DESCRIPTIONS = 4  # the most that a question's chain has
_EPSILON = 1e-6


class Questions(NamedTuple):
    """Q questions as tensors."""

    filters: Tensor  # [Q, D, concepts]: 1 where description d names the concept
    relations: Tensor  # [Q, D - 1]: indices into the domain's `all_relations`
    hops: Tensor  # [Q]
    functions: Tensor  # [Q]: indices into QUESTION_FUNCTIONS
    answers: Tensor  # [Q]: a concept's index, 1 for yes, or a count

    @classmethod
    def of(cls, domain: Domain, readings: Sequence[tuple[Chain, str]]) -> "Questions":
        """From each one's chain and answer. Only one function can give an answer of that kind."""
        filters, rows = [], []
        for chain, said in readings:
            descriptions = (*chain.descriptions, *[()] * (_DESCRIPTIONS - len(chain.descriptions)))
            filters.append([[concept in description for concept in domain.concepts] for description in descriptions])
            if said in domain.concepts:
                function = "query"
                answer = domain.concepts.index(said)
            elif said.isdigit():
                function = "count"
                answer = int(said)
            else:
                function = "exist"
                answer = int(said == "yes")
            relations = [list(domain.all_relations).index(relation) for relation in chain.relations]
            padding = [0] * (_DESCRIPTIONS - 1 - len(relations))
            rows.append([len(relations), QUESTION_FUNCTIONS.index(function), answer, *relations, *padding])
        table = torch.tensor(rows)
        return cls(torch.tensor(filters, dtype=torch.float), table[:, 3:], *table[:, :3].T)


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
    width = max(log_concepts.shape[2], objects + 1)
    by_function = torch.stack([F.pad(p, (0, width - p.shape[1])) for p in (values, exists, sizes)])
    return by_function[questions.functions, torch.arange(count)]


def answer_likelihood(questions: Questions, log_concepts: Tensor, related: Tensor, present: Tensor) -> Tensor:
    """[Q]: of the true answer."""
    probabilities = answer_probabilities(questions, log_concepts, related, present)
    return probabilities.gather(1, questions.answers[:, None])[:, 0].clamp(min=0) + _EPSILON


def _unique(chosen: Tensor) -> Tensor:
    return chosen / (chosen.sum(1, keepdim=True) + _EPSILON)
