"""Lays out examples as source, instruction, target and each run's output. It made docs/examples.png.

python benchmarks/pictures.py DATA OUT.png --runs RUN... --ids ID...
"""

import argparse
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import cimnli

WIDTH, HEIGHT, HEADER = 320, 240, 28


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--runs", nargs="+", required=True)
    parser.add_argument("--ids", nargs="+", required=True)
    arguments = parser.parse_args()
    runs = list(map(cimnli.open_run, arguments.runs))
    split = cimnli.Split(arguments.data, runs[0].record.dataset.split)
    instructions = {instruction.id: instruction for instruction in split.instructions}
    sheet = Image.new("RGB", ((3 + len(runs)) * WIDTH, HEADER + len(arguments.ids) * (HEIGHT + 4)), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(19)
    for column, title in enumerate(("source", "instruction", "target", *(run.record.model.name for run in runs))):
        pen.text(((column + 0.5) * WIDTH, HEADER / 2), title, "#555555", font, anchor="mm")
    for row, instruction in enumerate(instructions[name] for name in arguments.ids):
        top = HEADER + row * (HEIGHT + 4)
        outputs = (Image.open(run.folder / "aligned" / f"{instruction.id}.png") for run in runs)
        images = {0: split.image(instruction.source), 2: split.image(instruction.target)} | dict(enumerate(outputs, 3))
        for column, image in images.items():
            sheet.paste(image.resize((WIDTH, HEIGHT)), (column * WIDTH, top))
        pen.multiline_text((WIDTH + 16, top + HEIGHT / 2), textwrap.fill(instruction.text, 31), "black", font, "lm")
    sheet.save(arguments.out, optimize=True)


if __name__ == "__main__":
    main()
