"""Tables and users' text as Markdown."""

import re
from collections.abc import Sequence


def markdown_grid(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    header, *body = ([markdown_text(cell) for cell in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))


def markdown_text(text: str) -> str:
    """An underscore within a word is safe as it is."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", "", " ".join(text.split()))
    return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
