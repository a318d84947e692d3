"""A study's folder: the examples that every rater gets, with their images, and each rater's answers."""

import hashlib
import logging
import secrets
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from random import Random

import pandas as pd
from PIL import Image
from pydantic import BaseModel

from cimnli.datasets.kinds import IMPOSSIBLE
from cimnli.datasets.records import Instruction
from cimnli.datasets.storage.images import png
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval.examples import Selection
from cimnli.eval.predictions import Predictions
from cimnli.eval.runs import Run
from cimnli.formats.migrations import UNDECLARED
from cimnli.formats.versioned import read_versioned
from cimnli.jobs.files import write
from cimnli.judge.faults import Fault

FORMAT_VERSION = 1
RECORD = "study.json"
MAX_MODELS, MAX_EXAMPLES, MAX_NAME = 12, 2000, 60

log = logging.getLogger(__name__)


class Contender(BaseModel):
    name: str
    identity: str
    train_size: int | None


class Item(BaseModel):
    id: str
    text: str
    shown: list[int]  # the models that gave an image
    verdicts: list[tuple[bool, bool] | None]  # the judge's answers for each model, where its run has them


class Design(BaseModel):
    format_version: int = FORMAT_VERSION
    data: str
    models: list[Contender]
    items: list[Item]
    secret: str  # so that nobody can work out a rater's order from the code

    @property
    def name(self) -> str:
        """What a page sends with each request, so that a tab left open can't write into another study."""
        return hashlib.sha256(f"{self.secret}/name".encode()).hexdigest()[:16]

    def order(self, rater: str, item: int) -> list[int]:
        """The model in each place on the page."""
        shown = self.items[item].shown
        return sorted(
            shown, key=lambda model: hashlib.sha256(f"{self.secret}/{rater}/{item}/{model}".encode()).digest()
        )


class Sheet(BaseModel):
    """One rater's answers."""

    format_version: int = FORMAT_VERSION
    rater: str
    answers: dict[str, bool] = {}  # by `answer_key`


def answer_key(item: Item, model: int, question: int) -> str:
    return f"{item.id}/{model}/{question}"


def image_path(folder: Path, item: Item, what: int | str) -> Path:
    """`what` is a model, "source" or "target"."""
    return folder / "images" / f"{item.id}-{what}.png"


def rater_name(typed: str) -> str:
    """The same however it is typed."""
    name = " ".join(unicodedata.normalize("NFKC", typed).casefold().split())
    if not 1 <= len(name) <= MAX_NAME or not name.isprintable():
        raise CimnliError(f"Give a name of 1 to {MAX_NAME} characters.")
    return name


def read_sheet(folder: Path, rater: str) -> Sheet:
    path = _sheet_path(folder, rater)
    return read_versioned(path, Sheet, FORMAT_VERSION) if path.exists() else Sheet(rater=rater)


def read_sheets(folder: Path) -> list[Sheet]:
    return [read_versioned(path, Sheet, FORMAT_VERSION) for path in sorted(folder.glob("answers/*.json"))]


def write_sheet(folder: Path, sheet: Sheet) -> None:
    write(_sheet_path(folder, sheet.rater), sheet.model_dump_json(indent=2) + "\n")


def read_design(folder: Path) -> Design:
    if not (folder / RECORD).is_file():
        raise CimnliError(f"{folder} holds no study yet. Give the runs to rate, as in: cimnli study runs/a runs/b")
    return read_versioned(folder / RECORD, Design, FORMAT_VERSION)


def draw_design(runs: Sequence[Run], split: Split, examples: int, seed: int) -> Design:
    """The examples are drawn from those that every run has, whether or not it gave an image."""
    if len(runs) > MAX_MODELS or not 1 <= examples <= MAX_EXAMPLES:
        raise CimnliError(f"A study has up to {MAX_MODELS} models, and 1 to {MAX_EXAMPLES} --examples.")
    for run in runs:
        record = run.record
        if (record.dataset.fingerprint, record.wording) != (split.fingerprint, runs[0].record.wording):
            raise CimnliError(f"{run.folder} is of other data or wording. Give runs on one split, with its --data.")
        if not (run.folder / "predictions").is_dir():
            raise CimnliError(f"{run.folder} has no images. Give the run of an editor.")
    if len(names := {(run.record.model.name, run.record.model.train_size) for run in runs}) < len(runs):
        raise CimnliError(f"These {len(runs)} runs are of {len(names)} models. Evaluate each under its own --name.")
    for run in (run for run in runs if not {"edit_made", "rest_kept"} <= run.record.metrics.keys()):
        log.warning("%s lacks edit_made or rest_kept, so its raters can't be held against the judge.", run.folder)
    split.require_targets_to_look_at()
    tables = [_first_samples(run) for run in runs]
    first = runs[0].record
    worded = Selection(wording=first.wording, texts=first.texts).examples(split)
    worded = [example for example in worded if example.instruction.kind != IMPOSSIBLE]  # there is no edit to rate
    shared = [example for example in worded if all(example.id in table.index for table in tables)]
    if len(shared) < examples:
        raise CimnliError(f"These runs share {len(shared)} examples, not {examples}. Lower --examples.")
    items = []
    for example in Random(seed).sample(shared, examples):
        rows = [table.loc[example.id] for table in tables]
        failures = [isinstance(_output(run, split, example.instruction), Fault) for run in runs]
        for run, row, failure in zip(runs, rows, failures, strict=True):
            if failure and not row.get("failure"):
                raise CimnliError(f"{run.folder} has lost its image of {example.id}. Run its evaluation again.")
        verdicts = [
            (bool(r["edit_made"]), bool(r["rest_kept"])) if {"edit_made", "rest_kept"} <= {*r.index} else None
            for r in rows
        ]
        shown = [model for model, failure in enumerate(failures) if not failure]
        items.append(Item(id=example.id, text=example.text, shown=shown, verdicts=verdicts))
    models = [Contender(**run.record.model.model_dump(include=set(Contender.model_fields))) for run in runs]
    data = f"{split.name} {split.fingerprint[:8]}" + f", in the {first.wording} wording" * (first.wording != "original")
    return Design(data=data, models=models, items=items, secret=secrets.token_hex(16))


def store_design(folder: Path, design: Design, runs: Sequence[Run], split: Split) -> None:
    """With copies of its images, so that a run may change or go while people rate. A study is never redrawn."""
    if (folder / RECORD).exists() and _essence(read_design(folder)) != _essence(design):
        raise CimnliError(f"{folder} holds a study of other runs or examples. Choose another --out.")
    instructions = {instruction.id: instruction for instruction in split.instructions}
    for item in design.items:  # a damaged dataset is refused before the design is fixed
        for scene in (instructions[item.id].source, instructions[item.id].target):
            split.image_bytes(scene)
    if not (folder / RECORD).exists():
        write(folder / RECORD, design.model_dump_json(indent=2) + "\n")
    for item in design.items:
        images = {
            "source": split.image(instructions[item.id].source),
            "target": split.image(instructions[item.id].target),
        }
        images |= {str(model): _shown(runs[model], split, instructions[item.id]) for model in item.shown}
        for what, image in images.items():
            if not (path := image_path(folder, item, what)).exists():
                write(path, png(image))


def _essence(design: Design) -> object:
    models = [(model.name, model.identity.removeprefix(UNDECLARED), model.train_size) for model in design.models]
    return design.data, models, [(item.id, item.text, item.shown) for item in design.items]


def _first_samples(run: Run) -> pd.DataFrame:
    rows = run.examples
    return (rows[rows["sample"] == 0] if "sample" in rows else rows).set_index("id")


def _output(run: Run, split: Split, instruction: Instruction) -> Image.Image | Fault:
    return Predictions(run.folder).output(instruction.id, split.image(instruction.source))


def _shown(run: Run, split: Split, instruction: Instruction) -> Image.Image:
    """All of the output, uncorrected, at the dataset's width: a larger one would give its model away."""
    output = _output(run, split, instruction)
    width = split.manifest.settings.size[0]
    assert not isinstance(output, Fault)
    return output.resize((width, max(1, round(width * output.height / output.width))), Image.Resampling.BICUBIC)


def _sheet_path(folder: Path, rater: str) -> Path:
    return folder / "answers" / f"{hashlib.sha256(rater.encode()).hexdigest()[:16]}.json"
