"""A run's predictions on disk: each output as the model gave it, or the reason why there is none."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, ValidationError

from cimnli.datasets.programs import Program
from cimnli.datasets.storage.images import SUFFIX_OF, UnreadableImage, open_image, read_image
from cimnli.errors import CimnliError
from cimnli.jobs.files import write
from cimnli.judge.faults import Fault, FaultKind
from cimnli.models import SeenObject

FOLDER, TRACES, CALLS = "predictions", "traces", "calls"
_BLACK = 8  # of 255: what JPEG leaves of a black image stays below it
_FAILURES = {FaultKind.REFUSED: ".failed", FaultKind.BLOCKED: ".blocked", FaultKind.RAISED: ".error"}
# Another try may mend an error, but not these.
_SETTLED = (*SUFFIX_OF.values(), _FAILURES[FaultKind.REFUSED], _FAILURES[FaultKind.BLOCKED])

R = TypeVar("R", bound=BaseModel)
Outcome = bytes | Fault  # an image file's content, or a refusal or an error


class Reasoning(BaseModel):
    """A `Trace` without its image."""

    model_config = ConfigDict(from_attributes=True)

    program: Program
    objects: list[SeenObject]
    steps: list[list[int]]
    edited: SeenObject | None = None


class Call(BaseModel):
    seconds: float
    usage: dict[str, Any] = {}  # as a service reported it


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    reasoning: Reasoning | None = None
    call: Call | None = None


class Predictions:
    """Each is named by its example's key."""

    def __init__(self, run: Path) -> None:
        self.folder = run / FOLDER
        self._run = run

    def settled(self, key: str) -> bool:
        return self._file(key, _SETTLED) is not None

    def answered(self, key: str) -> bool:
        """If only with an error."""
        return self._file(key, (*_SETTLED, *_FAILURES.values())) is not None

    def store(self, key: str, answer: Answer) -> None:
        self.discard(key)
        # The outcome goes last, so that a kill never leaves a prediction without the rest.
        for folder, record in ((TRACES, answer.reasoning), (CALLS, answer.call)):
            if record:
                write(self._run / folder / f"{key}.json", record.model_dump_json())
        if isinstance(answer.outcome, bytes):
            write(self.folder / f"{key}{_suffix(answer.outcome)}", answer.outcome)
        else:
            sentence = " ".join(answer.outcome.sentence.split())[:500].encode(errors="replace")
            write(self.folder / f"{key}{_FAILURES[answer.outcome.kind]}", sentence)

    def discard(self, key: str) -> None:
        for suffix in (*SUFFIX_OF.values(), *_FAILURES.values()):
            (self.folder / f"{key}{suffix}").unlink(missing_ok=True)
        for folder in (TRACES, CALLS):
            (self._run / folder / f"{key}.json").unlink(missing_ok=True)

    def answer(self, key: str) -> Answer:
        return Answer(self.outcome(key), self.reasoning(key), self.call(key))

    def outcome(self, key: str) -> Outcome:
        path = self.image_path(key)
        return path.read_bytes() if path else self._failure(key)

    def output(self, key: str, source: Image.Image) -> Image.Image | Fault:
        """At full size."""
        if not (path := self.image_path(key)):
            return self._failure(key)
        try:
            image = read_image(path, source)
        except UnreadableImage:
            return Fault(FaultKind.UNREADABLE, detail=path.name)
        return Fault(FaultKind.BLACK_IMAGE) if _is_black(image) else image

    def image_path(self, key: str) -> Path | None:
        return self._file(key, tuple(SUFFIX_OF.values()))

    def reasoning(self, key: str) -> Reasoning | None:
        return self._record(TRACES, key, Reasoning)

    def call(self, key: str) -> Call | None:
        return self._record(CALLS, key, Call)

    def _record(self, folder: str, key: str, kind: type[R]) -> R | None:
        path = self._run / folder / f"{key}.json"
        try:
            return kind.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise CimnliError(f"{path} is damaged. Delete it, and run again.") from None

    def _failure(self, key: str) -> Fault:
        for kind, suffix in _FAILURES.items():
            if path := self._file(key, (suffix,)):
                return Fault(kind, detail=path.read_text("utf-8", "replace").removeprefix(f"{kind}: "))
        return Fault(FaultKind.MISSING)

    def _file(self, key: str, suffixes: tuple[str, ...]) -> Path | None:
        paths = (self.folder / f"{key}{suffix}" for suffix in suffixes)
        return next((path for path in paths if path.exists()), None)


def _is_black(image: Image.Image) -> bool:
    """The first row nearly always settles it."""
    return all(np.max(part.getextrema()) < _BLACK for part in (image.crop((0, 0, image.width, 1)), image))


def _suffix(content: bytes) -> str:
    try:
        return SUFFIX_OF.get(open_image(content).format or "", ".jpg")  # Pillow calls some JPEGs MPO
    except UnreadableImage:
        return ".png"
