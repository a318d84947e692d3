"""One worker's task: a source scene with its targets. It returns bytes, so workers need no shared disk."""

from dataclasses import dataclass, replace

from PIL import Image

from cimnli.datasets.domain import Domain
from cimnli.datasets.storage.clevr import ClevrScene
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.manifest import HARD_FILES, RECORD_FILES, Settings, SplitEntry, image_file, mask_file
from cimnli.errors import CimnliError
from cimnli.generation.hard.questions import hard_training_texts
from cimnli.generation.official import import_family
from cimnli.generation.planning import GENERATOR, sample_family
from cimnli.generation.qualities import FULL_TARGETS, RENDERER
from cimnli.generation.raycast import cast_mask
from cimnli.generation.reasoning.family import sample_reasoning_family
from cimnli.generation.rendering import RenderOptions, draw
from cimnli.generation.streams import Streams


@dataclass(frozen=True)
class Task:
    domain: Domain
    streams: Streams
    settings: Settings
    options: RenderOptions
    entry: SplitEntry
    imported: ClevrScene | None
    files: frozenset[str]  # the images and masks to make


@dataclass(frozen=True)
class Product:
    lines: dict[str, bytes]  # by record file
    files: dict[str, bytes]


def run_task(task: Task) -> Product:
    if task.settings.generator != GENERATOR or task.settings.renderer not in (RENDERER, FULL_TARGETS):
        raise CimnliError("A worker has another version of cimnli. Install the same one on every machine.")
    size = task.settings.size
    entry = task.entry
    questions = task.streams.index < entry.question_scenes
    if task.imported:
        family = import_family(task.domain, task.streams, task.imported, size)
    elif entry.reasoning:
        family = sample_reasoning_family(
            task.domain, task.streams, entry.objects, size, questions=questions, choices=entry.choices
        )
    else:
        family = sample_family(
            task.domain, task.streams, entry.objects, size, questions=questions, hard=entry.hard, choices=entry.choices
        )
    if task.settings.renderer == FULL_TARGETS:
        family = replace(family, scenes=[scene.model_copy(update={"difference": None}) for scene in family.scenes])
    files = {}
    for scene in family.scenes:
        if mask_file(scene.id) in task.files:
            files[mask_file(scene.id)] = png(Image.fromarray(cast_mask(scene.objects, scene.camera, size)))
        if image_file(scene.id) in task.files:
            files[image_file(scene.id)] = png(draw(task.options, scene))
    hard_texts = (
        hard_training_texts(task.domain, family.scenes[0], task.streams, entry.choices) if questions else ([], [])
    )
    records = (
        [scene.model_dump_json(exclude_none=True) for scene in family.scenes],
        [instruction.model_dump_json() for instruction in family.instructions],
        [question.model_dump_json() for question in family.questions],
        *([record.model_dump_json() for record in part] for part in hard_texts),
    )
    lines = ["".join(f"{line}\n" for line in part).encode() for part in records]
    return Product(dict(zip((*RECORD_FILES, *HARD_FILES), lines, strict=True)), files)
