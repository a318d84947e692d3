"""Checks a dataset's files and records, and writes its statistics and card."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from cimnli.datasets.executor import Facts
from cimnli.datasets.kinds import IMPOSSIBLE
from cimnli.datasets.records import Instruction, Question
from cimnli.datasets.scenes import Scene
from cimnli.datasets.storage.benchmarks import chosen_data
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.manifest import (
    CHECKSUMS,
    RECORD_FILES,
    mask_file,
    read_manifest,
)
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.generation.audit import reasoning_rules, rules
from cimnli.generation.audit.card import contact_sheet, dataset_card
from cimnli.generation.audit.statistics import Tally
from cimnli.jobs.files import sha256
from cimnli.jobs.outputs import OutputFolder, require_apart

_TABLES = ("statistics", "balance", "shortcuts", "solvers")
_CARD, _SHEET = "README.md", "contact-sheet.png"


@dataclass(frozen=True)
class Report:
    faults: list[str]  # each names its file or record; none if the dataset is sound
    tables: dict[str, pd.DataFrame]  # statistics, balance, shortcuts and solvers
    folder: Path


def check(
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    benchmark: str | None = None,
    finished_only: bool = False,
) -> Report:
    """If all is sound, writes the tables and the card to `out`, by default `check/` in the dataset.

    A benchmark's go to `check-NAME/` here.
    """
    data = chosen_data(data, benchmark)
    folder = Path(out or (f"check-{data.name}" if benchmark else data / "check"))
    manifest = read_manifest(data)
    require_apart(
        folder, [data, *(data / split / part for split in manifest.splits for part in ("", "images", "masks"))]
    )
    names = [_CARD, *(f"{name}.csv" for name in _TABLES)]
    released = all((folder / name).is_file() for name in names if name != "solvers.csv")  # release 1 lacked it
    output = OutputFolder(folder, "check", released=released)
    output.require_free(names)
    faults: list[str] = []
    splits = []
    tallies = []
    seen = dict[int, str]()
    for name in manifest.fingerprints() if finished_only else manifest.splits:
        try:
            splits.append(split := Split(data, name, verify=False))
            tallies.append(tally := Tally(split.domain, name, split.entry))
            faults += _file_faults(split)
            faults += _record_faults(split, tally, seen)
            faults += (f"{split.folder}: {fault}" for fault in tally.faults())
        except (CimnliError, FileNotFoundError) as error:
            faults.append(str(error))
    tables = {name: pd.DataFrame(row for tally in tallies for row in getattr(tally, name)()) for name in _TABLES}
    if not faults:
        statistics = tables["statistics"]  # it travels apart from the dataset, so it says what it counted
        signed = statistics.assign(fingerprint=statistics["split"].map(manifest.fingerprints()))
        files = {f"{name}.csv": table.to_csv(index=False) for name, table in (tables | {"statistics": signed}).items()}
        sheet = contact_sheet(splits)
        card = dataset_card(splits, tables, _SHEET if sheet else None)
        output.replace(files | {_SHEET: png(sheet) if sheet else None, _CARD: card})
    return Report(faults, tables, folder)


def _file_faults(split: Split) -> Iterator[str]:
    if not split.checksums_intact():
        yield f"{split.folder / CHECKSUMS}: missing, or not the one that the manifest names"
    for file, digest in tqdm(split.checksums.items(), desc=f"{split.name} files", unit="file", delay=2):
        path = split.folder / file
        if not path.is_file() or sha256(path) != digest:
            yield f"{path}: {'changed since it was generated' if path.is_file() else 'missing'}"
    if split.found_fingerprint() != split.fingerprint:
        yield f"{split.folder}: its settings or {', '.join(RECORD_FILES)} don't match the manifest's fingerprint"


def _record_faults(split: Split, tally: Tally, seen: dict[int, str]) -> Iterator[str]:
    """One source at a time. `seen` maps the arrangements met so far, in any split, to their scenes."""
    domain = split.domain
    waiting = defaultdict(list)
    for instruction in split.instructions:
        waiting[instruction.source].append(instruction)
    unedited = {instruction.target for instruction in split.instructions if instruction.kind == IMPOSSIBLE}
    texts = defaultdict(list)
    for text in split.hard_instructions():
        texts[text.source].append(text)
    sources: dict[str, Facts] = {}
    families = groupby(split.read("scenes.jsonl", Scene), lambda scene: scene.source or scene.id)
    for source_id, members in tqdm(families, f"{split.name} records", split.counts.sources, unit="scene", delay=2):
        scenes = {scene.id: scene for scene in members}
        for scene in scenes.values():
            faults = list(rules.scene_faults(domain, scene, imported=split.manifest.settings.clevr_scenes is not None))
            here = f"{split.name}/{scene.id}"
            if scene.id not in unedited and (twin := seen.setdefault(rules.arrangement(scene), here)) != here:
                faults.append(f"it is the same scene as {twin}")
            rendered = (
                split.entry.instructions_in(len(sources)) < split.counts.rendered_targets
                if scene.source
                else len(sources) < split.counts.rendered_sources
            )
            masks = [] if split.benchmark and scene.source else [mask_file(scene.id)]
            if rendered and not {split.image_file(scene.id), *masks} <= split.checksums.keys():
                faults.append("the checksums list no image and mask for it")
            yield from (f"scene {here}: {fault}" for fault in faults)
        if source_id not in scenes:
            continue
        sources[source_id] = Facts.of(scenes[source_id])
        for text in texts.pop(source_id, ()):
            yield from (
                f"instruction {text.id}: {fault}" for fault in rules.hard_text_faults(domain, text, scenes[source_id])
            )
        yield from _instruction_faults(
            split, tally, len(sources) - 1, scenes[source_id], scenes, waiting.pop(source_id, [])
        )
    for orphans in (waiting, texts):
        yield from (
            f"instruction {i.id}: its source {source} is missing" for source in orphans for i in orphans[source]
        )
    for question in split.hard_questions():
        yield from _question_faults(split, question, sources)

    questions = 0
    for question in tqdm(
        split.read("questions.jsonl", Question), f"{split.name} questions", split.counts.questions, delay=2
    ):
        questions += 1
        yield from (faults := _question_faults(split, question, sources))
        if not faults:
            tally.add_question(question)
    for name, found in {
        "sources": len(sources),
        "instructions": len(split.instructions),
        "questions": questions,
    }.items():
        if found != (listed := getattr(split.counts, name)):
            yield f"{split.folder}: it has {found} {name}, but the manifest counts {listed}"


def _instruction_faults(
    split: Split, tally: Tally, index: int, source: Scene, scenes: dict[str, Scene], instructions: Sequence[Instruction]
) -> Iterator[str]:
    """Of one source. The sound ones are counted."""
    clear = reasoning_rules.clear_facts(split.domain, source) if split.entry.reasoning else None
    if clear:
        yield from (
            f"scene {source.id}: {fault}" for fault in reasoning_rules.source_faults(clear, index, instructions)
        )
    unclaimed = dict(scenes)
    for instruction in instructions:
        if not (target := unclaimed.pop(instruction.target, None)):
            faults = [f"its target {instruction.target} is missing, or is a sibling's too"]
        elif clear:
            faults = list(reasoning_rules.instruction_faults(clear, instruction, source, target))
        else:
            faults = list(rules.instruction_faults(split.domain, instruction, source, target, hard=split.entry.hard))
        if target:
            faults += rules.choice_faults(split.domain, split.entry.choices, instruction, source, target)
        yield from (f"instruction {instruction.id}: {fault}" for fault in faults)
        if not faults:
            tally.add_instruction(instruction, source, clear)


def _question_faults(split: Split, question: Question, sources: dict[str, Facts]) -> list[str]:
    facts = sources.get(question.scene)
    faults = (
        rules.question_faults(split.domain, question, facts) if facts else [f"its scene {question.scene} is missing"]
    )
    unchosen = rules.relation_faults(split.domain, split.entry.choices, question.program)
    return [f"question {question.id}: {fault}" for fault in (*faults, *unchosen)]
