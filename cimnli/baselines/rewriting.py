"""The paper's hybrid: NeuroSIM rewrites an instruction into a direct one, and any editor carries that out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL.Image import Image

from cimnli.datasets import wording
from cimnli.datasets.programs import Chain
from cimnli.errors import CimnliError
from cimnli.eval.identity import card_of, model_identity
from cimnli.eval.loading import ModelSpec, load_model
from cimnli.jobs.files import sha256
from cimnli.models import BatchEditor, Refusal
from cimnli.neurosim.following import follow, understand
from cimnli.neurosim.model import NeuroSIM


def rewrite(reasoner: NeuroSIM, image: Image, text: str) -> str:
    """Names the object by all its attributes. Where NeuroSIM finds none, or sees a twin, the text stays as it is."""
    boxes, graph = reasoner.perceive(image)
    facts = reasoner.networks.concepts.facts(graph)
    try:
        edit = understand(reasoner.networks.parser, image, text)
        name = tuple(facts.attributes[follow(edit, image, boxes, facts).selected].values())
    except Refusal:
        return text
    return wording.word_plainly(replace(edit, chain=Chain((name,)))) if len(facts.matching(name)) == 1 else text


class Rewritten:
    """`editor` is anything that `evaluate` takes. `weights` and the options are its own; `neurosim` is NeuroSIM's."""

    def __init__(
        self,
        editor: Any,
        weights: str | Path | None = None,
        device: str | None = None,
        neurosim: str | Path | None = None,
        **options: Any,
    ) -> None:
        identities: list[str] = []

        def loaded(name: str, weights: str | Path | None, options: dict[str, Any]) -> Any:
            spec = ModelSpec.parse(name, weights, device, options)
            if spec.model == "oracle":
                raise CimnliError("The oracle reads no text, so there is nothing to rewrite. Choose another editor.")
            model, module = load_model(spec)
            identities.append(model_identity(spec, model, module))  # so that a change in either is noticed
            return model

        if not isinstance(editor, str) and (weights is not None or options):
            raise CimnliError("Weights and options are for an editor given by name. Leave them out.")
        self.editor = loaded(editor, weights, options) if isinstance(editor, str) else editor
        if not (callable(self.editor) or isinstance(self.editor, BatchEditor)):
            raise CimnliError(f"{editor} is not an editor. Choose one that makes images.")
        self.reasoner: NeuroSIM = loaded("neurosim", neurosim, {})
        self.batch_size = getattr(self.editor, "batch_size", 8) if isinstance(self.editor, BatchEditor) else 1
        identities += [sha256(Path(wording.__file__).with_name(file)) for file in ("wording.py", "vocabulary.toml")]
        self.card = _joint_card(card_of(self.editor), self.reasoner.card) | {"parts": identities}

    def __call__(self, image: Image, text: str) -> Image:
        [result] = self.edit_batch([image], [text], [0])
        if isinstance(result, Refusal):
            raise result
        return result

    def edit_batch(
        self, images: Sequence[Image], texts: Sequence[str], seeds: Sequence[int]
    ) -> Sequence[Image | Refusal]:
        direct = [rewrite(self.reasoner, image, text) for image, text in zip(images, texts, strict=True)]
        if isinstance(self.editor, BatchEditor):
            return self.editor.edit_batch(images, direct, seeds)
        return list(map(self.editor, images, direct))


def _joint_card(editor: dict[str, Any], rewriter: dict[str, Any]) -> dict[str, Any]:
    """What the editor's card leaves unsaid stays so. A hybrid is never zero-shot, since NeuroSIM was trained."""
    card = editor | {"rewriter": rewriter}
    for key, join in (("train_size", max), ("training_minutes", sum)):
        if isinstance(editor.get(key), int | float):
            card[key] = join([editor[key], rewriter[key]])
    if editor.get("train_size") == 0:
        card["supervision"] = rewriter["supervision"]
    return card | ({"reduced": True} if rewriter["reduced"] else {})


def timgan_ns(weights: str | None = None, device: str | None = None, neurosim: str | None = None) -> Rewritten:
    return Rewritten("timgan", weights, device, neurosim)


def ip2p_ns(weights: str | None = None, device: str | None = None, **options: Any) -> Rewritten:
    return Rewritten("ip2p", weights, device, **options)
