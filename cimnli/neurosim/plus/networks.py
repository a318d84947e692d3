"""NeuroSIM-plus's networks together: what one weights file holds."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts
from cimnli.datasets.outcome import Outcome
from cimnli.learning.detector import Detector
from cimnli.learning.weights import load_card, load_weights, stored_domain
from cimnli.neurosim.concepts import facts_of
from cimnli.neurosim.parser.network import InstructionParser
from cimnli.neurosim.plus.fields import Body, Floor
from cimnli.neurosim.plus.ground import Ground
from cimnli.neurosim.plus.hard_relations import HardRelations
from cimnli.neurosim.plus.instances import POSE_DIM, Instances, boxes_around
from cimnli.neurosim.plus.light import Light
from cimnli.neurosim.plus.placing import free_spot
from cimnli.neurosim.plus.reader import Reader, likeliest

NAME = "neurosim-plus"
REFERENCE, CLOSE = "neurosim-grammar", "neurosim-grammar-close"  # the same networks, taught from labels for each view
SHIPPED = Path(__file__).parent


class Networks(nn.Module):
    new_poses: Tensor
    new_stretches: Tensor

    def __init__(self, domain: Domain, *, hard: bool = False) -> None:
        super().__init__()
        self.domain = domain
        self.detector = Detector()
        self.parser = InstructionParser(domain)
        self.reader = Reader(domain)
        self.ground = Ground(domain)
        self.light = Light()
        self.body = Body(len(domain.concepts))
        self.floor = Floor(len(domain.concepts))
        self.hard = HardRelations(domain) if hard else None
        # For each noun, one training object's pose and `stretches`. A new object of that kind takes them.
        self.register_buffer("new_poses", torch.zeros(len(domain.concepts), POSE_DIM))
        self.register_buffer("new_stretches", torch.ones(len(domain.concepts), 2))

    def places(self, instances: Instances) -> Tensor:
        return self.ground.places(self.ground.feet(instances))

    def facts(self, instances: Instances) -> Facts:
        places = self.places(instances)
        values = instances.concepts.nonzero()[:, 1].reshape(-1, len(self.domain.spans))
        facts = facts_of(self.domain, values, self.ground.relation_logits(places[:, None], places))
        return replace(facts, places=self.hard.metric(places).tolist()) if self.hard else facts

    def stretches(self, instances: Instances) -> Tensor:
        """[N, 2]: each one's width and height against the usual, from its pose and the camera's distance."""
        return instances.halves / self.ground.usual_halves(instances.concepts, instances.centres[:, 1])

    def manipulate(self, instances: Instances, outcome: Outcome, view: Tensor) -> Instances | None:
        """The changed objects, then the placed ones. None where the box `view` has no room for one."""
        made = instances.take([])
        for index, values in outcome.changed.items():
            old = instances.take([index])
            made = made.beside(self._standing(self._with(old.concepts, values), self.ground.feet(old), old, instances))
        staying = instances.take([index for index in range(len(instances.boxes)) if index not in outcome.touched])
        for placed in outcome.placed:
            concepts = self._with(self._usual_concepts(instances), placed.attributes)
            if placed.replaces is not None:
                foot: Tensor | None = self.ground.feet(instances.take([placed.replaces]))
            else:
                foot = free_spot(self.ground, instances, staying.beside(made), concepts, placed, view)
            if foot is None:
                return None
            moving = None if placed.origin is None else instances.take([placed.origin])
            made = made.beside(self._standing(concepts, foot, moving, instances))
        return made

    def _usual_concepts(self, scene: Instances) -> Tensor:
        """[1, concepts] for what an add leaves open: small, and otherwise the scene's rarest values."""
        scales = scene.concepts.new_tensor([self.domain.value(c).look.get("scale", 0) for c in self.domain.concepts])
        return likeliest(self.domain, -(scene.concepts.sum(0) + 1000 * scales)[None])

    def _with(self, concepts: Tensor, values: Mapping[str, str]) -> Tensor:
        """Concepts [1, concepts], with these values in place of their own."""
        concepts = concepts.clone()
        for attribute, value in values.items():
            concepts[0, self.domain.spans[attribute]] = 0
            concepts[0, self.domain.concepts.index(value)] = 1
        return concepts

    def _standing(self, concepts: Tensor, foot: Tensor, old: Instances | None, scene: Instances) -> Instances:
        """One object at `foot`. It keeps the pose that it had, unless it is new or has become another noun."""
        nouns = self.domain.spans[self.domain.noun_attribute]
        if old is not None and concepts[:, nouns].equal(old.concepts[:, nouns]):
            pose = old.poses
            stretch = self.stretches(old)
        else:
            noun = nouns.start + concepts[:, nouns].argmax(1)
            pose = self.new_poses[noun]
            stretch = self.new_stretches[noun] * (self.stretches(scene).median() if len(scene.boxes) else 1)
        usual = Instances(concepts, self.ground.usual_boxes(concepts, foot), pose)
        return usual._replace(boxes=boxes_around(usual.centres, usual.halves * stretch))


def load_networks(path: Path, name: str = NAME) -> tuple[Networks, dict[str, Any]]:
    if name == REFERENCE:  # its file holds only the reader, since the rest is as shipped
        networks, _ = load_networks(SHIPPED / f"{NAME}.safetensors")
        return networks, load_weights(path, networks.reader, name) | {"supervision": "supervised"}
    hard = bool(load_card(path).get("trained_for_hard"))
    networks = Networks(stored_domain(path, name), hard=hard).eval()
    return networks, load_weights(path, networks, name) | {"supervision": "weak" if name == NAME else "supervised"}
