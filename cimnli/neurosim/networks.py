"""NeuroSIM's networks together: what one weights file holds."""

import torch
from torch import nn

from cimnli.datasets.programs import Edit
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, CONCEPTS, RELATIONS
from cimnli.learning.detector import Detector
from cimnli.neurosim.concepts import ConceptNetwork
from cimnli.neurosim.manipulation import AddNetwork, ChangeNetwork, remove
from cimnli.neurosim.parser.network import Parser
from cimnli.neurosim.renderer.network import Renderer
from cimnli.neurosim.visual import SceneGraph, VisualNetwork

NAME = "neurosim"
WEIGHTS_FILE = f"{NAME}.safetensors"


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.detector = Detector()
        self.visual = VisualNetwork()
        self.concepts = ConceptNetwork()
        self.parser = Parser()
        self.change = ChangeNetwork()
        self.add = AddNetwork()
        self.renderer = Renderer()

    def manipulate(self, graph: SceneGraph, edit: Edit, selected: int) -> SceneGraph:
        if edit.operation == "remove":
            return remove(graph, selected)
        concepts = self.concepts.concept_vectors()[[CONCEPTS.index(value) for value in edit.values]]
        if edit.placement:
            relation = self.concepts.relation_vectors()[list(RELATIONS).index(edit.placement)]
            return self.add(graph, concepts, selected, relation)
        changed = self.change(ATTRIBUTE_OF[edit.values[0]], graph.nodes[selected], concepts[0])
        return self.visual.connect(torch.cat([graph.nodes[:selected], changed[None], graph.nodes[selected + 1 :]]))
