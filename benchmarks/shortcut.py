"""Draws where one hop leads from every object, under a relation of the paper's and under `nearest`.

python benchmarks/shortcut.py DATA SCENE_ID DESCRIPTION OUT.png    # it made docs/images/shortcut.png
"""

import sys

from matplotlib.figure import Figure

import cimnli
from cimnli.datasets.executor import Facts
from cimnli.datasets.programs import Chain
from cimnli.generation.hard.chains import HardChainFinder

COLOURS = ("#ffd60a", "#4cc9f0", "#ff70a6", "#ffffff")

if __name__ == "__main__":
    data, name, noun, out = sys.argv[1:]
    split = cimnli.Split(data, name.partition("_")[0])
    scene, figure = split.scenes[name], Figure((10, 4.2), layout="constrained")
    facts, points = Facts.of(scene), [thing.pixel_coords[:2] for thing in scene.objects]
    matches = facts.matching((noun,))
    for panel, relation in zip(figure.subplots(1, 2), ("left", "nearest"), strict=True):
        ends = {start: facts.end_from(start, Chain(((), (noun,)), (relation,))) for start in range(len(points))}
        ends = {start: end for start, end in ends.items() if end is not None}
        if relation == "nearest":  # only the hops that the split would allow
            finder = HardChainFinder(split.domain, scene.objects, scene)
            ends = {start: end for start, end in ends.items() if finder.clearly_nearest(start, end, matches)}
        panel.imshow(split.image(name), interpolation="bicubic")
        for start, end in ends.items():
            arrow = {"arrowstyle": "-|>", "color": COLOURS[matches.index(end)], "linewidth": 2, "shrinkB": 9}
            panel.annotate("", points[end], points[start], arrowprops=arrow | {"connectionstyle": "arc3,rad=0.15"})
        count = len(set(ends.values()))
        answers = f"{count} answers" if count > 1 else "one answer, whatever X is"
        panel.set_title(f'"the {noun} {split.domain.all_relations[relation].words[0]} X": {answers}')
        panel.axis("off")
    figure.savefig(out, dpi=96)
