"""Module 4, the manipulation networks: change, add and remove on a scene graph."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from cimnli.datasets.domain import Domain
from cimnli.neurosim.concepts import CONCEPT_DIM
from cimnli.neurosim.visual import OBJECT_DIM, SceneGraph


class ChangeNetwork(nn.Module):
    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.layers = nn.ModuleDict(
            {name: nn.Linear(OBJECT_DIM + CONCEPT_DIM, OBJECT_DIM) for name in domain.attributes}
        )  # g_a

    def forward(self, attribute: str, nodes: Tensor, concepts: Tensor) -> Tensor:
        """Nodes [..., 256] and the new value's vector [..., 64]."""
        return self.layers[attribute](torch.cat([nodes, concepts], -1))


class AddNetwork(nn.Module):
    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.node = nn.Linear((len(domain.attributes) + 1) * CONCEPT_DIM + OBJECT_DIM, OBJECT_DIM)  # g_addObj
        self.edge = nn.Linear(2 * OBJECT_DIM, 2 * OBJECT_DIM)  # g_addEdge, for both directions

    def new_node(self, concepts: Tensor, reference: Tensor, relation: Tensor) -> Tensor:
        """Concept vectors [..., attributes, 64], the reference [..., 256] and the relation's vector [..., 64]."""
        return self.node(torch.cat([concepts.flatten(-2), reference, relation], -1))

    def new_edges(self, new: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        """For new [..., 256] and others [..., N, 256]: the edges from each other to it, and back."""
        towards, back = self.edge(torch.cat([new[..., None, :].expand_as(others), others], -1)).chunk(2, -1)
        return towards, back

    def forward(self, graph: SceneGraph, concepts: Tensor, reference: int, relation: Tensor) -> SceneGraph:
        new = self.new_node(concepts, graph.nodes[reference], relation)
        nodes = torch.cat([graph.nodes, new[None]])
        towards, back = self.new_edges(new, nodes)
        return SceneGraph(nodes, torch.cat([torch.cat([graph.edges, towards[:-1, None]], 1), back[None]]))


def remove(graph: SceneGraph, indices: Collection[int]) -> SceneGraph:
    kept = [i for i in range(len(graph.nodes)) if i not in indices]
    return SceneGraph(graph.nodes[kept], graph.edges[kept][:, kept])
