"""One source scene with all that belongs to it, as records. Nothing here renders."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from cimnli.datasets.camera import Camera
from cimnli.datasets.choices import ANYTHING, Choices
from cimnli.datasets.domain import Domain
from cimnli.datasets.records import Instruction, Question
from cimnli.datasets.scenes import Difference, Scene, SceneObject, Setup, Size, Solid, relationships_of
from cimnli.datasets.storage.manifest import TARGETS_PER_SCENE
from cimnli.datasets.wording import word_edit
from cimnli.errors import CimnliError
from cimnli.generation import rig
from cimnli.generation.edits import EditPlanner, PlannedEdit
from cimnli.generation.hard.edits import HardEditPlanner
from cimnli.generation.layout import VISIBILITY_SIZE, Floor
from cimnli.generation.questions import sample_questions, worded_questions
from cimnli.generation.raycast import cast_mask
from cimnli.generation.streams import Streams
from cimnli.generation.studios import STUDIOS

GENERATOR = 1  # raise it whenever a seed would give other records
_LAYOUTS = 10_000


@dataclass(frozen=True)
class Family:
    scenes: list[Scene]  # the source, then its targets
    instructions: list[Instruction]
    questions: list[Question]


def family_ids(split: str, index: int, targets: int = TARGETS_PER_SCENE) -> list[str]:
    """The ids of a source and of its targets. An instruction has its target's id."""
    source = f"{split}_{index:06d}"
    return [source, *(f"{source}_{k}" for k in range(targets))]


def sample_family(
    domain: Domain,
    streams: Streams,
    objects: tuple[int, int],
    size: Size,
    *,
    questions: bool = False,
    hard: bool = False,
    choices: Choices = ANYTHING,
    layouts: int = _LAYOUTS,
) -> Family:
    rng = streams.random("layout")
    count = streams.balanced("objects", range(objects[0], objects[1] + 1))[0]
    for _ in range(layouts):  # a layout of identical objects, say, allows no instruction
        floor = Floor(domain, rig.sample_setup(STUDIOS[domain.studio].lights, rng), choices)
        planner = (HardEditPlanner if hard else EditPlanner)(floor, floor.sample_layout(count, rng), streams)
        if family := plan_family(planner, size, questions=questions):
            return family
    raise CimnliError(
        f"Found no scene of {count} objects that allows three such edits. Ask for other objects, or allow more."
    )


def plan_family(planner: EditPlanner, size: Size, *, questions: bool = False) -> Family | None:
    """None if the objects don't allow three edits."""
    domain = planner.domain
    streams = planner.streams
    setup = planner.floor.setup
    edits = planner.plan()
    if edits is None:
        return None
    source, *targets = family_ids(streams.split, streams.index)
    scenes = [annotated_scene(domain, source, setup, planner.solids, size)]
    instructions = []
    rng = streams.random("wording")
    for target, planned in zip(targets, edits, strict=True):
        scenes.append(target_scene(domain, target, scenes[0], planned.result))
        instructions.append(_instruction(domain, planned, source, target, rng))
    programs = sample_questions(domain, planner.finder, planner.choices, streams) if questions else []
    asked = worded_questions(programs, planner.facts, source, "{}_q{:02d}", domain, streams.random("question wording"))
    return Family(scenes, instructions, asked)


def _instruction(domain: Domain, planned: PlannedEdit, source: str, target: str, rng: Random) -> Instruction:
    edit, direct = planned.edit, planned.direct
    text = word_edit(edit, domain, rng)
    return Instruction(
        id=target,
        text=text,
        operation=edit.name,
        hops=edit.hops,
        source=source,
        target=target,
        program=edit.program(domain),
        direct_text=None if direct is None else text if direct == edit else word_edit(direct, domain, rng),
    )


def target_scene(domain: Domain, scene_id: str, source: Scene, solids: Sequence[Solid]) -> Scene:
    """The record of what an edit leaves of the source."""
    difference = Difference.between([thing.solid for thing in source.objects], solids)
    scene = annotated_scene(domain, scene_id, source.setup, solids, source.image_size, source.id)
    return scene.model_copy(update={"difference": difference})


def annotated_scene(
    domain: Domain, scene_id: str, setup: Setup, solids: Sequence[Solid], size: Size, source: str | None = None
) -> Scene:
    """The record of these objects under this camera and these lamps, with what the camera sees of each."""
    camera = Camera(setup.camera, size)
    fixed = cast_mask(solids, setup.camera, VISIBILITY_SIZE)
    mask = fixed if size == VISIBILITY_SIZE else cast_mask(solids, setup.camera, size)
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
        directions=rig.directions(setup),
        relationships=relationships_of(solids, rig.directions_of(setup, domain.relations)),
        source=source,
        **{name: getattr(setup, name) for name in Setup.model_fields},
    )
