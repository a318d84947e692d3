"""What "nearest" and "the same color as" mean: which comparison each one asks for, and how far apart two places are."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.datasets.domain import Domain
from cimnli.neurosim.reasoning import Questions


class HardRelations(nn.Module):
    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain
        self._names = list(domain.hard_relations)
        # [words, comparisons]: the least distance, then equality in each attribute. At first no word favours any.
        self.meanings = nn.Parameter(torch.zeros(len(self._names), len(self._names)))
        self.metric = nn.Linear(2, 2, bias=False)  # from the ground's places, which are foreshortened

    def meant(self, relations: tuple[str, ...]) -> tuple[str, ...]:
        """Each word replaced by the executor's function that it has come to mean."""
        learned = dict(zip(self._names, (self._names[k] for k in self.meanings.argmax(1).tolist()), strict=True))
        return tuple(learned.get(relation, relation) for relation in relations)

    def related(self, questions: Questions, concepts: Tensor, places: Tensor, present: Tensor) -> Tensor:
        """[Q, N, N, hops]: the chance that each hop leads from object i to j, given concepts [Q, N, concepts]."""
        spread = self.metric(places)
        distances = ((spread[:, :, None] - spread[:, None]).square().sum(3) + 1e-6).sqrt()
        misfits = torch.einsum("qdc,qnc->qnd", questions.filters[:, 1:], 1 - concepts) + ~present[..., None]
        barred = misfits[:, None] + torch.eye(present.shape[1], device=present.device)[..., None]
        nearest = (-distances[..., None] - 1e4 * barred).softmax(2)
        same = torch.stack([concepts[..., span] @ concepts[..., span].mT for span in self.domain.spans.values()], 3)

        words = F.pad(self.meanings.softmax(1), (0, 0, len(self.domain.relations), 0))[questions.relations]
        return nearest * words[:, None, None, :, 0] + torch.einsum("qija,qha->qijh", same, words[..., 1:])
