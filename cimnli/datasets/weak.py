"""The narrow type of example: all that a weakly supervised model may learn from."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cimnli.datasets.records import Question
from cimnli.datasets.scenes import Scene
from cimnli.datasets.split import Split


@dataclass(frozen=True)
class WeakQuestion:
    text: str
    answer: str


@dataclass(frozen=True)
class WeakExample:
    """No attribute labels, no positions in the world, no targets and no programs."""

    image: NDArray[np.uint8]  # [H, W, 3]
    mask: NDArray[np.uint8]  # [H, W]; box k is labelled k + 1
    boxes: NDArray[np.float32]  # [N, 4] in pixels
    questions: list[WeakQuestion]
    instructions: list[str]


def weak_examples(split: Split, instructions: int | None = None) -> Iterator[WeakExample]:
    """The sources of the split's first so many instructions."""
    split.require_images(targets=False)
    texts, questions = defaultdict(list), defaultdict(list)
    for instruction in split.instructions[:instructions]:
        texts[instruction.source].append(instruction.text)
    for question in split.read("questions.jsonl", Question):
        if question.scene in texts:
            questions[question.scene].append(WeakQuestion(question.text, question.answer))
    for scene in split.read("scenes.jsonl", Scene):
        if scene.id in texts:
            yield WeakExample(
                image=np.array(split.image(scene.id)),
                mask=np.array(split.mask(scene.id)),
                boxes=np.array([thing.box for thing in scene.objects], np.float32),
                questions=questions[scene.id],
                instructions=texts[scene.id],
            )
