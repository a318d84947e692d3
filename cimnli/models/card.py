"""What a model says of itself."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_serializer

from cimnli.errors import CimnliError, first_problem

Supervision = Literal["zero-shot", "weak", "supervised"]
SUPERVISIONS: tuple[str, ...] = get_args(Supervision)


class ModelCard(BaseModel):
    """A model gives a dict or one of these. Further keys are kept, as `details`."""

    model_config = ConfigDict(extra="allow", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    train_size: Annotated[int, Field(ge=0)] | None = None  # triplets
    own_train_size: Annotated[int, Field(ge=0)] | None = None  # of its last stage, if that saw fewer
    training_minutes: Annotated[float, Field(ge=0)] | None = None
    supervision: Supervision | None = None
    reduced: bool | None = None  # smaller, or trained for less time, than the published model
    trained_for_hard: bool | None = None
    rewrites: bool | None = None  # whether it puts the instruction into other words before it edits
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
