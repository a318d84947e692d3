"""Draws a model's reasoning on the image: a panel for what it sees, one for each description, and the result."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from cimnli.datasets.domain import SAME
from cimnli.datasets.executor import is_edit
from cimnli.datasets.storage.images import read_image
from cimnli.errors import CimnliError
from cimnli.models import SeenObject, Trace

_PANEL = (480, 480)  # at most
_COLUMNS, _CAPTION, _GAP = 3, 48, 6
_SEEN, _CHOSEN, _ANCHOR = "#ffffff", "#ffd60a", "#4cc9f0"
_CLOSING = ("unique", "exactly", "some")  # they end a description
_COUNTING = ("count", "exist")
_AMONG = ("nearest", "farthest", "related", "rank", "largest", "smallest", "toward", "within", "between")
_VALUES = ("query_", "equal_", "greater_", "less_", "number", "not", "if", "alike")  # these leave no objects to show


class _Panel(NamedTuple):
    caption: str
    marks: list[tuple[SeenObject, str, str]]  # with a colour and a label; later ones lie on top
    edited: bool = False


def draw_trace(image: str | Path | Image.Image, trace: Trace) -> Image.Image:
    """`image` is the one that was edited. A refusal's trace ends at the description that failed."""
    if not trace.steps:
        raise CimnliError("This model does not explain its edits. Drop --explain, or choose another --model.")
    source = read_image(image)
    panels = list(_panels(trace))
    if panels[-1].edited and trace.image.tobytes() == source.tobytes():
        panels[-1] = _Panel(f"{panels[-1].caption}: not made", [])
    fitted = ImageOps.contain(source, _PANEL)
    scale = fitted.width / source.width
    font = ImageFont.load_default(16)
    width, height = _PANEL[0] + _GAP, fitted.height + _CAPTION
    sheet = Image.new("RGB", (width * min(len(panels), _COLUMNS) - _GAP, height * -(-len(panels) // _COLUMNS)), "white")
    for number, panel in enumerate(panels):
        picture = trace.image.convert("RGB").resize(fitted.size) if panel.edited else fitted.copy()
        pen = ImageDraw.Draw(picture)
        for thing, colour, label in panel.marks:
            left, top, right, bottom = (edge * scale for edge in thing.box)
            pen.rectangle((left - 2, top - 2, right + 2, bottom + 2), outline=colour, width=1 if colour == _SEEN else 3)
            pen.text((left, top - 4), label, colour, font, "lb", stroke_width=2, stroke_fill="black")
        x, y = number % _COLUMNS * width, number // _COLUMNS * height
        sheet.paste(picture, (x, y + _CAPTION))
        caption = textwrap.fill(f"{number + 1}. {panel.caption}", 60, max_lines=2)
        ImageDraw.Draw(sheet).text((x + 4, y + _CAPTION - 5), caption, "black", font, "ld")
    return sheet


def _panels(trace: Trace) -> Iterator[_Panel]:
    def marks(indices: list[int], colour: str) -> list[tuple[SeenObject, str, str]]:
        return [(trace.objects[i], colour, "" if colour == _SEEN and words else f"#{i}") for i in indices]

    words: list[str] = []
    yield _Panel(f"sees {len(trace.objects)} objects", marks(list(range(len(trace.objects))), _SEEN))
    context = marks([], _SEEN)
    last = trace.program[-1]
    for node, left in zip(trace.program, [*trace.steps, None], strict=False):
        given = trace.steps[node.inputs[0]] if node.inputs else []
        if node.function in _CLOSING or (words and (is_edit(node.function) or node.function in _COUNTING)):
            found = ", ".join(f"#{index}" for index in given) or "nothing"
            yield _Panel(f"{' > '.join(words) or 'scene'}: {found}", context + marks(given, _CHOSEN))
            words = []
            context = marks(given if node.function == "unique" else [], _ANCHOR)
        if left is None:
            return
        step = f"{node.function}({', '.join(node.value_inputs)})"
        if node is last:
            yield _Panel(step, [], edited=True)
        elif is_edit(node.function):
            yield _Panel(step, marks(left, _CHOSEN))
            context = []
        elif node.function not in (*_CLOSING, *_COUNTING, "scene", "after") and not node.function.startswith(_VALUES):
            words.append(step)
        if node.function == "relate" or node.function.startswith(SAME):
            context = marks(left, _SEEN) + context
        elif node.function in _AMONG:
            context = marks(given, _SEEN) + context
