"""The exports for an editor or a trainer: what it needs to make the edits, and nothing that gives one away."""

import json
from itertools import groupby
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from cimnli.datasets.records import Instruction, first_instructions
from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.manifest import image_file
from cimnli.datasets.storage.padding import padded
from cimnli.datasets.storage.split import Split
from cimnli.jobs.outputs import OutputFolder, write_new
from cimnli.jobs.pools import map_in_threads
from cimnli.jobs.spreadsheets import to_csv


def write_inputs(splits: list[Split], folder: Path, size: Size | None, wording: str, limit: int | None) -> None:
    """`<id>.png`, which is the source, `<id>.txt`, and `instructions.csv`."""

    def write_scene(task: tuple[Split, str, list[tuple[Instruction, str]]]) -> None:
        split, source, instructions = task
        content = _source(split, source, size)
        for instruction, text in instructions:
            write_new(folder / f"{instruction.id}.png", content)
            write_new(folder / f"{instruction.id}.txt", text.encode())

    tasks = [
        (split, source, list(instructions))
        for split in splits
        for source, instructions in groupby(_worded(split, wording, limit), lambda pair: pair[0].source)
    ]
    list(tqdm(map_in_threads(write_scene, tasks), "writing", len(tasks), unit="scene", delay=1))
    rows = [
        {"id": instruction.id, "image": f"{instruction.id}.png", "text": text} | _canary(instruction)
        for split in splits
        for instruction, text in _worded(split, wording, limit)
    ]
    OutputFolder(folder, "export").replace({"instructions.csv": to_csv(pd.DataFrame(rows))})  # it grows with the data


def write_prompts(splits: list[Split], folder: Path, size: Size | None, wording: str, limit: int | None) -> None:
    """`images/` and `<split>_metadata.jsonl`, as Flow-GRPO and Edit-R1 read them. `id` is for the judge's reward."""

    def write_image(task: tuple[Split, str]) -> None:
        write_new(folder / image_file(task[1]), _source(*task, size))

    tasks = list(dict.fromkeys((split, i.source) for split in splits for i, _ in _worded(split, wording, limit)))
    list(tqdm(map_in_threads(write_image, tasks), "writing", len(tasks), unit="scene", delay=1))
    files = {}
    for split in splits:
        records = (
            {"prompt": text, "image": image_file(instruction.source), "id": instruction.id}
            | ({"kind": instruction.kind} if instruction.kind and not split.benchmark else {})  # for a trainer to weigh
            | _canary(instruction)
            for instruction, text in _worded(split, wording, limit)
        )
        files[f"{'test' if split.benchmark else split.name}_metadata.jsonl"] = "".join(
            f"{json.dumps(r)}\n" for r in records
        )
    OutputFolder(folder, "export").replace(files)


def _worded(split: Split, wording: str, limit: int | None) -> list[tuple[Instruction, str]]:
    chosen = first_instructions(limit, split.instructions)
    return [(instruction, text) for instruction in chosen if (text := instruction.text_in(wording))]


def _source(split: Split, scene_id: str, size: Size | None) -> bytes:
    return png(padded(split.image(scene_id), size)) if size else split.png(scene_id)


def _canary(instruction: Instruction) -> dict[str, str]:
    return {"canary": instruction.canary} if instruction.canary else {}
