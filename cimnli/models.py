"""What a model is. Any object with the right methods will do; nothing need be inherited."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from typing import Annotated, Any, Literal, Protocol, get_args, runtime_checkable

from numpy.typing import ArrayLike
from PIL.Image import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_serializer

from cimnli.datasets.programs import Program
from cimnli.errors import CimnliError, first_problem, unknown_name

Supervision = Literal["zero-shot", "weak", "supervised"]
SUPERVISIONS: tuple[str, ...] = get_args(Supervision)
_BATCH_SIZE = 8


class Refusal(CimnliError):
    """A model declines an instruction, and says why. In an evaluation it counts as a miss."""

    def __init__(self, reason: str, trace: "Trace | None" = None) -> None:
        super().__init__(reason)
        self.trace = trace  # the reasoning as far as it got, with the unedited image


class FatalError(CimnliError):
    """No later call can go better, as with a bad key. It stops an evaluation at once."""


class ModelCard(BaseModel):
    """What a model says of itself, as a dict or as one of these. Further keys are kept, as `details`."""

    model_config = ConfigDict(extra="allow", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    train_size: Annotated[int, Field(ge=0)] | None = None  # triplets
    own_train_size: Annotated[int, Field(ge=0)] | None = None  # of its last stage, if that saw fewer
    training_minutes: Annotated[float, Field(ge=0)] | None = None
    supervision: Supervision | None = None
    reduced: bool | None = None  # smaller, or trained for less time, than the published model
    trained_for_hard: bool | None = None
    weights_sha256: str | None = None
    revision: str | None = None  # anything else that changes with the model, such as a commit on a hub

    @property
    def details(self) -> dict[str, Any]:
        return self.model_extra or {}

    @classmethod
    def of(cls, model: Any) -> "ModelCard":
        card = getattr(model, "card", None) or {}
        if isinstance(card, ModelCard):
            return card
        if not isinstance(card, Mapping):
            raise CimnliError(f"The model's card is a {type(card).__name__}. Make it a dict.")
        known = {re.sub(r"[ -]", "_", str(key).strip().lower()): key for key in card}  # as in "Train size"
        names = {key: name for name, key in known.items() if name in cls.model_fields}
        named = {names.get(key, str(key)): value for key, value in card.items()}
        try:
            return cls.model_validate(json.loads(json.dumps(named, default=str)))
        except ValidationError as error:
            raise CimnliError(f"The model's card is not valid ({first_problem(error)}). Mend it.") from None

    @field_validator("supervision", mode="before")
    @classmethod
    def _in_any_spelling(cls, word: Any) -> Any:
        return re.sub(r"[ _]", "-", word.strip().lower()) if isinstance(word, str) else word

    @model_serializer(mode="wrap")
    def _only_what_is_said(self, serialize: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if value is not None or key in self.details}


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


def registered_names(group: str) -> dict[str, EntryPoint]:
    """What packages declare in the entry-point group `cimnli.models`, `cimnli.trainers` or `cimnli.metrics`."""
    return {entry.name.lower(): entry for entry in entry_points(group=f"cimnli.{group}")}


def registered(group: str, name: str) -> Callable[..., Any]:
    known = registered_names(group)
    if name.lower() not in known:
        raise unknown_name("model" if group == "models" else "trainable model", name, known)
    return known[name.lower()].load()
