"""The dataset card and its contact sheet."""

import textwrap
from collections.abc import Mapping, Sequence

import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from cimnli.datasets.storage.manifest import TARGETS_PER_SCENE
from cimnli.datasets.storage.split import Split
from cimnli.generation.audit.solvers import LIMIT
from cimnli.generation.studios import STUDIOS
from cimnli.jobs.markdown import markdown_grid

_CELL = (240, 180)
_CAPTION = 62
_PER_SPLIT = 2


def contact_sheet(splits: Sequence[Split]) -> Image.Image | None:
    """Each row is a source and its targets. None if nothing is rendered."""
    rows = [(split, k) for split in splits for k in range(min(_PER_SPLIT, split.counts.rendered_sources))]
    if not rows:
        return None
    sheet = Image.new("RGB", ((1 + TARGETS_PER_SCENE) * _CELL[0], len(rows) * (_CELL[1] + _CAPTION)), "white")
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(11)
    for row, (split, k) in enumerate(rows):
        first = split.entry.instructions_in(k)
        edits = split.instructions[first : first + TARGETS_PER_SCENE]
        cells = [(edits[0].source, edits[0].source), *((edit.target, edit.text) for edit in edits)]
        for column, (scene_id, caption) in enumerate(cells):
            left, top = column * _CELL[0], row * (_CELL[1] + _CAPTION)
            if not column or first < split.counts.rendered_targets:
                image = split.image(scene_id)
                image.thumbnail(_CELL)
                sheet.paste(image, (left, top))
            pen.multiline_text((left + 4, top + _CELL[1] + 2), textwrap.fill(caption, 45), "black", font, spacing=1)
    return sheet


def dataset_card(splits: Sequence[Split], tables: Mapping[str, pd.DataFrame], sheet: str | None) -> str:
    manifest = splits[0].manifest
    settings = manifest.settings
    origin = STUDIOS[splits[0].domain.studio].credit + " Its source scenes are CLEVR's." * bool(settings.clevr_scenes)
    contents = pd.DataFrame({"split": s.name, **dict(s.counts), "fingerprint": s.fingerprint[:16]} for s in splits)
    worst = tables["balance"].assign(points=tables["balance"]["points_from_even"].abs())
    worst = worst.pivot_table("points", "factor", "split", "max", sort=False).reset_index()
    return f"""# CIM-NLI

Images with multi-hop editing instructions, after Singh et al. (arXiv 2305.14410). cimnli generated this
dataset anew: these are not the authors' files. {origin}

Seed {manifest.seed}, {settings.size[0]}x{settings.size[1]}, quality `{settings.quality}`, renderer \
`{settings.renderer}`. Every record passed `cimnli check`.

{f"![Sources and their targets]({sheet})" if sheet else "No images are rendered."}

{_markdown(contents)}

## Instructions

The paper's Tables 9 and 10.

{_markdown(tables["statistics"])}

## Balance

The largest distance of any value's share from even, in points. Hops count scenes of four or more objects.

{_markdown(worst)}

{_shortcuts(tables)}"""


def _shortcuts(tables: Mapping[str, pd.DataFrame]) -> str:
    if len(tables["solvers"]):
        return f"""## Shortcuts

How often a solver that skips the reasoning is right, in percent. None may pass {LIMIT}%.

{_markdown(tables["solvers"])}
"""
    return f"""## Shortcuts

How often a solver finds a chain's object without reading its first description, in percent.

- `last_description` guesses among the objects that fit the last description.
- `extreme_match` takes the one of those that lies farthest in the last relation's direction.
- `any_end` follows the chain from every object, and guesses among the ends.
- `likeliest_end` takes the end that the most objects lead to.
- `allowed_end` guesses among the ends that keep the hard split's rules. The generator draws the object from those
  with even chances, so no such solver can expect more.

`best` is the highest of these. An add is right anywhere in a half-plane, so one placed far enough that way needs no
reference: `best_with_free_adds` counts every add as right.

Each of the paper's relations is a half-plane, so outside the hard split a high multi-hop score does not prove that a
model followed the earlier hops.

{_markdown(tables["shortcuts"])}
"""


def _markdown(table: pd.DataFrame) -> str:
    rows = table.astype(object).fillna("").astype(str).to_numpy().tolist()
    return markdown_grid([list(table.columns), *rows]).rstrip() if rows else "None."
