"""The narrow type of example: all that a weakly supervised model may learn from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cimnli.datasets.records import Question
from cimnli.datasets.scenes import Scene
from cimnli.datasets.storage.split import Split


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
    hard_questions: list[WeakQuestion] = field(default_factory=list)
    hard_instructions: list[str] = field(default_factory=list)


def weak_examples(split: Split, instructions: int | None = None) -> Iterator[WeakExample]:
    """The sources of the split's first so many instructions."""
    split.require_images(targets=False)
    texts, hard_texts = defaultdict(list), defaultdict(list)
    for instruction in split.instructions[:instructions]:
        texts[instruction.source].append(instruction.text)
    for hard in split.hard_instructions():
        hard_texts[hard.source].append(hard.text)
    questions = _by_scene(q for q in split.read("questions.jsonl", Question) if q.scene in texts)
    hard_questions = _by_scene(q for q in split.hard_questions() if q.scene in texts)
    for scene in split.read("scenes.jsonl", Scene):
        if scene.id in texts:
            yield WeakExample(
                image=np.array(split.image(scene.id)),
                mask=np.array(split.mask(scene.id)),
                boxes=np.array([thing.box for thing in scene.objects], np.float32),
                questions=questions[scene.id],
                instructions=texts[scene.id],
                hard_questions=hard_questions[scene.id],
                hard_instructions=hard_texts[scene.id],
            )


def _by_scene(questions: Iterable[Question]) -> dict[str, list[WeakQuestion]]:
    asked = defaultdict(list)
    for question in questions:
        asked[question.scene].append(WeakQuestion(question.text, question.answer))
    return asked
