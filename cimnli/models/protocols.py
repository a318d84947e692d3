"""What a model is. Any object with the right methods will do; nothing need be inherited."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike
from PIL.Image import Image

from cimnli.datasets.programs import Program
from cimnli.errors import CimnliError

_BATCH_SIZE = 8


class Refusal(CimnliError):
    """A model declines an instruction, and says why. In an evaluation it is a miss, unless that is impossible."""

    def __init__(self, reason: str, trace: "Trace | None" = None) -> None:
        super().__init__(reason)
        self.trace = trace  # the reasoning as far as it got, with the unedited image


class Blocked(Refusal):
    """A service's content filter stopped the request. That is no answer of the model's, so it is always a miss."""


class FatalError(CimnliError):
    """No later call can go better, as with a bad key. It stops an evaluation at once."""


@dataclass(frozen=True)
class Reply:
    """A service's image or `Refusal`, with what the call used."""

    output: Any
    usage: dict[str, Any] = field(default_factory=dict)


class Editor(Protocol):
    def __call__(self, image: Image, text: str, /) -> Image: ...


@runtime_checkable
class BatchEditor(Protocol):
    def edit_batch(self, images: Sequence[Image], texts: Sequence[str], seeds: Sequence[int]) -> Iterable[Any]:
        """For each example an image, or an exception such as a `Refusal`."""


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


def batch_size_of(model: Any) -> int:
    size = getattr(model, "batch_size", _BATCH_SIZE) if isinstance(model, BatchEditor) else 1
    if not (str(size).strip().isdecimal() and int(size) >= 1):
        raise CimnliError(f"The model's batch_size is {size!r}. Make it a whole number, 1 or more.")
    return int(size)
