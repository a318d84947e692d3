"""One training run of any of the NeuroSIM models: its data, its stages, its card, and the reasoning that all share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from cimnli.datasets.weak import weak_examples
from cimnli.errors import CimnliError
from cimnli.learning.detector_training import train_detector
from cimnli.learning.device import choose_device
from cimnli.learning.framing import framed_example
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import save_weights, weights_file
from cimnli.learning.workspace import plan_stages, workspace
from cimnli.neurosim.config import CONFIGS, Config
from cimnli.neurosim.networks import NAME, Networks, load_networks
from cimnli.neurosim.training.concepts import believed_facts, train_concepts
from cimnli.neurosim.training.objects import Objects, cached_objects
from cimnli.neurosim.training.parser import parser_examples, train_parser

_REASONING = {"detector": 0.25, "concepts": 0.15, "parser": 0.02}  # shares of --minutes
_VIEWS = 3


class TrainingRun:
    def __init__(self, name: str, request: TrainingRequest, shares: Mapping[str, float], **card: Any) -> None:
        """`shares` are the stages after the reasoning, which `request.weights` may already hold.

        `card` is added to the card. With `started_from` in it, the caller has loaded those weights itself.
        """
        self.request = request
        self.config = request.configured(Config, CONFIGS)
        if self.config.ablation != "none" and name != NAME:
            raise CimnliError(f"The ablations are {NAME}'s, not {name}'s. Leave the ablation out.")
        self.split, self.card = request.training_split(name)
        if self.split.entry.hard:
            raise CimnliError(f"{name} learns from the paper's relations first. Train it on a split that is not hard.")
        self.card |= card
        self.train_size = self.card["train_size"]
        self.device = choose_device(request.device)
        self._base: Networks | None = None
        if request.weights and "started_from" not in card:
            self._base, self.card["started_from"] = load_networks(weights_file(request.weights, NAME), NAME)
            theirs = self._base.renderer.config
            unset = replace(request, config=None, options={}).configured(Config, CONFIGS).renderer
            if self.config.renderer not in (theirs, unset):
                raise CimnliError(f"The renderer of {request.weights} is already trained. Leave its settings out.")
            self.config = self.config.model_copy(update={"renderer": theirs})
        if request.weights:
            self.split.domain.require(self.card["started_from"]["domain"], str(request.weights))
            self.card["train_size"] = max(self.train_size, self.card["started_from"]["train_size"])
            self.card["own_train_size"] = self.train_size
        elif not self.split.counts.questions:
            raise CimnliError(f"{self.split.folder} has no questions to learn from. Generate it with questions.")
        else:
            shares = _REASONING | dict(shares)
        self.card["config"] = self.config.model_dump(mode="json")
        budgets = {stage: (getattr(self.config.steps, stage), s / sum(shares.values())) for stage, s in shares.items()}
        self.stages = plan_stages(request.out, budgets, request.minutes, request.seed)
        self.examples = [framed_example(example) for example in weak_examples(self.split, self.train_size)]
        self.spent: dict[str, dict[str, float]] = {}

    @classmethod
    @contextmanager
    def begin(
        cls, name: str, request: TrainingRequest, shares: Mapping[str, float], **card: Any
    ) -> Iterator["TrainingRun"]:
        run = cls(name, request, shares, **card)
        with workspace(request.out, run.card):
            yield run

    def starting_point(self) -> Networks:
        assert self._base
        return self._base.to(self.device)

    def reasoning(self) -> tuple[Networks, Objects]:
        """NeuroSIM with its detector, concepts and parsers trained, or as in the weights to start from."""
        if self._base:
            return self.starting_point(), cached_objects(self.split, self.examples, 1, self.device)
        torch.manual_seed(self.request.seed)
        networks = Networks(self.split.domain, self.config.renderer).to(self.device).eval()
        stages = self.stages
        examples = self.examples
        self.spent["detector"] = train_detector(stages["detector"], networks.detector, examples)
        objects = cached_objects(self.split, examples, _VIEWS, self.device)
        self.spent["concepts"] = train_concepts(stages["concepts"], networks, examples, objects)
        facts = believed_facts(networks, objects)
        self.spent["parser"] = train_parser(
            stages["parser"], networks.parser, parser_examples(networks.parser, examples, facts)
        )
        return networks, objects

    def finish(self, networks: nn.Module, **findings: Any) -> Path:
        path = self.request.out / f"{self.card['model']}.safetensors"
        save_weights(path, networks, self.card | {"stages": self.spent, "device": self.device.type} | findings)
        return path
