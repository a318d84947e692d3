"""NeuroSIM's networks together: what one weights file holds."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cimnli.datasets.domain import Domain
from cimnli.datasets.outcome import Outcome
from cimnli.learning.detector import Detector
from cimnli.learning.request import published_config
from cimnli.learning.weights import load_weights, stored_config, stored_domain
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
    def __init__(self, domain: Domain, renderer: RendererConfig) -> None:
        super().__init__()
        self.domain = domain
        self.detector = Detector()
        self.visual = VisualNetwork()
        self.concepts = ConceptNetwork(domain)
        self.questions = QuestionParser(domain)
        self.parser = InstructionParser(domain)
        self.change = ChangeNetwork(domain)
        self.add = AddNetwork(domain)
        self.renderer = Renderer(renderer)

    def perceive(self, frame: Tensor, features: CropFeatures) -> tuple[Tensor, SceneGraph]:
        """A frame's [3, H, W] boxes [N, 4] and graph."""
        boxes = self.detector.detect(frame[None])[0].boxes
        seen = features(features.crops(frame, boxes)) if len(boxes) else boxes.new_zeros(0, FEATURE_DIM)
        return boxes, self.visual(seen, boxes)

    def manipulate(self, graph: SceneGraph, outcome: Outcome) -> SceneGraph:
        """New objects come last. The add network takes one relation, so it follows each one's first."""
        vectors = dict(zip(self.domain.concepts, self.concepts.concept_vectors(), strict=True))
        relations = dict(zip(self.domain.relations, self.concepts.relation_vectors(), strict=True))
        if outcome.changed:
            nodes = list(graph.nodes)
            for index, values in outcome.changed.items():
                for attribute, value in values.items():
                    nodes[index] = self.change(attribute, nodes[index], vectors[value])
            graph = self.visual.connect(torch.stack(nodes))
        for placed in outcome.placed:
            relation, anchor, _ = placed.constraints[0]
            lacking = torch.zeros_like(relations[relation])
            stated = (vectors.get(placed.attributes.get(name, ""), lacking) for name in self.domain.attributes)
            concepts = torch.stack(list(stated))
            graph = self.add(graph, concepts, anchor, relations[relation])
        return remove(graph, outcome.vacated) if outcome.vacated else graph


def load_networks(path: Path, model: str) -> tuple[Networks, dict[str, Any]]:
    """At the sizes that the file's card states, with that card."""
    config = stored_config(path, model, Config)
    networks = Networks(stored_domain(path, model), config.renderer).eval()
    card = load_weights(path, networks, model)
    unablated = config.model_dump(mode="json") | {"ablation": "none"}
    as_published = unablated == published_config(CONFIGS) and card["minutes"] is None
    return networks, card | {"reduced": not as_published, "supervision": "weak" if model == NAME else "supervised"}
