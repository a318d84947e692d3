"""Predictions made elsewhere: a folder or a zip of images, each with its instruction's id in its name."""

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from tqdm.auto import tqdm

from cimnli.datasets.kinds import IMPOSSIBLE
from cimnli.datasets.storage.images import SUFFIXES, UnreadableImage, open_image
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval import predictions, runs
from cimnli.eval.examples import Example, Selection, ids_in
from cimnli.eval.predictions import Answer, Predictions
from cimnli.jobs.archives import Archive
from cimnli.jobs.files import digest
from cimnli.jobs.pools import map_in_threads
from cimnli.judge.faults import Fault, FaultKind

_REFUSED = ".refused"  # in place of an image: the model declined, in the words that the file holds

log = logging.getLogger(__name__)


class Submission:
    """Everything is checked here, before the run's folder is touched."""

    def __init__(self, archive: Archive, split: Split, selection: Selection) -> None:
        self._archive = archive
        self._run = _run_around(archive.path, split, selection)
        examples = selection.model_copy(update={"limit": None, "ids": None}).examples(split)
        self._names = self._names_in_run(examples) if self._run else _match(archive, split, selection.samples)
        wanted = selection.examples(split)
        if not any(e.key in self._names or (self._run and self._run.settled(e.key)) for e in wanted):
            raise CimnliError(
                f"No image in {archive.path} is named after an instruction of {split.name}. "
                f"Expected names such as {wanted[0].id}.png (or .jpg, .webp)."
            )
        if not self._run:
            _require_this_wording(archive.path, self._names, split, selection.wording, wanted)
        hashes = tqdm(map_in_threads(self._checked, self._names.values()), "checking", len(self._names), delay=1)
        self._hashes = dict(zip(self._names, hashes, strict=True))
        possible = (example for example in examples if example.instruction.kind != IMPOSSIBLE)
        targets = {e.key: split.checksums.get(split.image_file(e.instruction.target)) for e in possible}
        if copies := [self._names[key] for key, found in self._hashes.items() if found == targets.get(key)]:
            raise CimnliError(
                f"{len(copies)} images in {archive.path}, such as {copies[0]}, are byte for byte the dataset's own "
                "targets. Give the model's outputs alone; to score the targets, use --model oracle."
            )
        self.identity = digest(self._hashes)

    def copy_into(self, store: Predictions, examples: Sequence[Example]) -> None:
        copies = map_in_threads(partial(self._copy, store), [example.key for example in examples])
        list(tqdm(copies, "copying", len(examples), unit="image", delay=1))

    def _copy(self, store: Predictions, key: str) -> None:
        if key in self._names and _is_refusal(self._names[key]):
            words = self._archive.read(self._names[key]).decode("utf-8-sig", "replace")
            store.store(key, Answer(Fault(FaultKind.REFUSED, detail=words.strip())))
        elif key in self._names and _hash(store.outcome(key)) == self._hashes[key]:
            return
        elif self._run and self._run.answered(key):  # with its refusals and traces
            store.store(key, self._run.answer(key))
        elif key in self._names:
            store.store(key, Answer(self._archive.read(self._names[key])))
        else:
            store.discard(key)

    def _names_in_run(self, examples: Sequence[Example]) -> dict[str, str]:
        paths = {example.key: self._run.image_path(example.key) for example in examples if self._run}
        return {key: path.name for key, path in paths.items() if path}

    def _checked(self, name: str) -> str | None:
        """Its hash. Too large an image, or one with several frames, stops the run rather than score as a miss."""
        content = self._archive.read(name)
        with suppress(UnreadableImage):
            open_image(content, self._archive.path / name).close()
        return _hash(content)


def _require_this_wording(
    path: Path, names: Mapping[str, str], split: Split, wording: str, wanted: Sequence[Example]
) -> None:
    """Both wordings have the same ids. What tells them apart is that the direct one has no impossible instructions."""
    impossible = {instruction.id for instruction in split.instructions if instruction.kind == IMPOSSIBLE}
    answered = impossible & names.keys()
    if wording == "direct" and answered:
        raise CimnliError(
            f"{path} seems to hold outputs for the original wording: {names[min(answered)]} has no direct one. "
            "Edit the inputs of `cimnli export --wording direct`, and save the results in a folder of their own."
        )
    missing = {example.id for example in wanted if not example.sample} - names.keys()
    if wording == "original" and not answered and len(missing) > 1 and missing <= impossible:
        raise CimnliError(
            f"{path} seems to hold outputs for the direct wording: it lacks only the impossible instructions, such as "
            f"{min(missing)}. Give --wording direct. If your tool declined those, write a file <id>{_REFUSED} for each."
        )


def _is_refusal(name: str) -> bool:
    return name.lower().endswith(_REFUSED)


def _hash(content: object) -> str | None:
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else None


def _run_around(path: Path, split: Split, selection: Selection) -> Predictions | None:
    """If the path is a run's own, its `run.json` says what the predictions are of."""
    path = path.resolve()
    if (path / runs.RECORD).is_file() and (path / predictions.FOLDER).is_dir():
        raise CimnliError(f"{path} is a run. To score it again, give --predictions {path / predictions.FOLDER}.")
    if path.name not in (predictions.FOLDER, runs.ALIGNED) or not (path.parent / runs.RECORD).is_file():
        return None
    if path.name == runs.ALIGNED:
        raise CimnliError(f"{path} holds corrected frames. Give the outputs, in {path.with_name(predictions.FOLDER)}.")
    record = runs.read_record(path.parent)
    says = f"The {runs.RECORD} beside {path} says that these predictions are of"
    if record.dataset.fingerprint != split.fingerprint:
        theirs = f"{record.dataset.split} {record.dataset.fingerprint[:8]}"
        raise CimnliError(f"{says} another dataset ({theirs}). Give the --data and --split that they were made from.")
    if record.wording != selection.wording:
        raise CimnliError(f"{says} the {record.wording} wording. Give --wording {record.settings.wording}.")
    if record.prompt != selection.prompt:
        raise CimnliError(f"{says} another prompt ({record.prompt or 'none'}). Give the same --prompt.")
    if record.model.entry.sees_target:
        raise CimnliError(f"{says} the oracle: they are the dataset's own targets. Use --model oracle.")
    return Predictions(path.parent)


def _match(archive: Archive, split: Split, samples: int) -> dict[str, str]:
    """Each example's file, by key. An id's several files are its samples, in the order of their names."""
    instructions = {instruction.id: instruction for instruction in split.instructions}
    by_id: dict[str, list[str]] = defaultdict(list)
    foreign: list[str] = []
    ignored: list[str] = []
    for name in archive.names:
        path = PurePosixPath(name)
        ids = set(ids_in(path.name, split)) if path.suffix.lower() in (*SUFFIXES, _REFUSED) else set()
        if len(ids) > 1:
            raise CimnliError(
                f"{archive.path / name} is named after {len(ids)} instructions. Leave one id in its name."
            )
        if ids & instructions.keys():
            by_id[ids.pop()].append(name)
        else:
            (foreign if ids else ignored).append(name)
    _report_others(archive, split, by_id, foreign, ignored)

    names: dict[str, str] = {}
    for example_id, files in by_id.items():
        files.sort(key=_natural_order)
        if len(files) > samples:
            mend = f"Keep {samples} of them, or give --samples {len(files)}."
            raise CimnliError(f"{archive.path} has both {files[0]} and {files[-1]}, of {len(files)} for one id. {mend}")
        names |= {Example(instructions[example_id], "", sample).key: name for sample, name in enumerate(files)}
    return names


def _report_others(
    archive: Archive, split: Split, by_id: Mapping[str, object], foreign: list[str], ignored: list[str]
) -> None:
    if foreign:  # ids repeat from one dataset to the next, so this is the only sign of the wrong --data
        doubt = f"{len(foreign)} images in {archive.path}, such as {foreign[0]}, have ids that {split.folder} lacks."
        if len(foreign) > len(by_id):
            raise CimnliError(f"{doubt} Give the --data that they were made from.")
        log.warning("%s They are ignored; check --data.", doubt)
    if ignored:
        log.warning(
            "Ignored %d files that are no image with an instruction's id, such as %s.", len(ignored), ignored[0]
        )


def _natural_order(name: str) -> list[str]:
    """As people number files: 2 before 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
