"""NeuroSIM's networks together: what one weights file holds."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cimnli.datasets.programs import Edit
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, CONCEPTS, RELATIONS
from cimnli.learning.detector import Detector
from cimnli.learning.request import published_config
from cimnli.learning.weights import load_weights, stored_config
from cimnli.neurosim.concepts import ConceptNetwork
from cimnli.neurosim.config import CONFIGS, Config, RendererConfig
from cimnli.neurosim.manipulation import AddNetwork, ChangeNetwork, remove
from cimnli.neurosim.parser.network import InstructionParser, QuestionParser
from cimnli.neurosim.renderer.network import Renderer
from cimnli.neurosim.visual import FEATURE_DIM, CropFeatures, SceneGraph, VisualNetwork

NAME = "neurosim"
E2E_NAME = "neurosim-e2e"
SHIPPED = Path(__file__).parent


class Networks(nn.Module):
    def __init__(self, renderer: RendererConfig) -> None:
        super().__init__()
        self.detector = Detector()
        self.visual = VisualNetwork()
        self.concepts = ConceptNetwork()
        self.questions = QuestionParser()
        self.parser = InstructionParser()
        self.change = ChangeNetwork()
        self.add = AddNetwork()
        self.renderer = Renderer(renderer)

    def perceive(self, frame: Tensor, features: CropFeatures) -> tuple[Tensor, SceneGraph]:
        """A frame's [3, H, W] boxes [N, 4] and graph."""
        boxes = self.detector.detect(frame[None])[0].boxes
        seen = features(features.crops(frame, boxes)) if len(boxes) else boxes.new_zeros(0, FEATURE_DIM)
        return boxes, self.visual(seen, boxes)

    def manipulate(self, graph: SceneGraph, edit: Edit, selected: int) -> SceneGraph:
        if edit.operation == "remove":
            return remove(graph, selected)
        concepts = self.concepts.concept_vectors()[[CONCEPTS.index(value) for value in edit.values]]
        if edit.placement:
            relation = self.concepts.relation_vectors()[list(RELATIONS).index(edit.placement)]
            return self.add(graph, concepts, selected, relation)
        changed = self.change(ATTRIBUTE_OF[edit.values[0]], graph.nodes[selected], concepts[0])
        return self.visual.connect(torch.cat([graph.nodes[:selected], changed[None], graph.nodes[selected + 1 :]]))


def load_networks(path: Path, model: str) -> tuple[Networks, dict[str, Any]]:
    """At the sizes that the file's card states, with that card."""
    config = stored_config(path, model, Config)
    networks = Networks(config.renderer).eval()
    card = load_weights(path, networks, model)
    unablated = config.model_dump(mode="json") | {"ablation": "none"}
    as_published = unablated == published_config(CONFIGS) and card["minutes"] is None
    return networks, card | {"reduced": not as_published, "supervision": "weak" if model == NAME else "supervised"}
