"""What an example is like, apart from any model: the columns of `examples.csv` by which scores are sliced."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cimnli.datasets.executor import Facts, right_outcome
from cimnli.datasets.facts import FARTHEST
from cimnli.datasets.outcome import BETWEEN, Outcome
from cimnli.datasets.records import Instruction
from cimnli.datasets.scenes import Scene, SceneObject
from cimnli.datasets.storage.split import Split
from cimnli.eval.features import Features, cached_rows
from cimnli.generation.layout import VISIBILITY_SIZE
from cimnli.generation.raycast import cast_mask


def traits(split: Split, instructions: Sequence[Instruction]) -> pd.DataFrame:
    """`changed` and `relations` are names parted by spaces. `object_size` and `object_hidden` are percentages."""
    outcomes = [right_outcome(i, Facts.of(split.scenes[i.source]), split.domain) for i in instructions]
    known = [*split.domain.all_relations, FARTHEST, BETWEEN]

    def relations(instruction: Instruction) -> str:
        words = {word for node in instruction.program for word in (node.function, *node.value_inputs)}
        return " ".join(relation for relation in known if relation in words)

    def changed(outcome: Outcome) -> str:
        return " ".join(name for name in split.domain.attributes if any(name in v for v in outcome.changed.values()))

    def measured() -> Iterator[Features]:
        for instruction, outcome in zip(instructions, outcomes, strict=True):
            source, target = split.scenes[instruction.source], split.scenes[instruction.target]
            things = [*(source.objects[index] for index in outcome.touched), *target.added_to(source)]
            sizes, hidden = zip(*(_view_of(thing, source) for thing in things), strict=True) if things else ((), ())
            yield np.array([[min(sizes, default=np.nan), max(hidden, default=np.nan)]])

    views = cached_rows("object-views-1", split, [instruction.id for instruction in instructions], measured)
    return pd.DataFrame(
        {
            "changed": list(map(changed, outcomes)),
            "relations": list(map(relations, instructions)),
            "object_size": views[:, 0].round(2),
            "object_hidden": views[:, 1].round(1),
        }
    )


def _view_of(thing: SceneObject, scene: Scene) -> tuple[float, float]:
    """How much of the picture it would cover alone, and how much of that the others hide."""
    alone = max(1, np.count_nonzero(cast_mask([thing], scene.camera, VISIBILITY_SIZE)))
    width, height = scene.image_size
    picture = VISIBILITY_SIZE[0] ** 2 * height / width  # in pixels of that same size
    return 100 * alone / picture, 100 * max(0, 1 - thing.visible_pixels / alone)
