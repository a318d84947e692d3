"""`cimnli export --format inputs`: what another tool needs to make the edits, and nothing that gives one away."""

from itertools import groupby
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from cimnli.datasets.records import Instruction
from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.manifest import image_file
from cimnli.datasets.storage.padding import padded
from cimnli.datasets.storage.split import Split
from cimnli.jobs.outputs import OutputFolder, write_new
from cimnli.jobs.pools import map_in_threads
from cimnli.jobs.spreadsheets import to_csv


def write_inputs(splits: list[Split], folder: Path, size: Size | None) -> None:
    """`<id>.png`, which is the source, `<id>.txt`, and `instructions.csv`."""

    def write_scene(task: tuple[Split, str, list[Instruction]]) -> None:
        split, source, instructions = task
        content = png(padded(split.image(source), size)) if size else split.content(image_file(source))
        for instruction in instructions:
            write_new(folder / f"{instruction.id}.png", content)
            write_new(folder / f"{instruction.id}.txt", instruction.text.encode())

    tasks = [
        (split, source, list(instructions))
        for split in splits
        for source, instructions in groupby(split.instructions, lambda instruction: instruction.source)
    ]
    list(tqdm(map_in_threads(write_scene, tasks), "writing", len(tasks), unit="scene", delay=1))
    rows = [(i.id, f"{i.id}.png", i.text) for split in splits for i in split.instructions]
    table = to_csv(pd.DataFrame(rows, columns=["id", "image", "text"]))
    OutputFolder(folder, "export").replace({"instructions.csv": table})  # it grows with the dataset
