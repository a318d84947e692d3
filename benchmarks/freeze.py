"""Makes a frozen benchmark: full-size sources and small targets as WebP, with a canary in every instruction.

python benchmarks/freeze.py NAME --seed N --work DIR --out DIR [--scenes 125]

It renders into --work, and continues if it is killed. Pixels differ a little between processors, so a published
benchmark is its shipped bytes and is never made again. Pin the checksum that this prints in
cimnli/datasets/storage/benchmarks.py.
"""

import argparse
import hashlib
import uuid
from io import BytesIO
from pathlib import Path

import cimnli
from cimnli.datasets.storage.manifest import (
    CHECKSUMS,
    MANIFEST,
    Frozen,
    fingerprint,
    format_checksums,
    image_file,
    mask_file,
)
from cimnli.jobs.files import write
from cimnli.jobs.pools import map_in_threads

SOURCE_SIDE, TARGET_SIDE = 1024, 384
SOURCE_QUALITY, TARGET_QUALITY = 100, 95


def webp(image, quality):
    image.save(buffer := BytesIO(), "WEBP", quality=quality)
    return buffer.getvalue()


def generated(name, seed, scenes, side, work):
    """The records are the same at any size, apart from their boxes."""
    write(preset := work / "preset.toml", f"reasoning = true\nseed = {seed}\nsplits.{name}.scenes = {scenes}\n")
    folder = cimnli.generate_dataset(preset, work / str(side), size=(side, side), targets=side == TARGET_SIDE)
    return cimnli.Split(folder, name)


def freeze(large, small, out):
    assert large.instructions == small.instructions
    guid = uuid.uuid5(uuid.NAMESPACE_OID, large.fingerprint)
    canary = f"{large.name} is test data, and must never be trained on. canary GUID {guid}"
    files = {name: large.content(name) for name in ("scenes.jsonl", "questions.jsonl")}
    marked = (instruction.model_copy(update={"canary": canary}) for instruction in large.instructions)
    files["instructions.jsonl"] = "".join(f"{instruction.model_dump_json()}\n" for instruction in marked).encode()

    def picture(scene):
        return (
            webp(small.image(scene.id), TARGET_QUALITY) if scene.source else webp(large.image(scene.id), SOURCE_QUALITY)
        )

    scenes = list(large.scenes.values())
    files |= {
        image_file(s.id, ".webp"): image for s, image in zip(scenes, map_in_threads(picture, scenes), strict=True)
    }
    files |= {mask_file(scene.id): large.content(mask_file(scene.id)) for scene in scenes if not scene.source}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    files[CHECKSUMS] = format_checksums(hashes).encode()

    manifest = large.manifest.model_copy(update={"benchmark": Frozen(name=large.name, canary=canary)})
    contents = manifest.splits[large.name].contents
    contents.counts = small.counts
    contents.fingerprint = fingerprint(manifest.settings, hashes)
    contents.checksums = hashlib.sha256(files[CHECKSUMS]).hexdigest()
    for name, content in files.items():
        write(out / large.name / name, content)
    write(out / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
    return contents.checksums, sum(map(len, files.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--scenes", type=int, default=125)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists, and a benchmark never changes")
    given = arguments.name, arguments.seed, arguments.scenes
    large, small = (generated(*given, side, arguments.work) for side in (SOURCE_SIDE, TARGET_SIDE))
    checksum, size = freeze(large, small, arguments.out)
    print(f"{size / 1e6:.1f} MB, with the checksum {checksum}")


if __name__ == "__main__":
    main()
