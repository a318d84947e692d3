"""All that one evaluation was asked to do. It is stored in `run.json`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from cimnli.datasets.records import WORDINGS
from cimnli.errors import CimnliError, unknown_name
from cimnli.models.card import SUPERVISIONS

PLACEHOLDER = "{instruction}"
MAX_WORKERS, MAX_SAMPLES = 256, 100
_FLAGS = {"version": "--model-version"}


class Settings(BaseModel):
    """The fields are `cimnli.evaluate`'s arguments. docs/reference/evaluating.md explains each."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    # Which examples
    data: Path | None = None
    split: str = "test"
    benchmark: str | None = None
    limit: Annotated[int, Field(ge=1)] | None = None
    ids: Path | None = None
    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] = 1
    # What the model is given
    wording: Path | str = "original"  # one of WORDINGS, or a CSV file
    prompt: str | None = None
    seed: int = 0
    # How it is listed
    name: str | None = None
    version: str | None = None
    train_size: Annotated[int, Field(ge=0)] | None = None
    supervision: str | None = None
    rewrites: bool | None = None
    # How it is run
    out: Path | None = None
    device: str | None = None
    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] = 1
    scheduler: str | None = None
    inception_weights: Path | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Settings":
        for name in given.keys() - cls.model_fields:
            raise unknown_name("setting", name, cls.model_fields)
        try:
            return cls(**given)
        except ValidationError as error:
            [problem, *_] = error.errors()
            name = str(problem["loc"][0])
            flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
            raise CimnliError(f"{flag} can't be {problem['input']!r}. {problem['msg']}.") from None

    @field_validator("split", "benchmark", "supervision")
    @classmethod
    def _known_words(cls, word: str | None, field: Any) -> str | None:
        if word is not None and field.field_name == "supervision" and word.strip().lower() not in SUPERVISIONS:
            raise unknown_name("supervision", word, SUPERVISIONS)
        return word and word.strip().lower()

    @field_validator("wording")
    @classmethod
    def _name_or_file(cls, wording: Path | str) -> Path | str:
        if (name := str(wording).strip().lower()) in WORDINGS:
            return name
        if not (Path(wording).suffix or Path(wording).is_file()):
            raise unknown_name("wording", str(wording), [*WORDINGS, "FILE.csv"])
        return Path(wording)

    @field_validator("prompt")
    @classmethod
    def _holds_the_instruction(cls, prompt: str | None) -> str | None:
        if prompt is not None and PLACEHOLDER not in prompt:
            raise CimnliError(f'--prompt must say where the instruction goes, as in "Edit this photo. {PLACEHOLDER}"')
        return None if prompt == PLACEHOLDER else prompt
