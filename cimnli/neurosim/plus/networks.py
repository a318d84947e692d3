"""NeuroSIM-plus's networks together: what one weights file holds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cimnli.datasets.executor import Facts
from cimnli.datasets.programs import Edit
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, CONCEPTS, NOUN_ATTRIBUTE, RELATIONS, SPANS
from cimnli.learning.detector import Detector
from cimnli.learning.weights import load_tensors, load_weights
from cimnli.neurosim.concepts import facts_of
from cimnli.neurosim.parser.network import InstructionParser
from cimnli.neurosim.plus.fields import Body, Floor
from cimnli.neurosim.plus.ground import Ground
from cimnli.neurosim.plus.hard_relations import HardRelations
from cimnli.neurosim.plus.light import Light
from cimnli.neurosim.plus.placing import free_spot
from cimnli.neurosim.plus.reader import Reader
from cimnli.neurosim.plus.things import POSE_DIM, Things, boxes_around

NAME = "neurosim-plus"


class Networks(nn.Module):
    new_poses: Tensor
    new_stretches: Tensor

    def __init__(self, *, hard: bool = False) -> None:
        super().__init__()
        self.detector = Detector()
        self.parser = InstructionParser()
        self.reader = Reader()
        self.ground = Ground()
        self.light = Light()
        self.body = Body()
        self.floor = Floor()
        self.hard = HardRelations() if hard else None
        # For each noun, one training object's pose and `stretches`. A new object of that kind takes them.
        self.register_buffer("new_poses", torch.zeros(len(CONCEPTS), POSE_DIM))
        self.register_buffer("new_stretches", torch.ones(len(CONCEPTS), 2))

    def places(self, things: Things) -> Tensor:
        return self.ground.places(self.ground.feet(things))

    def facts(self, things: Things) -> Facts:
        places = self.places(things)
        values = things.concepts.nonzero()[:, 1].reshape(-1, len(SPANS))
        facts = facts_of(values, self.ground.relation_logits(places[:, None], places))
        return replace(facts, places=self.hard.metric(places).tolist()) if self.hard else facts

    def stretches(self, things: Things) -> Tensor:
        """[N, 2]: each one's width and height against the usual, from its pose and the camera's distance."""
        return things.halves / self.ground.usual_halves(things.concepts, things.centres[:, 1])

    def manipulate(self, things: Things, edit: Edit, selected: int, view: Tensor) -> Things | None:
        """The changed or added object. None for a remove, and where the box `view` has no room for an add."""
        if edit.operation == "remove":
            return None
        old = things.take([selected])
        concepts = old.concepts.clone()
        for value in edit.values:
            concepts[0, SPANS[ATTRIBUTE_OF[value]]] = 0
            concepts[0, CONCEPTS.index(value)] = 1
        if edit.placement:
            foot = free_spot(self.ground, things, concepts, selected, list(RELATIONS).index(edit.placement), view)
            if foot is None:
                return None
        else:
            foot = self.ground.feet(old)
        pose, stretch = old.poses, self.stretches(old)
        nouns = SPANS[NOUN_ATTRIBUTE]
        if edit.placement or not concepts[:, nouns].equal(old.concepts[:, nouns]):
            noun = nouns.start + concepts[:, nouns].argmax(1)
            pose, stretch = self.new_poses[noun], self.new_stretches[noun] * self.stretches(things).median()
        usual = Things(concepts, self.ground.usual_boxes(concepts, foot), pose)
        return usual._replace(boxes=boxes_around(usual.centres, usual.halves * stretch))


def load_networks(path: Path) -> tuple[Networks, dict[str, Any]]:
    networks = Networks(hard=bool(load_tensors(path)[1].get("trained_for_hard"))).eval()
    return networks, load_weights(path, networks, NAME) | {"supervision": "weak"}
