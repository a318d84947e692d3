"""NeuroSIM-plus's perception and drawing behind any parser."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import torch
from PIL import Image

from cimnli.datasets.outcome import Outcome
from cimnli.datasets.spelling import spelled_outcome
from cimnli.models import Refusal, Trace
from cimnli.neurosim.plus.instances import Instances
from cimnli.neurosim.plus.sight import Sight
from cimnli.neurosim.reading import Parser, Readings, follow_readings, parsing


class Plan(NamedTuple):
    sight: Sight
    trace: Trace
    outcome: Outcome
    new: Instances  # what takes the place of the objects that go, move or change


class ProgramEditor(ABC):
    parser: Parser

    @abstractmethod
    def look_at(self, image: Image.Image) -> Sight: ...

    def __call__(self, image: Image.Image, text: str) -> Image.Image:
        return self.explain(image, text).image

    @torch.inference_mode()  # these are many small steps, on which autograd's bookkeeping counts
    def explain(self, image: Image.Image, text: str) -> Trace:
        sight, trace, outcome, new = self.plan(image, text)
        edited = sight.objects(new)[0] if len(new.boxes) else None
        return replace(trace, image=sight.drawn(outcome, new), edited=edited)

    def plan(self, image: Image.Image, text: str) -> Plan:
        image = image.convert("RGB")
        with parsing(image):
            readings = self.parser(text)
        return self.plan_in(self.look_at(image), readings)

    def plan_in(self, sight: Sight, readings: Readings) -> Plan:
        domain = sight.networks.domain
        trace, outcome = follow_readings(domain, readings, sight.facts, Trace(sight.image, (), sight.objects(), []))
        outcome = self.worth_drawing(outcome, sight, trace)
        new = sight.networks.manipulate(sight.instances, outcome, sight.view)
        if new is None:
            wanted = spelled_outcome(domain, Outcome(placed=outcome.placed), sight.facts)
            raise Refusal(
                f"NeuroSIM finds no free ground to {wanted}. Choose another place, or a smaller object.", trace
            )
        return Plan(sight, trace, outcome, new)

    def worth_drawing(self, outcome: Outcome, sight: Sight, trace: Trace) -> Outcome:
        return outcome
