"""The one list of models. `evaluate`, `train`, `reproduce`, the tables and the leaderboard all read it.

It imports no model: an entry names its code, which is loaded on first use.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from cimnli.errors import unknown_name

Role = Literal["factory", "trainer"]
_ENTRY_POINTS: dict[Role, str] = {"factory": "cimnli.models", "trainer": "cimnli.trainers"}


@dataclass(frozen=True)
class ModelEntry:
    name: str
    factory: str | None = None  # "package.module:name" of the model, or of what makes it
    trainer: str | None = None  # likewise, of a function from a TrainingRequest to the weights file

    # How it is run
    sees_target: bool = False  # it is given the target in place of the source
    hosted: bool = False  # its "weights" are a service's name for a model, and never a path
    takes_domain: bool = False  # its `domain` option chooses among NeuroSIM's shipped weights
    named_after_weights: bool = False  # it stands for many models, as in diffusers:REPO

    # How `reproduce` and the tables list it
    listed: bool = False
    edits: bool = True
    retrieves: bool = False
    parses: bool = False  # with a parser of its own, which Table 19 scores
    reference: bool = False  # a floor or a ceiling, which is neither trained nor ranked
    in_both_wordings: bool = False  # the others read no text, get it direct already, or reason as neurosim does

    # How `reproduce` trains it
    weakly_supervised: bool = False  # so it needs no target images
    validates: bool = False  # on the val split
    starts_from: str | None = None  # another model's weights
    rewrites_for: str | None = None  # a hybrid has this editor's weights, and NeuroSIM's
    training_minutes: float | None = None  # on two CPU cores
    needs_gpu: bool = False


def _retriever(name: str, model: str, trainer: str) -> ModelEntry:
    code = "cimnli.baselines.retrieval"
    return ModelEntry(
        name,
        f"{code}.model:{model}",
        f"{code}.training:{trainer}",
        listed=True,
        edits=False,
        retrieves=True,
        training_minutes=6,
    )


_BUILT_IN = [
    ModelEntry("neurosim", "cimnli.neurosim.model:NeuroSIM", "cimnli.neurosim.training.stages:train",
               listed=True, retrieves=True, in_both_wordings=True, weakly_supervised=True, validates=True,
               parses=True, takes_domain=True, training_minutes=37),
    ModelEntry("neurosim-e2e", "cimnli.neurosim.model:NeuroSIME2E", "cimnli.neurosim.training.e2e:train",
               listed=True, retrieves=True, starts_from="neurosim", training_minutes=9),
    ModelEntry("neurosim-plus", "cimnli.neurosim.plus.model:NeuroSIMPlus", "cimnli.neurosim.plus.training.stages:train",
               listed=True, retrieves=True, in_both_wordings=True, weakly_supervised=True, starts_from="neurosim",
               parses=True, training_minutes=20),
    ModelEntry("neurosim-grammar", "cimnli.neurosim.plus.reference:NeuroSIMGrammar",
               "cimnli.neurosim.plus.training.reference:train", reference=True),
    ModelEntry("neurosim-llm", "cimnli.baselines.chat:NeuroSIMLanguageModel"),
    ModelEntry("timgan", "cimnli.baselines.timgan.model:TimGan", "cimnli.baselines.timgan.training:train",
               listed=True, in_both_wordings=True, training_minutes=48),
    ModelEntry("timgan-ns", "cimnli.baselines.rewriting:timgan_ns", listed=True, rewrites_for="timgan",
               takes_domain=True),
    ModelEntry("geneva", "cimnli.baselines.geneva.model:Geneva", "cimnli.baselines.geneva.training:train",
               listed=True, in_both_wordings=True, training_minutes=50),
    _retriever("tirg", "Tirg", "train_tirg"),
    _retriever("concat", "Concat", "train_concat"),
    _retriever("image-only", "ImageOnly", "train_image_only"),
    _retriever("text-only", "TextOnly", "train_text_only"),
    ModelEntry("ip2p", "cimnli.baselines.ip2p.model:InstructPix2Pix", "cimnli.baselines.ip2p.training:train",
               listed=True, in_both_wordings=True, needs_gpu=True),
    ModelEntry("ip2p-ns", "cimnli.baselines.rewriting:ip2p_ns", listed=True, rewrites_for="ip2p", needs_gpu=True,
               takes_domain=True),
    ModelEntry("copy", "cimnli.baselines.trivial:unchanged", listed=True, reference=True),
    ModelEntry("oracle", "cimnli.baselines.trivial:unchanged", listed=True, reference=True, sees_target=True),
    ModelEntry("rewritten", "cimnli.baselines.rewriting:Rewritten", takes_domain=True),
    ModelEntry("diffusers", "cimnli.baselines.editors.diffusers_editor:DiffusersEditor", named_after_weights=True),
    ModelEntry("openai", "cimnli.baselines.editors.openai_editor:OpenAIEditor", hosted=True, named_after_weights=True),
    ModelEntry("gemini", "cimnli.baselines.editors.gemini_editor:GeminiEditor", hosted=True, named_after_weights=True),
    ModelEntry("inspector", trainer="cimnli.judge.training.inspector:train"),
    ModelEntry("artifact-detector", trainer="cimnli.judge.training.artifacts:train"),
]  # fmt: skip
BUILT_IN = {entry.name: entry for entry in _BUILT_IN}
LISTED = [entry for entry in _BUILT_IN if entry.listed]


def entry_of(name: str) -> ModelEntry:
    """Any model that is not built in has the defaults."""
    return BUILT_IN.get(name) or ModelEntry(name)


def registered(role: Role) -> dict[str, str]:
    """The code behind each name: the built-in ones, and those that installed packages declare as entry points."""
    declared = {point.name.lower(): point.value for point in entry_points(group=_ENTRY_POINTS[role])}
    return declared | {entry.name: code for entry in _BUILT_IN if (code := getattr(entry, role))}


def load_registered(role: Role, name: str) -> Callable[..., Any]:
    known = registered(role)
    if name.lower() not in known:
        raise unknown_name("model" if role == "factory" else "trainable model", name, known)
    return EntryPoint(name, known[name.lower()], _ENTRY_POINTS[role]).load()
