"""The paper's hybrid: NeuroSIM rewrites an instruction into a direct one, and any editor carries that out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL.Image import Image

from cimnli.datasets import wording
from cimnli.datasets.domain import CLEVR
from cimnli.datasets.programs import Chain
from cimnli.errors import CimnliError
from cimnli.jobs.files import digest
from cimnli.models import BatchEditor, ModelCard, Refusal, Reply
from cimnli.models.loading import ModelSpec, load_model
from cimnli.models.protocols import batch_size_of
from cimnli.models.registry import BUILT_IN
from cimnli.neurosim.following import follow, understand
from cimnli.neurosim.model import NeuroSIM


def rewrite(reasoner: NeuroSIM, image: Image, text: str) -> str:
    """Names the object by all its attributes. Where NeuroSIM finds none, or sees a twin, the text stays as it is."""
    domain = reasoner.networks.domain
    boxes, graph = reasoner.perceive(image)
    facts = reasoner.networks.concepts.facts(graph)
    try:
        edit = understand(reasoner.networks.parser, text)
        name = tuple(facts.attributes[follow(domain, edit, image, boxes, facts).selected].values())
    except Refusal:
        return text
    direct = replace(edit, chain=Chain((name,)))
    return wording.word_plainly(direct, domain) if len(facts.matching(name)) == 1 else text


class Rewritten:
    """`editor` is anything that `evaluate` takes. `weights` and the options are its own; `neurosim` is NeuroSIM's."""

    def __init__(
        self,
        editor: Any,
        weights: str | Path | None = None,
        device: str | None = None,
        neurosim: str | Path | None = None,
        domain: str = CLEVR,
        **options: Any,
    ) -> None:
        def loaded(name: str, weights: str | Path | None, options: dict[str, Any]) -> Any:
            spec = ModelSpec.parse(name, weights, device, options)
            if spec.entry.sees_target:
                raise CimnliError(f"{name} reads no text, so there is nothing to rewrite. Choose another editor.")
            return load_model(spec)[0]

        if not isinstance(editor, str) and (weights is not None or options):
            raise CimnliError("Weights and options are for an editor given by name. Leave them out.")
        self.editor = loaded(editor, weights, options) if isinstance(editor, str) else editor
        if not (callable(self.editor) or isinstance(self.editor, BatchEditor)):
            raise CimnliError(f"{editor} is not an editor. Choose one that makes images.")
        self.reasoner: NeuroSIM = loaded("neurosim", neurosim, {"domain": domain})
        self.batch_size = batch_size_of(self.editor)
        for name in ("hosted", "incidental_options", "cancel"):
            if hasattr(self.editor, name):
                setattr(self, name, getattr(self.editor, name))
        self.card = _joint_card(ModelCard.of(self.editor), ModelCard.of(self.reasoner))
        if isinstance(editor, str) and editor.lower() in BUILT_IN:
            self.reasoner.networks.domain.require(self.card.get("domain"), editor)
        self.card["domain"] = self.reasoner.networks.domain.name

    def __call__(self, image: Image, text: str) -> Any:
        [result] = self.edit_batch([image], [text], [0])
        result = result.output if isinstance(result, Reply) else result
        if isinstance(result, Exception):
            raise result
        return result

    def edit_batch(self, images: Sequence[Image], texts: Sequence[str], seeds: Sequence[int]) -> Iterable[Any]:
        direct = [rewrite(self.reasoner, image, text) for image, text in zip(images, texts, strict=True)]
        if isinstance(self.editor, BatchEditor):
            return self.editor.edit_batch(images, direct, seeds)
        return list(map(self.editor, images, direct))


def _joint_card(editor: ModelCard, rewriter: ModelCard) -> dict[str, Any]:
    """What the editor's card leaves unsaid stays so. A hybrid is never zero-shot, since NeuroSIM was trained."""
    card = editor.model_dump() | {"rewriter": rewriter.model_dump(), "rewrites": True}
    card["revision"] = digest([editor.revision, rewriter.weights_sha256])  # so that a change in either is noticed
    if editor.train_size is not None:
        card["train_size"] = max(editor.train_size, rewriter.train_size or 0)
    if editor.training_minutes is not None:
        card["training_minutes"] = editor.training_minutes + (rewriter.training_minutes or 0)
    if editor.train_size == 0:
        card["supervision"] = rewriter.supervision
    return card | ({"reduced": True} if rewriter.reduced else {})


def timgan_ns(
    weights: str | None = None, device: str | None = None, neurosim: str | None = None, domain: str = CLEVR
) -> Rewritten:
    return Rewritten("timgan", weights, device, neurosim, domain)


def ip2p_ns(weights: str | None = None, device: str | None = None, **options: Any) -> Rewritten:
    return Rewritten("ip2p", weights, device, **options)
