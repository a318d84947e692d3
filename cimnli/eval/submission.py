"""Predictions made elsewhere: a folder of images, each named by its instruction's id."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tqdm.auto import tqdm

from cimnli.datasets.images import SUFFIXES, UNREADABLE, open_image
from cimnli.datasets.split import Split
from cimnli.errors import CimnliError
from cimnli.eval.examples import Example
from cimnli.eval.identity import digest
from cimnli.eval.predictions import Failure, Predictions, conform
from cimnli.jobs.files import sha256

log = logging.getLogger(__name__)


class Submission:
    def __init__(self, folder: Path, split: Split, examples: Sequence[Example]) -> None:
        if not folder.is_dir():
            raise CimnliError(f"{folder} is not a folder. Give --predictions the folder that holds the images.")
        ids = {instruction.id for instruction in split.instructions}
        self.files: dict[str, Path] = {}
        foreign = []
        for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES):
            stem = path.stem.lower()
            if stem in self.files:
                raise CimnliError(f"{folder} has both {self.files[stem].name} and {path.name}. Keep one of them.")
            if stem in ids:
                self.files[stem] = path
            elif re.fullmatch(rf"{split.name}_\d{{6}}_\d", stem):
                foreign.append(path.name)
        if foreign:  # ids repeat from one dataset to the next, so this is the only sign of the wrong --data
            doubt = f"{len(foreign)} images in {folder}, such as {foreign[0]}, have ids that {split.folder} lacks."
            if len(foreign) > len(self.files):
                raise CimnliError(f"{doubt} Give the --data that they were made from.")
            log.warning("%s They are ignored; check --data.", doubt)
        if not any(example.id in self.files for example in examples):
            raise CimnliError(
                f"No image in {folder} is named after an instruction of {split.name}. "
                f"Expected names such as {examples[0].id}.png (or .jpg, .webp)."
            )
        for (
            path
        ) in self.files.values():  # too large an image stops the run before any work, rather than score as a miss
            with suppress(*UNREADABLE):
                open_image(path).close()
        self.identity = digest({stem: path.is_file() and sha256(path) for stem, path in self.files.items()})

    def copy_into(self, store: Predictions, examples: Sequence[Example]) -> None:
        todo = [example.id for example in examples if example.id in self.files and not store.settled(example.id)]
        for example_id in tqdm(todo, desc="reading", unit="image", delay=1):
            try:
                with open_image(self.files[example_id]) as image:
                    outcome = conform(image, store.size)
            except UNREADABLE:
                outcome = Failure(f"unreadable: {self.files[example_id].name}")
            store.store(example_id, outcome)
