"""not-run.json: why a model has no figures, at some training size or on some split."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from cimnli.errors import CimnliError, first_problem
from cimnli.jobs.files import write

NOT_RUN = "not-run.json"  # in a folder of runs


class Absence(NamedTuple):
    """Written as timgan, timgan-54000 or timgan-54000/hard. None stands for any."""

    model: str
    size: int | None = None
    part: str | None = None

    @classmethod
    def parse(cls, key: str) -> "Absence":
        found = re.fullmatch(r"(.*?)(?:-(\d{1,9}))?(?:/(test|large|hard|direct))?", key.strip().lower(), re.DOTALL)
        assert found
        return cls(found[1], int(found[2]) if found[2] else None, found[3])

    def __str__(self) -> str:
        return self.model + ("" if self.size is None else f"-{self.size}") + (f"/{self.part}" if self.part else "")

    def is_of(self, model: str, size: int | None) -> bool:
        named_so = f"{self.model}-{self.size}" == model.lower()  # a name may itself end in a number
        return named_so or (self.model == model.lower() and self.size in (None, size))


Reasons = Mapping[Absence, str]


def read_reasons(paths: Iterable[Path]) -> dict[Absence, str]:
    """A path is such a file, or a folder that may hold one. A later one's reason wins."""
    reasons: dict[Absence, str] = {}
    for file in filter(Path.is_file, (path if path.name == NOT_RUN else path / NOT_RUN for path in paths)):
        try:
            given = TypeAdapter(dict[str, str]).validate_json(file.read_text("utf-8-sig"))
        except ValidationError as error:
            raise CimnliError(f"{file}: {first_problem(error)}. It maps each model's name to a reason.") from None
        reasons |= {Absence.parse(key): reason for key, reason in given.items()}
    return reasons


def write_reasons(folder: Path, reasons: Reasons) -> None:
    write(folder / NOT_RUN, json.dumps({str(key): reason for key, reason in reasons.items()}, indent=2) + "\n")
