"""One source scene with all that belongs to it, as records. Nothing here renders."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cimnli.datasets.camera import Camera
from cimnli.datasets.executor import answer
from cimnli.datasets.records import Instruction, Question
from cimnli.datasets.scenes import Scene, SceneObject, Size, Solid, Stage, relationships_of
from cimnli.datasets.vocabulary import RELATIONS
from cimnli.datasets.wording import word_edit, word_question
from cimnli.errors import CimnliError
from cimnli.generation.edits import EditPlanner
from cimnli.generation.hard.edits import HardEditPlanner
from cimnli.generation.layout import VISIBILITY_SIZE, sample_layout
from cimnli.generation.questions import sample_questions
from cimnli.generation.raycast import cast_mask
from cimnli.generation.rig import sample_stage
from cimnli.generation.streams import Streams

GENERATOR = 1  # raise it whenever a seed would give other records
TARGETS_PER_SCENE = 3
_LAYOUTS = 1000
_DIRECTIONS = {name: relation.direction for name, relation in RELATIONS.items()}
_DIRECTIONS |= {"above": (0.0, 0.0, 1.0), "below": (0.0, 0.0, -1.0)}


@dataclass(frozen=True)
class Family:
    scenes: list[Scene]  # the source, then its targets
    instructions: list[Instruction]
    questions: list[Question]


def family_ids(split: str, index: int) -> list[str]:
    """The ids of a source and of its targets. An instruction has its target's id."""
    source = f"{split}_{index:06d}"
    return [source, *(f"{source}_{k}" for k in range(TARGETS_PER_SCENE))]


def sample_family(
    streams: Streams, objects: tuple[int, int], size: Size, *, questions: bool = False, hard: bool = False
) -> Family:
    rng = streams.random("layout")
    count = streams.balanced("objects", range(objects[0], objects[1] + 1))[0]
    for _ in range(_LAYOUTS):  # a layout of identical objects, say, allows no instruction
        stage = sample_stage(rng)
        solids = sample_layout(count, stage.camera, rng)
        if family := plan_family(streams, stage, solids, size, questions=questions, hard=hard):
            return family
    raise CimnliError(f"Found no scene of {count} objects that allows three edits; ask for other --objects.")


def plan_family(
    streams: Streams, stage: Stage, solids: Sequence[Solid], size: Size, *, questions: bool = False, hard: bool = False
) -> Family | None:
    """None if the objects don't allow three edits."""
    planner = (HardEditPlanner if hard else EditPlanner)(solids, stage.camera, streams)
    edits = planner.plan()
    if edits is None:
        return None
    source, *targets = family_ids(streams.split, streams.index)
    family = Family([photograph(source, stage, solids, size)], [], [])
    rng = streams.random("wording")
    for target, planned in zip(targets, edits, strict=True):
        edit, direct = planned.edit, planned.direct
        text = word_edit(edit, rng)
        family.scenes.append(photograph(target, stage, planned.result, size, source))
        family.instructions.append(
            Instruction(
                id=target,
                text=text,
                operation=edit.operation,
                hops=edit.hops,
                source=source,
                target=target,
                program=edit.program(),
                direct_text=None if direct is None else text if direct == edit else word_edit(direct, rng),
            )
        )
    rng = streams.random("question wording")
    for k, program in enumerate(sample_questions(planner.finder, streams) if questions else []):
        text, truth = word_question(program, rng), answer(program, planner.finder.facts)
        family.questions.append(
            Question(id=f"{source}_q{k:02d}", scene=source, text=text, answer=truth, program=program)
        )
    return family


def photograph(scene_id: str, stage: Stage, solids: Sequence[Solid], size: Size, source: str | None = None) -> Scene:
    """The record of these objects on this stage, with what the camera sees of each."""
    camera = Camera(stage.camera, size)
    fixed = cast_mask(solids, stage.camera, VISIBILITY_SIZE)
    mask = fixed if size == VISIBILITY_SIZE else cast_mask(solids, stage.camera, size)
    objects = []
    for label, solid in enumerate(solids, 1):
        x, y, depth = camera.project(solid.position)
        seen = mask == label
        columns, rows = np.flatnonzero(seen.any(0)), np.flatnonzero(seen.any(1))
        box = (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if len(rows) else (0, 0, 0, 0)
        seen_as = {"pixel_coords": (round(x), round(y), round(depth, 4)), "box": tuple(map(int, box))}
        objects.append(SceneObject(**dict(solid), **seen_as, visible_pixels=np.count_nonzero(fixed == label)))
    return Scene(
        id=scene_id,
        image_filename=f"{scene_id}.png",
        image_size=size,
        objects=tuple(objects),
        directions=_DIRECTIONS,
        relationships=relationships_of(solids),
        source=source,
        **{name: getattr(stage, name) for name in Stage.model_fields},
    )
