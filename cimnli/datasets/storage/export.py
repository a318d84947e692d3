"""Writes a dataset for other tools: Parquet for Hugging Face `datasets`, CLEVR's JSON, or an editor's inputs."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm.auto import tqdm

from cimnli.datasets.records import WORDINGS, Instruction, Question
from cimnli.datasets.scenes import Scene
from cimnli.datasets.storage.benchmarks import chosen_data
from cimnli.datasets.storage.inputs import write_inputs, write_prompts
from cimnli.datasets.storage.manifest import read_manifest
from cimnli.datasets.storage.padding import parse_size
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError, chosen_names
from cimnli.formats.migrations import migrate_export_marker
from cimnli.jobs.files import atomic, claim, digest, write

FORMATS = ("parquet", "clevr", "inputs", "prompts")
_WITHOUT_ANSWERS = {"inputs": write_inputs, "prompts": write_prompts}
_MARKER = ".cimnli-export"
_ROWS_PER_GROUP = 100
_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
_COLUMNS = {
    "input_image": _IMAGE, "edit_prompt": pa.string(), "edited_image": _IMAGE, "id": pa.string(),
    "operation": pa.string(), "hops": pa.int64(), "direct_text": pa.string(), "program": pa.string(),
}  # fmt: skip

log = logging.getLogger(__name__)


def export(
    data: str | Path | None = None,
    out: str | Path = "export",
    *,
    benchmark: str | None = None,
    format: str | None = None,
    splits: str | Sequence[str] | None = None,
    size: str | int | None = None,
    wording: str = "original",
    limit: int | None = None,
) -> Path:
    """Writes the chosen splits in one of FORMATS, and returns `out`.

    By default that is every split, as both Parquet and CLEVR's JSON. The inputs are by default those of `test`, and
    they are a benchmark's default format.
    """
    out = Path(out)
    data = chosen_data(data, benchmark)
    manifest = read_manifest(data)
    usual_formats = ["inputs"] if manifest.benchmark else FORMATS[:2]
    formats = usual_formats if format is None else chosen_names("format", [format], FORMATS)
    [wording] = chosen_names("wording", [wording], WORDINGS)
    write_questions = _WITHOUT_ANSWERS.get(formats[0])
    if not write_questions and (manifest.benchmark or size is not None or wording != "original" or limit is not None):
        raise CimnliError("--benchmark, --size, --wording and --limit are for --format inputs and --format prompts.")
    if limit is not None and limit < 1:
        raise CimnliError("--limit must be at least 1.")
    usual = ["test"] if "inputs" in formats and "test" in manifest.splits else manifest.splits
    names = splits.split(",") if isinstance(splits, str) else splits or usual
    chosen = [Split(data, name.strip().lower()) for name in names]
    for split in chosen if formats != ["clevr"] else ():
        split.require_images(targets=False)
    # The marker keeps one dataset's splits from being mixed with another's, and inputs from lying beside answers.
    origin = manifest.model_dump_json(include={"seed", "settings"})
    padded_size = None if size is None else parse_size(size, "--size")
    if write_questions:
        origin = f"{formats[0]} {digest([origin, padded_size, wording, [split.name for split in chosen]])}"
    with claim(out, _MARKER):
        if (out / _MARKER).exists() and migrate_export_marker((out / _MARKER).read_text("utf-8")) != origin:
            raise CimnliError(f"{out} holds the export of another dataset, or in another form. Choose another --out.")
        write(out / _MARKER, origin)
        if write_questions:
            write_questions(chosen, out, padded_size, wording, limit)
        for split in chosen:
            if "parquet" in formats:
                _write_parquet(split, out / "data" / f"{split.name.replace('-', '_')}-00000-of-00001.parquet")
            if "clevr" in formats:
                _write_clevr(split, out / "clevr")
    return out


def _write_parquet(split: Split, path: Path) -> None:
    columns = _COLUMNS | ({"kind": pa.string()} if split.entry.reasoning else {})
    # `datasets` decodes a column as images when the file's own metadata says so.
    features = {
        name: {"_type": "Image"} if kind == _IMAGE else {"_type": "Value", "dtype": str(kind)}
        for name, kind in columns.items()
    }
    schema = pa.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})

    def image(scene_id: str) -> dict[str, Any]:
        return {"bytes": split.png(scene_id), "path": f"{scene_id}.png"}

    def row(instruction: Instruction) -> dict[str, Any]:
        return instruction.model_dump(include=set(columns)) | {
            "input_image": image(instruction.source),
            "edit_prompt": instruction.text,
            "edited_image": image(instruction.target) if split.has_targets else None,
            "program": json.dumps([node.model_dump() for node in instruction.program]),
        }

    if not split.has_targets:
        log.warning("%s lacks target images, so its edited_image column is empty.", split.folder)
    with atomic(path) as file, pq.ParquetWriter(file, schema) as writer:
        for start in tqdm(range(0, len(split.instructions), _ROWS_PER_GROUP), desc=split.name, unit="group"):
            rows = [row(instruction) for instruction in split.instructions[start : start + _ROWS_PER_GROUP]]
            writer.write_table(pa.Table.from_pylist(rows, schema))


def _write_clevr(split: Split, folder: Path) -> None:
    """CLEVR's tools take `image_index` as a position in the scene list, so sources and targets are listed apart."""
    sources = {scene: index for index, scene in enumerate(dict.fromkeys(i.source for i in split.instructions))}
    targets = {instruction.target: index for index, instruction in enumerate(split.instructions)}

    def scenes(indices: dict[str, int]) -> Iterator[dict[str, Any]]:
        for scene in split.read("scenes.jsonl", Scene):
            if scene.id in indices:
                yield {"split": split.name, "image_index": indices[scene.id], **scene.model_dump(exclude_none=True)}

    def questions(asked: Iterable[Question]) -> Iterator[dict[str, Any]]:
        for index, question in enumerate(asked):
            yield {
                "split": split.name,
                "question_index": index,
                "image_index": sources[question.scene],
                "image_filename": f"{question.scene}.png",
                "question": question.text,
                **question.model_dump(include={"answer", "program"}),
            }

    _write_list(folder / f"{split.name}_scenes.json", split, "scenes", scenes(sources))
    _write_list(folder / f"{split.name}_target_scenes.json", split, "scenes", scenes(targets))
    asked = {"questions": split.read("questions.jsonl", Question)}
    asked |= {"hard_questions": split.hard_questions()} if split.teaches_hard else {}  # CLEVR's tools have no `nearest`
    for name, records in asked.items():
        _write_list(folder / f"{split.name}_{name}.json", split, "questions", questions(records))


def _write_list(path: Path, split: Split, key: str, records: Iterable[dict[str, Any]]) -> None:
    info = {"split": split.name, "fingerprint": split.fingerprint}
    with atomic(path) as file:
        file.write(f'{{"info": {json.dumps(info)}, "{key}": ['.encode())
        for index, record in enumerate(records):
            file.write(f"{',' if index else ''}\n{json.dumps(record)}".encode())
        file.write(b"\n]}\n")
