"""What a run keeps of its dataset, so that its pages show their pictures wherever the folder is copied."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cimnli.datasets.executor import Facts, Step, objects_in, right_outcome, run
from cimnli.datasets.programs import Node
from cimnli.datasets.records import Instruction
from cimnli.datasets.scenes import Box
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval.examples import Example
from cimnli.eval.runs import EXHIBITS
from cimnli.jobs.files import write

_RECORD = "exhibits.json"


class Exhibit(BaseModel):
    text: str  # as the model got it
    source: str
    target: str | None  # None if it was not rendered
    intended: list[Box]  # the objects to edit, and the places that new ones have in the target
    steps: list[tuple[str, list[int]]]  # of the dataset's program, each with the source's objects that it leaves


class Exhibits(BaseModel):
    suffix: str  # of the pictures' files
    scenes: dict[str, list[tuple[str, Box]]]  # each source's objects
    instructions: dict[str, Exhibit]


def store_exhibits(folder: Path, split: Split, examples: Sequence[Example]) -> None:
    exhibits = {e.id: _exhibit(split, e.instruction, e.text) for e in examples if not e.sample}
    scenes = {
        name: [(" ".join(thing.attributes.values()), thing.box) for thing in split.scenes[name].objects]
        for name in dict.fromkeys(exhibit.source for exhibit in exhibits.values())
    }
    for scene in {*scenes, *(exhibit.target for exhibit in exhibits.values() if exhibit.target)}:
        copy = folder / EXHIBITS / f"{scene}{split.image_suffix}"
        if not (
            copy.exists() and hashlib.sha256(copy.read_bytes()).hexdigest() == split.checksums[split.image_file(scene)]
        ):
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(split.image_bytes(scene))  # not atomic, which is slow: the next run mends half a file
    record = Exhibits(suffix=split.image_suffix, scenes=scenes, instructions=exhibits)
    write(folder / EXHIBITS / _RECORD, record.model_dump_json())


def read_exhibits(folder: Path) -> Exhibits | None:
    """None for a run that was published without its pictures, or made by the first release."""
    path = folder / EXHIBITS / _RECORD
    try:
        return Exhibits.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise CimnliError(f"{path} is damaged. Run its evaluation again.") from None


def _exhibit(split: Split, instruction: Instruction, text: str) -> Exhibit:
    source, target = split.scenes[instruction.source], split.scenes[instruction.target]
    facts = Facts.of(source)
    touched = sorted(right_outcome(instruction, facts, split.domain).touched)
    steps = zip(instruction.program, run(instruction.program, facts, split.domain), strict=True)
    return Exhibit(
        text=text,
        source=source.id,
        target=target.id if split.has_targets else None,
        intended=[thing.box for thing in (*(source.objects[index] for index in touched), *target.added_to(source))],
        steps=[_shown(node, step, len(source.objects)) for node, step in steps],
    )


def _shown(node: Node, step: Step, count: int) -> tuple[str, list[int]]:
    label = " ".join([node.function, *node.value_inputs])
    if step.of_objects:
        return label, [index for index in objects_in(step.output) if index < count]
    return f"{label}: {step.output}", []
