"""What a model is, what it says of itself, which ones there are, and how one is loaded."""

from cimnli.models.card import ModelCard
from cimnli.models.protocols import (
    BatchEditor,
    Blocked,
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
    "Blocked",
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
