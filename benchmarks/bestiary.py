"""A contact sheet of every kind of object in a domain, as large as they are in a dataset's pictures.

python benchmarks/bestiary.py --domain minecraft --out docs/images/minecraft-classes.png
"""

import argparse
from itertools import product
from random import Random

from PIL import Image, ImageDraw

from cimnli.datasets.domain import load_domain
from cimnli.generation import layout, rig
from cimnli.generation.planning import annotated_scene
from cimnli.generation.rendering import RenderOptions, draw
from cimnli.generation.studios import STUDIOS

CELL, CAPTION, COLUMNS = (124, 84), 16, 8


def sheet(domain):
    every = product(*(attribute.values for attribute in reversed(domain.attributes.values())))
    kinds = dict.fromkeys(tuple(domain.proper({domain.attribute_of[v]: v for v in kind}).items()) for kind in every)
    rng = Random(0)
    rows = -(-len(kinds) // COLUMNS)
    image = Image.new("RGB", (COLUMNS * CELL[0], rows * (CELL[1] + CAPTION)), "white")
    for number, kind in enumerate(kinds):
        setup = rig.sample_setup(STUDIOS[domain.studio].lights, rng)
        solid = layout.standing(domain, 0, dict(kind), 0, 0, rng.uniform(0, 360))
        picture = draw(
            RenderOptions("default", "cpu", 2, domain.studio), annotated_scene(domain, "", setup, [solid], (320, 240))
        )
        left, top = number % COLUMNS * CELL[0], number // COLUMNS * (CELL[1] + CAPTION)
        image.paste(picture.crop((100, 54, 96 + CELL[0], 54 + CELL[1])), (left, top))
        ImageDraw.Draw(image).text(
            (left + 2, top + CELL[1]), " ".join(solid.attributes.values()), "black", font_size=10
        )
    return image


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--domain", required=True)
    parser.add_argument("--out", required=True)
    arguments = parser.parse_args()
    sheet(load_domain(arguments.domain)).save(arguments.out)
