"""`cimnli figure`: chosen examples of one or more runs, as a figure for a paper."""

import re
import textwrap
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cimnli.datasets.storage.images import read_image
from cimnli.errors import CimnliError
from cimnli.eval.comparison import runs_on_one_split
from cimnli.eval.pages.exhibits import Exhibit
from cimnli.eval.pages.gallery import NOT_JUDGED, SUCCESS, Output, first_exhibits, names_of, outputs_of
from cimnli.eval.runs import ALIGNED, EXHIBITS, Run
from cimnli.jobs.outputs import replace_file, require_replaceable

MAX_EXAMPLES = 24
_FORMATS = (".pdf", ".png")
# In inches. Four panels fill the width of a page.
_PANEL, _GAP, _LINE, _HEADER = 1.7, 0.04, 0.125, 0.2
_POINTS, _CHARACTERS_PER_PANEL = 7, 30
_STYLE: Any = {"text.parse_math": False, "pdf.fonttype": 42, "font.size": _POINTS}  # journals refuse Type 3 fonts


def figure(runs: Sequence[str | Path], ids: str | Sequence[str], out: str | Path = "figure") -> list[Path]:
    """A row for each example: its instruction, source and target, and each run's aligned output with its verdict.

    It writes `out` as a PDF and as a PNG, and returns the two files.
    """
    opened = runs_on_one_split(runs)
    keys = list(dict.fromkeys(re.findall(r"[\w~-]+", (ids if isinstance(ids, str) else " ".join(ids)).lower())))
    if not 1 <= len(keys) <= MAX_EXAMPLES:
        raise CimnliError(f"A figure has 1 to {MAX_EXAMPLES} examples, not {len(keys)}. Give so many --ids.")
    if not (found := first_exhibits(opened)):
        raise CimnliError(f"{runs[0]} holds no pictures of its examples. Run its evaluation again.")
    holder, exhibits = found
    outputs = list(map(outputs_of, opened))
    for run, known in zip(opened, outputs, strict=True):
        if missing := [key for key in keys if key not in known]:
            raise CimnliError(f"{run.folder} has no example {missing[0]}. Its ids are like {next(iter(known))}.")
    stem = Path(out).with_suffix("") if Path(out).suffix.lower() in _FORMATS else Path(out)
    paths = [Path(f"{stem}{suffix}") for suffix in _FORMATS]
    for path in paths:
        require_replaceable(path)

    ids_of = dict(zip(outputs_of(holder), holder.examples["id"], strict=True))
    rows = [(key, exhibits.instructions[ids_of[key]], [each[key] for each in outputs]) for key in keys]
    with rc_context(_STYLE):
        drawn = _draw(opened, rows, holder, exhibits.suffix)
        for path in paths:
            drawn.savefig(content := BytesIO(), format=path.suffix[1:], dpi=300)
            replace_file(path, content.getvalue())
    return paths


def _draw(runs: Sequence[Run], rows: list[tuple[str, Exhibit, list[Output]]], holder: Run, suffix: str) -> Figure:
    scenes = ["source", "target"] if rows[0][1].target else ["source"]
    titles = [*scenes, *names_of(runs)]
    picture_width, picture_height = holder.record.dataset.settings["size"]
    panel_height = _PANEL * picture_height / picture_width
    texts = [textwrap.wrap(exhibit.text, _CHARACTERS_PER_PANEL * len(titles), max_lines=6) for _, exhibit, _ in rows]
    width = len(titles) * (_PANEL + _GAP) + _GAP
    height = _HEADER + sum((len(lines) + 2) * _LINE + panel_height for lines in texts)
    drawn = Figure((width, height))

    def write(x: float, down: float, text: str, **style: Any) -> None:
        drawn.text(x / width, 1 - down / height, text, va="top", **style)

    lefts = _GAP + np.arange(len(titles)) * (_PANEL + _GAP)
    for left, title in zip(lefts, titles, strict=True):
        write(left + _PANEL / 2, _GAP, title[: _CHARACTERS_PER_PANEL - 2], ha="center", weight="bold")
    down = _HEADER
    for (key, exhibit, outputs), lines in zip(rows, texts, strict=True):
        write(_GAP, down, "\n".join(lines), style="italic")
        down += len(lines) * _LINE + _GAP
        pictures: list[Path | None] = [holder.folder / EXHIBITS / f"{getattr(exhibit, s)}{suffix}" for s in scenes]
        pictures += [
            run.folder / ALIGNED / f"{key}{run.aligned_suffix}" if o.drawn else None
            for run, o in zip(runs, outputs, strict=True)
        ]
        for left, picture in zip(lefts, pictures, strict=True):
            bottom = 1 - (down + panel_height) / height
            _show(drawn.add_axes((left / width, bottom, _PANEL / width, panel_height / height)), picture)
        down += panel_height
        for left, output in zip(lefts[len(scenes) :], outputs, strict=True):
            if output.verdict != NOT_JUDGED:
                mark, colour = (
                    ("\N{CHECK MARK}", "#1b6e38") if output.verdict == SUCCESS else ("\N{BALLOT X}", "#b3412e")
                )
                write(left + _PANEL / 2, down + _GAP, f"{mark} {output.verdict}", ha="center", color=colour)
        down += 2 * _LINE - _GAP
    return drawn


def _show(panel: Axes, picture: Path | None) -> None:
    panel.set_axis_off()
    if picture:
        panel.imshow(read_image(picture), aspect="auto", interpolation="none")  # a PDF keeps its own pixels
    else:
        panel.text(0.5, 0.5, "no image", ha="center", va="center", color="#616161")
