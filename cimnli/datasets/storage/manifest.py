"""`manifest.json`: what a dataset was made with, and what it holds."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from cimnli.datasets.choices import ANYTHING, Choices
from cimnli.datasets.kinds import kinds_in_scenes
from cimnli.datasets.scenes import Size
from cimnli.errors import CimnliError
from cimnli.formats.migrations import migrate_manifest
from cimnli.formats.versioned import read_versioned

FORMAT_VERSION = 2
TARGETS_PER_SCENE = 3  # outside a reasoning split
MANIFEST = "manifest.json"
CHECKSUMS = "checksums.sha256"
RECORD_FILES = ("scenes.jsonl", "instructions.jsonl", "questions.jsonl")
# Of a split with questions. The checksums cover them but the fingerprint doesn't, since the paper's data has none.
HARD_QUESTIONS, HARD_INSTRUCTIONS = HARD_FILES = ("hard_questions.jsonl", "hard_instructions.jsonl")


class Settings(BaseModel):
    """What all the splits of one folder share."""

    domain: str
    size: Size
    quality: str
    generator: int  # rises whenever a seed would give other records
    renderer: str
    clevr_scenes: str | None = None  # SHA-256 of the scenes that were imported
    official_images: bool = False


class Counts(BaseModel):
    sources: int
    instructions: int
    questions: int
    rendered_sources: int  # the first so many sources have images and masks,
    rendered_targets: int  # and so have the targets of the first so many instructions


class Contents(BaseModel):
    counts: Counts
    fingerprint: str
    checksums: str  # SHA-256 of the split's checksum file


class SplitEntry(BaseModel):
    objects: tuple[int, int]
    question_scenes: int  # the first so many sources have questions
    hard: bool  # whether its instructions have the hard relations in place of the paper's
    choices: Choices = ANYTHING
    reasoning: bool = False  # whether it has the benchmark's kinds, and its close view
    contents: Contents | None = None  # None until the split's first run has finished

    def instructions_in(self, sources: int) -> int:
        """In the first so many."""
        return kinds_in_scenes(sources) if self.reasoning else sources * TARGETS_PER_SCENE


class Frozen(BaseModel):
    """Of a benchmark. Its images are WebP, its targets are small, and only its sources have masks."""

    name: str
    canary: str  # by which its text can be found in a training corpus, and kept out


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str  # given when the folder is begun, and kept as it grows
    seed: int
    settings: Settings
    versions: dict[str, str] = {}
    splits: dict[str, SplitEntry] = {}
    benchmark: Frozen | None = Field(None, exclude_if=lambda frozen: frozen is None)

    def fingerprints(self) -> dict[str, str]:
        """Of the finished splits."""
        return {name: entry.contents.fingerprint for name, entry in self.splits.items() if entry.contents}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise CimnliError(f"{folder} is not a dataset: it has no {MANIFEST}. Make one with generate-dataset.")
    return read_versioned(path, Manifest, FORMAT_VERSION, migrate_manifest)


def fingerprint(settings: Settings, hashes: Mapping[str, str]) -> str:
    """Covers the records and how they are drawn, but no pixels, which may differ between machines."""
    drawn = [*settings.size, settings.quality, settings.renderer, settings.official_images]
    return hashlib.sha256(json.dumps([*drawn, *(hashes[name] for name in RECORD_FILES)]).encode()).hexdigest()


def image_file(scene_id: str, suffix: str = ".png") -> str:
    return f"images/{scene_id}{suffix}"


def mask_file(scene_id: str) -> str:
    return f"masks/{scene_id}.png"


def format_checksums(hashes: Mapping[str, str]) -> str:
    """As `sha256sum` writes them."""
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes))


def read_checksums(split_folder: Path) -> dict[str, str]:
    path = split_folder / CHECKSUMS
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
