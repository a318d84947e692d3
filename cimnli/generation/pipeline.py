"""`generate_dataset`: from a request to a folder."""

import logging
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cimnli.datasets.domain import CLEVR, load_domain
from cimnli.datasets.scenes import Size
from cimnli.datasets.storage import DEFAULT_FOLDER
from cimnli.datasets.storage.manifest import MANIFEST, Manifest, Settings, SplitEntry, read_manifest
from cimnli.errors import CimnliError
from cimnli.generation.choosing import entry_for
from cimnli.generation.importing import SPLIT, Imported
from cimnli.generation.official import OFFICIAL_SIZE
from cimnli.generation.planning import GENERATOR
from cimnli.generation.qualities import FULL_TARGETS, RENDERER
from cimnli.generation.rendering import RenderOptions, prepare, worker_threads
from cimnli.generation.request import Request, build_request, scenes_by_split
from cimnli.generation.split_writer import SplitWriter
from cimnli.jobs.files import claim, digest, write
from cimnli.jobs.pools import cores, open_pool

log = logging.getLogger(__name__)

MAX_WORKERS = 256
_DEFAULT_WORKERS = 8  # at most: each holds a Blender. Further cores become threads.


def generate_dataset(
    preset: str | Path = "demo",
    out: str | Path = DEFAULT_FOLDER,
    *,
    domain: str | None = None,
    seed: int | None = None,
    splits: str | Sequence[str] | None = None,
    scenes: int | None = None,
    objects: str | int | tuple[int, int] | None = None,
    size: str | Size | None = None,
    quality: str | None = None,
    workers: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    targets: bool = True,
    images: bool = True,
    from_clevr: str | Path | None = None,
    clevr_images: str | Path | None = None,
) -> Path:
    """Generates the dataset in `out`, or what is still missing of it, and returns that folder.

    An option that is None has the preset's value. `targets=False` renders only the sources, and
    `images=False` writes only the records. See docs/generating.md.
    """
    out = Path(out)
    imported = None
    if from_clevr is not None:
        if splits not in (None, "test", ["test"]) or objects is not None:
            raise CimnliError(
                "--from-clevr makes the test split from the file's own objects. Drop --splits and --objects."
            )
        imported = Imported(Path(from_clevr), None if clevr_images is None else Path(clevr_images))
        splits = SPLIT
        size = size or OFFICIAL_SIZE
        targets = targets and clevr_images is None
    elif clevr_images is not None:
        raise CimnliError("--images needs the scenes that they show. Give --from-clevr too.")
    given: dict[str, Any] = {
        "splits": splits,
        "objects": objects,
        "domain": domain,
        "seed": seed,
        "size": size,
        "quality": quality,
    }
    if imported:
        request = _import(imported, build_request(preset, scenes=1 if scenes is None else scenes, **given), scenes, out)
        scenes = request.splits[SPLIT].scenes
    else:
        request = build_request(preset, scenes=scenes, **given)
    wanted = _manifest_for(request, imported, scenes_by_split(preset, scenes))

    if workers is None:
        workers = min(cores(), _DEFAULT_WORKERS)
    if not 1 <= workers <= MAX_WORKERS:
        raise CimnliError(f"--workers must be between 1 and {MAX_WORKERS}.")
    workers = min(workers, max(split.scenes for split in request.splits.values()))
    threads = worker_threads(cores() if scheduler else workers)
    options = RenderOptions(request.quality, device.lower(), threads, load_domain(request.domain).studio)

    if (out / MANIFEST).exists():
        _merged(out, wanted)  # refuses before even a lock file is written
    with claim(out, MANIFEST):
        manifest = _merged(out, wanted) if (out / MANIFEST).exists() else wanted
        writers = [SplitWriter(out, name, manifest, s.scenes, images, targets) for name, s in request.splits.items()]
        writers = [writer for writer in writers if not writer.finished]
        if not writers:
            return out
        if manifest.settings.renderer == FULL_TARGETS:
            log.warning(
                "%s was begun with every target rendered in full, so it goes on that way and nothing must be rendered "
                "again. A new --out is twice as fast, with the same sources, but all its targets are rendered anew.",
                out,
            )
        with open_pool(workers, scheduler) as pool:
            manifest.versions["cimnli"] = version("cimnli")
            if any(writer.renders for writer in writers):
                [manifest.versions["bpy"]] = pool.map(prepare, [options])
            for writer in writers:
                _save(out, manifest)
                writer.entry.contents = writer.write(pool, options, imported)
            _save(out, manifest)
    return out


def _import(imported: Imported, request: Request, scenes: int | None, out: Path) -> Request:
    """Takes as many scenes as are asked for, or as the folder has already."""
    split = request.splits[SPLIT]
    if request.domain != CLEVR:
        raise CimnliError(f"--from-clevr gives CLEVR's scenes, not those of {request.domain}. Drop --domain.")
    if request.reasoning or split.hard or split.operations or split.hops or split.relations or split.held_out:
        raise CimnliError("--from-clevr makes the paper's instructions. Drop the preset's choices for test.")
    entry = read_manifest(out).splits.get(SPLIT) if (out / MANIFEST).exists() else None
    had = min(entry.contents.counts.sources, len(imported.candidates)) if entry and entry.contents else 0
    imported.take(load_domain(CLEVR), request.seed, request.size, scenes and max(scenes, had))
    split.scenes = scenes or len(imported.scenes)
    return request


def _manifest_for(request: Request, imported: Imported | None, sizes: Mapping[str, int]) -> Manifest:
    domain = load_domain(request.domain)
    settings = Settings(
        domain=domain.name, size=request.size, quality=request.quality, generator=GENERATOR, renderer=RENDERER
    )
    splits = {name: entry_for(domain, request, name) for name in request.splits}
    if imported:
        counts = [len(scene.objects) for scene in imported.candidates]
        splits = {SPLIT: SplitEntry(objects=(min(counts), max(counts)), question_scenes=0, hard=False)}
        settings.clevr_scenes = imported.sha256
        settings.official_images = imported.images is not None
    # The same command gives the same id. The sizes tell demo from small, which share a seed.
    dataset_id = digest([request.seed, settings.model_dump(), sizes])[:16]
    return Manifest(id=dataset_id, seed=request.seed, settings=settings, splits=splits)


def _merged(out: Path, wanted: Manifest) -> Manifest:
    """The folder's manifest with the request's new splits, unless the two disagree."""
    found = read_manifest(out)
    if found.benchmark:
        raise CimnliError(f"{out} holds {found.benchmark.name}, which never changes. Choose another --out.")
    if found.settings.renderer == FULL_TARGETS:
        wanted.settings.renderer = FULL_TARGETS
    pairs = [("seed", found.seed, wanted.seed)]
    pairs += [(name, value, getattr(wanted.settings, name)) for name, value in found.settings]
    for split in sorted(found.splits.keys() & wanted.splits.keys()):
        for name in ("objects", "question_scenes", "hard", "choices", "reasoning"):
            pairs.append((f"{split} {name}", getattr(found.splits[split], name), getattr(wanted.splits[split], name)))
    for name, theirs, ours in pairs:
        if theirs != ours:
            raise CimnliError(
                f"{out} was made with {name} {theirs}, not {ours}. Repeat its settings, or choose another --out."
            )
    found.splits |= {name: entry for name, entry in wanted.splits.items() if name not in found.splits}
    return found


def _save(out: Path, manifest: Manifest) -> None:
    write(out / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
