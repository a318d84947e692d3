"""What a model is, what it says of itself, which ones there are, and how one is loaded."""

from cimnli.models.card import ModelCard
from cimnli.models.protocols import (
    BatchEditor,
    Editor,
    Explainer,
    FatalError,
    Refusal,
    Reply,
    Retriever,
    SeenObject,
    Trace,
)

__all__ = [
    "BatchEditor",
    "Editor",
    "Explainer",
    "FatalError",
    "ModelCard",
    "Refusal",
    "Reply",
    "Retriever",
    "SeenObject",
    "Trace",
]
