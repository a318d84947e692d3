"""Module 3, the concept quantisation network: from embeddings to symbols."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts
from cimnli.neurosim.visual import OBJECT_DIM, SceneGraph

CONCEPT_DIM = 64
_TEMPERATURE = 0.1  # the paper's t1. Its shift t2 cancels in a softmax, and is 0 for relations.


class ConceptNetwork(nn.Module):
    has: Tensor

    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain
        self.attributes = nn.ModuleList(nn.Linear(OBJECT_DIM, CONCEPT_DIM) for _ in domain.attributes)  # f_a
        self.relation = nn.Sequential(nn.Linear(OBJECT_DIM, 128), nn.GELU(), nn.Linear(128, CONCEPT_DIM))
        self.concepts = nn.Parameter(torch.randn(len(domain.concepts), CONCEPT_DIM))  # c_s
        self.relations = nn.Parameter(torch.randn(len(domain.relations), CONCEPT_DIM))  # c_r
        # [nouns, attributes]: whether an object of that kind has the attribute. The domain declares it.
        nouns = domain.attributes[domain.noun_attribute].values
        has = [[name in domain.attributes_of(noun) for name in domain.attributes] for noun in nouns]
        self.register_buffer("has", torch.tensor(has), persistent=False)

    def concept_vectors(self) -> Tensor:
        return F.normalize(self.concepts, dim=1)

    def relation_vectors(self) -> Tensor:
        return F.normalize(self.relations, dim=1)

    def log_probabilities(self, nodes: Tensor) -> Tensor:
        """[..., 256] to [..., concepts]: log p(a = s | o). An attribute's sum to the chance that o has it."""
        vectors = self.concept_vectors()
        cosines = (
            F.normalize(f(nodes), dim=-1) @ vectors[span].T
            for f, span in zip(self.attributes, self.domain.spans.values(), strict=True)
        )
        given_it = [(cosine / _TEMPERATURE).log_softmax(-1) for cosine in cosines]
        nouns = given_it[-1]
        scores = (
            score if has.all() else score + nouns[..., has].logsumexp(-1, keepdim=True)
            for score, has in zip(given_it, self.has.T, strict=True)
        )
        return torch.cat(list(scores), -1)

    def relation_logits(self, edges: Tensor) -> Tensor:
        """[..., 256] to [..., relations]."""
        return F.normalize(self.relation(edges), dim=-1) @ self.relation_vectors().T / _TEMPERATURE

    def quantise(self, nodes: Tensor) -> Tensor:
        """[..., attributes]: the likeliest value of each, as an index into the domain's concepts."""
        scores = self.log_probabilities(nodes)
        return torch.stack([span.start + scores[..., span].argmax(-1) for span in self.domain.spans.values()], -1)

    def had(self, values: Tensor) -> Tensor:
        """[..., attributes]: which of the values that `quantise` gave belong to an object of its noun."""
        return self.has[values[..., -1] - self.domain.spans[self.domain.noun_attribute].start]

    def held(self, values: Tensor) -> Tensor:
        """[..., concepts]: 1 for each of those."""
        return (F.one_hot(values, len(self.domain.concepts)) * self.had(values)[..., None]).sum(-2).float()

    def facts(self, graph: SceneGraph) -> Facts:
        """One graph as the symbolic executor takes it."""
        return facts_of(self.domain, self.quantise(graph.nodes), self.relation_logits(graph.edges))


def facts_of(domain: Domain, values: Tensor, relation_logits: Tensor) -> Facts:
    """From indices into the domain's concepts [N, attributes], and logits [anchor, other, relation]."""
    holds = (relation_logits > 0).permute(2, 0, 1).tolist()
    return Facts(
        [
            domain.proper({name: domain.concepts[index] for name, index in zip(domain.attributes, row, strict=True)})
            for row in values.tolist()
        ],
        {
            relation: [[j for j, related in enumerate(row) if related and j != i] for i, row in enumerate(table)]
            for relation, table in zip(domain.relations, holds, strict=True)
        },
    )
