"""What a model is. Any object with the right methods will do; nothing need be inherited."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike
from PIL.Image import Image

from cimnli.datasets.programs import Program
from cimnli.errors import CimnliError, unknown_name


class Refusal(CimnliError):
    """A model declines an instruction, and says why. In an evaluation it counts as a miss."""

    def __init__(self, reason: str, trace: "Trace | None" = None) -> None:
        super().__init__(reason)
        self.trace = trace  # the reasoning as far as it got, with the unedited image


class Editor(Protocol):
    def __call__(self, image: Image, text: str, /) -> Image: ...


@runtime_checkable
class BatchEditor(Protocol):
    def edit_batch(
        self, images: Sequence[Image], texts: Sequence[str], seeds: Sequence[int]
    ) -> Sequence[Image | Refusal]: ...


@runtime_checkable
class Retriever(Protocol):
    """Both methods give a graph's nodes [N, D], or one vector [D]."""

    def embed_query(self, image: Image, text: str) -> ArrayLike: ...

    def embed_image(self, image: Image) -> ArrayLike: ...


@dataclass(frozen=True)
class SeenObject:
    box: tuple[float, ...]  # left, top, right, bottom, in the input's pixels
    attributes: dict[str, str]


@dataclass(frozen=True)
class Trace:
    """An edit with the reasoning behind it."""

    image: Image
    program: Program
    objects: list[SeenObject]
    steps: list[list[int]]  # the objects that each node of the program leaves
    edited: SeenObject | None = None  # the changed or added object, as the model meant to draw it

    @property
    def selected(self) -> int:
        """The object that was removed or changed, or the reference of an add."""
        return self.steps[-1][0]


@runtime_checkable
class Explainer(Protocol):
    def explain(self, image: Image, text: str) -> Trace: ...


def registered_names(group: str) -> dict[str, EntryPoint]:
    """What packages declare in the entry-point group `cimnli.models` or `cimnli.trainers`."""
    return {entry.name.lower(): entry for entry in entry_points(group=f"cimnli.{group}")}


def registered(group: str, name: str) -> Callable[..., Any]:
    known = registered_names(group)
    if name.lower() not in known:
        raise unknown_name("model" if group == "models" else "trainable model", name, known)
    return known[name.lower()].load()
