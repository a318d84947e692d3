"""Lays out one of cim-bench-1's instructions of each kind, with its source and its target.

python benchmarks/kinds.py OUT.png
"""

import sys
import textwrap

from PIL import Image, ImageDraw, ImageFont

from cimnli.datasets.kinds import IMPOSSIBLE, KINDS
from cimnli.datasets.storage.benchmarks import open_benchmark

SIDE, CAPTION, GAP, COLUMNS = 210, 84, 16, 3
LENGTHS = range(60, 135)  # of a text that is typical, and fits


def main():
    split = open_benchmark("cim-bench-1")
    width, height = 2 * SIDE + GAP, SIDE + CAPTION + GAP
    sheet = Image.new("RGB", (COLUMNS * width - GAP, 3 * height - GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    shown = set()
    for place, kind in enumerate((*KINDS, IMPOSSIBLE)):
        fitting = (each for each in split.instructions if each.kind == kind and len(each.text) in LENGTHS)
        instruction = next(each for each in fitting if each.source not in shown)
        shown.add(instruction.source)
        left, top = place % COLUMNS * width, place // COLUMNS * height
        for column, scene in enumerate((instruction.source, instruction.target)):
            sheet.paste(split.image(scene).resize((SIDE - 2, SIDE - 2)), (left + column * SIDE, top))
        pen.text((left, top + SIDE + 2), kind, "#0072b2", font, stroke_width=0.3)
        pen.multiline_text((left, top + SIDE + 22), textwrap.fill(instruction.text, 55), "black", font)
    sheet.save(sys.argv[1], optimize=True)


if __name__ == "__main__":
    main()
