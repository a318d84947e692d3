"""`--wording FILE.csv`: a user's own text for each instruction, by its id."""

import csv
import io
import re
from pathlib import Path

from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError

MAX_BYTES = 50 * 10**6
_TEXT_COLUMNS = ("text", "wording", "instruction", "prompt")
_DELIMITERS = (",", ";", "\t", "|")
_LAYOUT = "Give a CSV in UTF-8 with the columns id and text."


def read_wordings(path: Path, split: Split) -> dict[str, str]:
    """By id. The header may stand below a title, and other columns are ignored."""
    lines = _lines(path)
    start, delimiter, header = _header(path, lines)
    id_column = header.index("id")
    text_column = next(k for k, name in enumerate(header) if name in _TEXT_COLUMNS)
    known = {instruction.id for instruction in split.instructions}
    texts: dict[str, str] = {}
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            cells = [" ".join(cell.split()) for cell in row]
            if not any(cells) or cells[0].startswith(("#", "```")) or _names(row) == header:
                continue
            cells += [""] * (len(header) - len(cells))
            example_id, text = cells[id_column].lower(), cells[text_column]
            if any(cells[len(header) :]) or any(cell and not name for cell, name in zip(cells, header, strict=False)):
                raise csv.Error(f"it has more cells than the header. Put a text that holds {delimiter!r} in quotes")
            if example_id not in known:
                raise csv.Error(f"{split.name} has no instruction {example_id[:60]!r}. Its ids are like {min(known)}")
            if not re.search(r"\w", text):
                raise csv.Error(f"{example_id} has no text. Give one, or delete the line")
            if re.search(r"[\x00-\x1f]", text):
                raise csv.Error(f"the text of {example_id} holds a control character. Type it again")
            if texts.setdefault(example_id, text) != text:
                raise csv.Error(f"{example_id} has a second text. Keep one")
    except csv.Error as error:
        raise CimnliError(f"{path}, line {start + rows.line_num}: {error}.") from None
    if not texts:
        raise CimnliError(f"{path} has no instruction below its header. {_LAYOUT}")
    return dict(sorted(texts.items()))


def _lines(path: Path) -> list[str]:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise CimnliError(f"--wording {path} is not a file of up to {MAX_BYTES // 10**6} MB. Check the path.")
    try:
        return io.StringIO(path.read_text("utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise CimnliError(f"{path} is not in UTF-8. Save it as CSV UTF-8.") from None


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line's number, the delimiter, and the columns' names."""
    for number, line in enumerate(lines[:20], 1):
        for delimiter in _DELIMITERS:
            names = _names(line.split(delimiter))
            texts = [name for name in names if name in _TEXT_COLUMNS]
            if "id" in names and texts:
                if len(texts) > 1 or names.count("id") > 1:
                    raise CimnliError(f"{path} has the columns {', '.join(names)}. Keep one of ids and one of texts.")
                return number, delimiter, names
    raise CimnliError(f"{path} has no header with id and text. {_LAYOUT}")


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().strip('"\N{BYTE ORDER MARK}').strip().lower() for cell in cells]
