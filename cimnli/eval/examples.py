"""The examples of one evaluation."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from cimnli.datasets.records import Instruction, first_instructions
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval.settings import PLACEHOLDER, Settings
from cimnli.eval.wordings import read_wordings
from cimnli.jobs.files import digest

log = logging.getLogger(__name__)

_MAX_IDS_BYTES = 50 * 10**6
_LIKE_AN_ID = re.compile(r"[a-z]_\d|\d_\d|^\W*\d+\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Example:
    instruction: Instruction
    text: str  # as the model gets it
    sample: int = 0  # which of several tries

    @property
    def id(self) -> str:
        return self.instruction.id

    @property
    def key(self) -> str:
        """What its files in a run are named after."""
        return key_of(self.id, self.sample)


def key_of(instruction: str, sample: int) -> str:
    return f"{instruction}~{sample}" if sample else instruction


class Selection(BaseModel):
    """Which instructions a run is of, and how they are put to the model."""

    wording: str = "original"  # or "direct", or a name for `texts`
    texts: dict[str, str] | None = None  # a user's own wordings, by id
    limit: int | None = None  # None if it leaves nothing out
    ids: list[str] | None = None  # likewise
    samples: int = 1
    prompt: str | None = None

    def examples(self, split: Split) -> list[Example]:
        """The first `limit` of the chosen instructions; in direct wording, those among them that have one."""
        wanted = None if self.ids is None else set(self.ids)
        chosen = first_instructions(self.limit, [i for i in split.instructions if wanted is None or i.id in wanted])
        texts = ((instruction, self._text(instruction)) for instruction in chosen)
        return [
            Example(instruction, (self.prompt or PLACEHOLDER).replace(PLACEHOLDER, text), sample)
            for instruction, text in texts
            if text is not None
            for sample in range(self.samples)
        ]

    def of_the_whole_split(self) -> "Selection":
        """Every instruction once, put to the model in the same way."""
        return Selection(wording=self.wording, texts=self.texts, prompt=self.prompt)

    def _text(self, instruction: Instruction) -> str | None:
        if self.texts is not None:
            return self.texts.get(instruction.id)
        return instruction.text_in(self.wording)


def select(split: Split, settings: Settings) -> Selection:
    ids = None if settings.ids is None else _read_ids(settings.ids, split)
    texts = read_wordings(settings.wording, split) if isinstance(settings.wording, Path) else None
    if texts and ids and (unworded := set(ids) - texts.keys()):
        raise CimnliError(f"{settings.wording} has no text for {min(unworded)}, which --ids lists. Give it one.")
    if texts and not ids and len(texts) < split.counts.instructions:
        log.warning("Only the %d instructions that %s words are scored.", len(texts), settings.wording)
        ids = list(texts)
    available = split.counts.instructions if ids is None else len(ids)
    selection = Selection(
        wording=f"own{digest(texts)[:8]}" if texts else str(settings.wording),
        texts=texts,
        limit=settings.limit if settings.limit and settings.limit < available else None,
        ids=ids if available < split.counts.instructions else None,
        samples=settings.samples,
        prompt=settings.prompt,
    )
    if not selection.examples(split):
        raise CimnliError("None of these instructions has a direct wording. Choose more of them.")
    return selection


def ids_in(text: str, split: Split) -> list[str]:
    """Whatever in a line or a file's name has the form of one of the split's instruction ids."""
    return re.findall(rf"{re.escape(split.name)}_\d{{6}}_\d(?!\d)", text.lower())


def _read_ids(path: Path, split: Split) -> list[str]:
    """From a list or a table of any layout. A line without an id is a heading, unless it looks like a mistyped one."""
    if not path.is_file() or path.stat().st_size > _MAX_IDS_BYTES:
        raise CimnliError(f"--ids {path} is not a file of up to {_MAX_IDS_BYTES // 10**6} MB. Check the path.")
    known = {instruction.id for instruction in split.instructions}
    example = f"Give ids such as {split.instructions[0].id}, one to a line, in UTF-8."
    ids: set[str] = set()
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        found = [] if line.lstrip().startswith("#") else ids_in(line, split)
        mistyped = not found and _LIKE_AN_ID.search(line) and not line.lstrip().startswith("#")
        if mistyped or not known.issuperset(found):
            raise CimnliError(f"{path}, line {number}: {split.folder} has no {line.strip()[:60]!r}. {example}")
        ids.update(found)
    if not ids:
        raise CimnliError(f"{path} holds no instruction's id. {example}")
    return sorted(ids)
