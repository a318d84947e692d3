"""Reads one split of a dataset."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TypeVar

from PIL import Image
from pydantic import ValidationError

from cimnli.datasets.domain import load_domain
from cimnli.datasets.records import Instruction, InstructionText, Question
from cimnli.datasets.scenes import Record, Scene
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.manifest import (
    CHECKSUMS,
    HARD_FILES,
    HARD_INSTRUCTIONS,
    HARD_QUESTIONS,
    RECORD_FILES,
    fingerprint,
    image_file,
    mask_file,
    read_checksums,
    read_manifest,
)
from cimnli.errors import CimnliError, first_problem
from cimnli.jobs.files import sha256

R = TypeVar("R", bound=Record)


class Split:
    """Each file is read when first needed. Records that don't match the manifest are refused."""

    def __init__(self, root: str | Path, name: str, *, verify: bool = True) -> None:
        self.root = Path(root)
        self.name = name
        self.folder = Path(root) / name
        self.manifest = read_manifest(self.root)
        self.benchmark = self.manifest.benchmark.name if self.manifest.benchmark else None
        self.image_suffix = ".webp" if self.benchmark else ".png"
        self.domain = load_domain(self.manifest.settings.domain)
        if name not in self.manifest.splits:
            raise CimnliError(
                f"{root} has no split {name!r}, only {', '.join(self.manifest.splits)}. "
                "Choose one of those, or add it with generate-dataset --splits."
            )
        self.entry = self.manifest.splits[name]
        if self.entry.contents is None:
            raise CimnliError(f"{self.folder} is unfinished. Run its generate-dataset command again to finish it.")
        self.contents = self.entry.contents
        self.counts = self.contents.counts
        self.fingerprint = self.contents.fingerprint
        self.has_targets = self.counts.rendered_targets == self.counts.instructions
        if verify and (self.fingerprint != self.found_fingerprint() or not self.checksums_intact()):
            raise CimnliError(
                f"The records or checksums in {self.folder} differ from its manifest. "
                f"{'Install cimnli' if self.benchmark else 'Run its generate-dataset command'} again to restore them."
            )

    def checksums_intact(self) -> bool:
        return (self.folder / CHECKSUMS).is_file() and sha256(self.folder / CHECKSUMS) == self.contents.checksums

    def found_fingerprint(self) -> str | None:
        if not all((self.folder / file).is_file() for file in RECORD_FILES):
            return None
        return fingerprint(self.manifest.settings, {file: sha256(self.folder / file) for file in RECORD_FILES})

    def require_images(self, *, targets: bool) -> None:
        """`targets` are wanted at full size."""
        if targets and self.benchmark:
            raise CimnliError(f"{self.benchmark} has only small targets, to look at. Report success on it.")
        if self.counts.rendered_sources < self.counts.sources:
            raise CimnliError(f"{self.folder} lacks source images. Run generate-dataset again without --no-images.")
        if targets and self.manifest.settings.official_images:
            raise CimnliError(
                f"{self.folder} holds official images, whose targets can't be rendered. Use one without --images."
            )
        if targets and not self.has_targets:
            raise CimnliError(f"{self.folder} lacks target images. Run generate-dataset again without --no-targets.")

    def require_targets_to_look_at(self) -> None:
        self.require_images(targets=not self.benchmark)

    def require_targets(self, instructions: int) -> None:
        """Of the first so many, to train on."""
        self.require_images(targets=self.manifest.settings.official_images)
        if self.counts.rendered_targets < instructions:
            raise CimnliError(
                f"{self.folder} has {self.counts.rendered_targets} target images, not {instructions}. "
                "Run generate-dataset again without --no-targets, or lower --train-size."
            )

    @cached_property
    def instructions(self) -> list[Instruction]:
        return list(self.read("instructions.jsonl", Instruction))

    @cached_property
    def scenes(self) -> dict[str, Scene]:
        return {scene.id: scene for scene in self.read("scenes.jsonl", Scene)}

    @cached_property
    def questions(self) -> list[Question]:
        return list(self.read("questions.jsonl", Question))

    @property
    def teaches_hard(self) -> bool:
        """Whether it has questions and instruction texts with the hard relations."""
        return all(file in self.checksums for file in HARD_FILES)

    def hard_questions(self) -> Iterator[Question]:
        return self._read_hard(HARD_QUESTIONS, Question)

    def hard_instructions(self) -> Iterator[InstructionText]:
        return self._read_hard(HARD_INSTRUCTIONS, InstructionText)

    @cached_property
    def scene_ids(self) -> list[str]:
        """Each source, followed by its targets."""
        return list(dict.fromkeys(scene for i in self.instructions for scene in (i.source, i.target)))

    def read(self, file: str, kind: type[R]) -> Iterator[R]:
        """One record at a time, for passes that need not hold the split in memory."""
        with (self.folder / file).open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    yield kind.model_validate_json(line, context=self.domain)
                except ValidationError as error:
                    raise CimnliError(f"{self.folder / file}, line {number}: {first_problem(error)}.") from None

    def image_file(self, scene_id: str) -> str:
        return image_file(scene_id, self.image_suffix)

    def image_path(self, scene_id: str) -> Path:
        return self.folder / self.image_file(scene_id)

    def image_bytes(self, scene_id: str) -> bytes:
        return self.content(self.image_file(scene_id))

    def png(self, scene_id: str) -> bytes:
        return png(self.image(scene_id)) if self.benchmark else self.image_bytes(scene_id)

    def image(self, scene_id: str) -> Image.Image:
        return self._open(self.image_file(scene_id))

    def mask(self, scene_id: str) -> Image.Image:
        return self._open(mask_file(scene_id))

    def content(self, file: str) -> bytes:
        """A file as it was generated: a changed one would change scores unseen."""
        path = self.folder / file
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.checksums.get(file):
            mend = "Install cimnli again" if self.benchmark else "Delete it, and run generate-dataset again"
            raise CimnliError(f"{path} is missing or was changed. {mend}.")
        return content

    @cached_property
    def checksums(self) -> dict[str, str]:
        return read_checksums(self.folder)

    def _read_hard(self, file: str, kind: type[R]) -> Iterator[R]:
        if self.teaches_hard:
            self.content(file)  # verifies it
            yield from self.read(file, kind)

    def _open(self, file: str) -> Image.Image:
        return Image.open(BytesIO(self.content(file))).copy()
