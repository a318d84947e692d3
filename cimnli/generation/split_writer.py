"""Brings one split's folder up to a request, making only what is missing.

Images are written as they arrive. Records are cheap, so each run plans them afresh and replaces their
files at the end: until then the split that was there stays whole, and a kill loses only the tasks under way.
"""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from tqdm.auto import tqdm

from cimnli.datasets.domain import load_domain
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.manifest import (
    CHECKSUMS,
    HARD_FILES,
    RECORD_FILES,
    Contents,
    Counts,
    Manifest,
    fingerprint,
    format_checksums,
    image_file,
    mask_file,
    read_checksums,
)
from cimnli.generation.importing import Imported
from cimnli.generation.planning import family_ids
from cimnli.generation.questions import QUESTIONS_PER_SCENE
from cimnli.generation.rendering import RenderOptions
from cimnli.generation.streams import Streams
from cimnli.generation.tasks import Task, run_task
from cimnli.jobs.files import atomic, sha256, write
from cimnli.jobs.pools import Pool


class SplitWriter:
    def __init__(self, root: Path, name: str, manifest: Manifest, scenes: int, images: bool, targets: bool) -> None:
        self.folder = root / name
        self.name = name
        self.manifest = manifest
        self.domain = load_domain(manifest.settings.domain)
        self.entry = manifest.splits[name]
        had = self.entry.contents.counts if self.entry.contents else None
        sources = max(scenes, had.sources if had else 0)  # a split never shrinks
        self.counts = Counts(
            sources=sources,
            instructions=self.entry.instructions_in(sources),
            questions=min(sources, self.entry.question_scenes) * QUESTIONS_PER_SCENE,
            rendered_sources=max(scenes * images, had.rendered_sources if had else 0),
            rendered_targets=max(
                self.entry.instructions_in(scenes * (images and targets)), had.rendered_targets if had else 0
            ),
        )
        self.record_files = (*RECORD_FILES, *(HARD_FILES if self.counts.questions else ()))
        self.missing = {file for file in self._all_files() if not (self.folder / file).exists()}

    @property
    def renders(self) -> bool:
        return not self.manifest.settings.official_images and any(file.startswith("images/") for file in self.missing)

    @property
    def finished(self) -> bool:
        contents = self.entry.contents
        if self.missing or not contents or contents.counts != self.counts:
            return False
        if not all((self.folder / file).exists() for file in (*self.record_files, CHECKSUMS)):
            return False
        hashes = {file: sha256(self.folder / file) for file in self.record_files}
        return contents == self._contents(hashes) and hashes.items() <= read_checksums(self.folder).items()

    def write(self, pool: Pool, options: RenderOptions, imported: Imported | None) -> Contents:
        # A file keeps the hash that it was born with, so that later damage still shows in `cimnli check`.
        known = read_checksums(self.folder)
        copied = self._copy_official(imported, known) if imported and imported.images else set()
        unit, total = (
            ("image", sum(file.startswith("images/") for file in self.missing)) if self.renders else ("scene", 0)
        )
        with ExitStack() as stack:
            records = {file: stack.enter_context(atomic(self.folder / file)) for file in self.record_files}
            progress = stack.enter_context(tqdm(desc=self.name, total=total or self.counts.sources, unit=unit))
            for product in pool.map(run_task, self._tasks(options, imported, self.missing - copied)):
                for file, content in product.files.items():
                    self._store(file, content, known)
                for file, written in records.items():
                    written.write(product.lines[file])
                progress.update(sum(file.startswith("images/") for file in product.files) if total else 1)
        hashes = {file: known.get(file) or sha256(self.folder / file) for file in self._all_files()}
        hashes |= {file: sha256(self.folder / file) for file in self.record_files}
        write(self.folder / CHECKSUMS, format_checksums(hashes))
        return self._contents(hashes)

    def _contents(self, hashes: dict[str, str]) -> Contents:
        checksums = sha256(self.folder / CHECKSUMS)
        return Contents(
            counts=self.counts, fingerprint=fingerprint(self.manifest.settings, hashes), checksums=checksums
        )

    def _store(self, file: str, content: bytes, hashes: dict[str, str]) -> None:
        write(self.folder / file, content)
        hashes[file] = hashlib.sha256(content).hexdigest()

    def _copy_official(self, imported: Imported, hashes: dict[str, str]) -> set[str]:
        files = {image_file(family_ids(self.name, index)[0]): index for index in range(self.counts.sources)}
        for file in tqdm(sorted(files.keys() & self.missing), desc="official images", unit="image"):
            self._store(file, png(imported.image(imported.scenes[files[file]], self.manifest.settings.size)), hashes)
        return set(files)

    def _tasks(self, options: RenderOptions, imported: Imported | None, missing: set[str]) -> Iterator[Task]:
        for index in range(self.counts.sources):
            yield Task(
                domain=self.domain,
                streams=Streams(self.manifest.seed, self.name, index),
                settings=self.manifest.settings,
                options=options,
                entry=self.entry,
                imported=imported.scenes[index] if imported else None,
                files=frozenset(missing.intersection(self._files(index))),
            )

    def _files(self, index: int) -> list[str]:
        earlier = self.entry.instructions_in(index)
        source, *targets = family_ids(self.name, index, self.entry.instructions_in(index + 1) - earlier)
        drawn = [source] if index < self.counts.rendered_sources else []
        drawn += targets if earlier < self.counts.rendered_targets else []
        return [file(scene_id) for scene_id in drawn for file in (image_file, mask_file)]

    def _all_files(self) -> Iterator[str]:
        for index in range(self.counts.rendered_sources):
            yield from self._files(index)
