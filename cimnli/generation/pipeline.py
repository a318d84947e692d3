"""`generate_dataset`: from a request to a folder."""

import hashlib
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from tqdm.auto import tqdm

from cimnli.datasets.domain import CLEVR, load_domain
from cimnli.datasets.scenes import Size
from cimnli.datasets.storage.manifest import DEFAULT_FOLDER, MANIFEST, Manifest, Settings, SplitEntry, read_manifest
from cimnli.errors import CimnliError
from cimnli.generation.official import OFFICIAL_SIZE, open_official, staged, usable_scenes
from cimnli.generation.planning import GENERATOR
from cimnli.generation.qualities import RENDERER
from cimnli.generation.rendering import RenderOptions, prepare, worker_threads
from cimnli.generation.request import Request, build_request, scenes_by_split
from cimnli.generation.split_writer import Imported, SplitWriter
from cimnli.jobs.files import claim, digest, write
from cimnli.jobs.pools import cores, open_pool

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
        imported = Imported(usable_scenes(Path(from_clevr)), None if clevr_images is None else Path(clevr_images))
        if scenes is not None and scenes > len(imported.scenes):
            raise CimnliError(f"{from_clevr} has {len(imported.scenes)} usable scenes, not {scenes}. Lower --scenes.")
        splits = "test"
        scenes = len(imported.scenes) if scenes is None else scenes
        size = size or OFFICIAL_SIZE
        targets = targets and clevr_images is None
    elif clevr_images is not None:
        raise CimnliError("--images needs the scenes that they show. Give --from-clevr too.")
    request = build_request(
        preset, splits=splits, scenes=scenes, objects=objects, domain=domain, seed=seed, size=size, quality=quality
    )
    wanted = _manifest_for(request, imported, scenes_by_split(preset, scenes))

    if workers is None:
        workers = min(cores(), _DEFAULT_WORKERS)
    if not 1 <= workers <= MAX_WORKERS:
        raise CimnliError(f"--workers must be between 1 and {MAX_WORKERS}.")
    workers = min(workers, max(split.scenes for split in request.splits.values()))
    options = RenderOptions(request.quality, device.lower(), worker_threads(cores() if scheduler else workers))

    if (out / MANIFEST).exists():
        _merged(out, wanted)  # refuses before even a lock file is written
    with claim(out, MANIFEST):
        manifest = _merged(out, wanted) if (out / MANIFEST).exists() else wanted
        writers = [SplitWriter(out, name, manifest, s.scenes, images, targets) for name, s in request.splits.items()]
        writers = [writer for writer in writers if not writer.finished]
        if not writers:
            return out
        with open_pool(workers, scheduler) as pool:
            manifest.versions["cimnli"] = version("cimnli")
            if any(writer.renders for writer in writers):
                [manifest.versions["bpy"]] = pool.map(prepare, [options])
            for writer in writers:
                _save(out, manifest)
                writer.entry.contents = writer.write(pool, options, imported)
            _save(out, manifest)
    return out


def _manifest_for(request: Request, imported: Imported | None, sizes: Mapping[str, int]) -> Manifest:
    domain = load_domain(request.domain)
    settings = Settings(
        domain=domain.name, size=request.size, quality=request.quality, generator=GENERATOR, renderer=RENDERER
    )
    splits = {name: SplitEntry(**split.model_dump(exclude={"scenes"})) for name, split in request.splits.items()}
    if imported:
        if domain.name != CLEVR:
            raise CimnliError(f"--from-clevr gives CLEVR's scenes, not those of {domain.name}. Drop --domain.")
        # Every scene now: mending the file after hours of rendering would make it another dataset.
        for scene in tqdm(imported.scenes[: request.splits["test"].scenes], "fitting cameras", unit="scene", delay=2):
            staged(domain, scene, 0)
            if imported.images:
                open_official(imported.images, scene, request.size).close()
        counts = [len(scene.objects) for scene in imported.scenes]
        splits = {"test": SplitEntry(objects=(min(counts), max(counts)), question_scenes=0, hard=False)}
        content = "".join(scene.model_dump_json(exclude={"directions"}) for scene in imported.scenes)
        settings.clevr_scenes = hashlib.sha256(content.encode()).hexdigest()
        settings.official_images = imported.images is not None
    # The same command gives the same id. The sizes tell demo from small, which share a seed.
    dataset_id = digest([request.seed, settings.model_dump(), sizes])[:16]
    return Manifest(id=dataset_id, seed=request.seed, settings=settings, splits=splits)


def _merged(out: Path, wanted: Manifest) -> Manifest:
    """The folder's manifest with the request's new splits, unless the two disagree."""
    found = read_manifest(out)
    pairs = [("seed", found.seed, wanted.seed)]
    pairs += [(name, value, getattr(wanted.settings, name)) for name, value in found.settings]
    for split in sorted(found.splits.keys() & wanted.splits.keys()):
        for name in ("objects", "question_scenes", "hard"):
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
