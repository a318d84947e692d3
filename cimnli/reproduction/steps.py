"""The steps of a reproduction. Each knows whether it is done, and continues by itself after a kill."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cimnli import api
from cimnli.datasets.storage.manifest import MANIFEST, Contents, read_manifest
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.eval import runs, scoring
from cimnli.eval.confirming import Confirmer
from cimnli.eval.examples import Selection
from cimnli.eval.runners import open_runner
from cimnli.eval.settings import Settings
from cimnli.generation.pipeline import generate_dataset
from cimnli.generation.planning import TARGETS_PER_SCENE
from cimnli.generation.request import Request
from cimnli.jobs.files import sha256
from cimnli.leaderboards.entries import PARTS
from cimnli.learning.weights import weights_file
from cimnli.learning.workspace import read_recipe
from cimnli.models.loading import ModelSpec
from cimnli.models.registry import entry_of
from cimnli.neurosim.networks import NAME, SHIPPED
from cimnli.reproduction.roster import Contestant, Training

# For the estimates: about what two CPU cores take.
_SECONDS_A_SOURCE = 0.5
_SECONDS_A_TARGET = 0.15
_SECONDS_AN_EXAMPLE = {"predict": 0.05, "success": 0.07, "r1": 0.03, "fid": 0.1, "retrieval_r1": 0.03}
_ABLATION_MINUTES = 2


@dataclass(frozen=True)
class Step:
    name: str
    minutes: float | None  # None where only a GPU will do
    done: bool
    run: Callable[[], object]
    needs: frozenset[str] = frozenset()  # other steps, by name
    model: str | None = None  # whose row is empty if it fails. Without one, a failure ends the reproduction.
    scores: Path | None = None  # the folder of an evaluation,
    part: str | None = None  # and the part of the tables that it fills


@dataclass(frozen=True)
class Setting:
    preset: str | Path
    request: Request
    out: Path
    data: Path
    config: str | None
    minutes: float | None
    limit: int | None
    device: str | None
    inception_weights: Path | None
    identities: dict[str, str | None] = field(default_factory=dict)  # of the models loaded so far

    def folder(self, training: Training) -> Path:
        return self.out / "models" / training.name

    def contents(self, split: str) -> Contents | None:
        entry = read_manifest(self.data).splits.get(split) if (self.data / MANIFEST).exists() else None
        return entry.contents if entry else None


def plan(setting: Setting, contestants: Sequence[Contestant]) -> list[Step]:
    """Each model is scored as soon as it is trained, so that a stopped reproduction already has rows."""
    trainings = [training for contestant in contestants for training in contestant.trainings()]
    splits = {split: True for contestant in contestants for split, _ in contestant.scored}  # whether with targets
    if trainings:
        splits["train"] = any(not entry_of(training.model).weakly_supervised for training in trainings)
        splits |= {"val": False} if any(entry_of(training.model).validates for training in trainings) else {}
    steps = [
        _rendering(setting, split, targets) for split, targets in splits.items() if split in setting.request.splits
    ]
    for contestant in contestants:
        steps += [_training(setting, training, contestant.row) for training in contestant.trainings()]
        steps += _evaluations(setting, contestant)
    first = {step.name: step for step in reversed(steps)}
    return [step for step in steps if first[step.name] is step]


def _rendering(setting: Setting, split: str, targets: bool) -> Step:
    scenes = setting.request.splits[split].scenes
    contents = setting.contents(split)
    had = (contents.counts.rendered_sources, contents.counts.rendered_targets) if contents else (0, 0)
    seconds = max(0, scenes - had[0]) * _SECONDS_A_SOURCE
    seconds += max(0, scenes * TARGETS_PER_SCENE * targets - had[1]) * _SECONDS_A_TARGET
    device = "cuda" if (setting.device or "").lower().startswith("cuda") else "cpu"
    run = partial(generate_dataset, setting.preset, setting.data, splits=split, targets=targets, device=device)
    return Step(f"render {split}", seconds / 60, not seconds, run)


def _training(setting: Setting, training: Training, row: str) -> Step:
    folder = setting.folder(training)
    start = setting.folder(training.start) if training.start else SHIPPED if training.ablation else None
    given: dict[str, Any] = {"train_size": training.size, "seed": training.seed, "minutes": setting.minutes}
    given["config"] = setting.config or ("ablation" if training.ablation else None)
    given["options"] = {"ablation": training.ablation} if training.ablation else {}
    given["control"] = setting.folder(training.control) if training.control else None
    run = partial(api.train, training.model, setting.data, folder, weights=start, device=setting.device, **given)
    done = _trained(setting, training, start)
    usual = _ABLATION_MINUTES if training.ablation else entry_of(training.model).training_minutes
    minutes = setting.minutes if usual is None or setting.config == "paper" else min(usual, setting.minutes or usual)
    needs = frozenset(f"train {earlier.name}" for earlier in training.chain()[:-1])
    return Step(f"train {training.name}", minutes, done, run, needs, row)


def _trained(setting: Setting, training: Training, start: Path | None) -> bool:
    """With other options, data or starting weights it is not. Its trainer then refuses the folder, and says why."""
    folder = setting.folder(training)
    contents = setting.contents("train")
    if not (contents and any((folder / f"{training.model}{suffix}").exists() for suffix in (".safetensors", ""))):
        return False
    recipe = read_recipe(folder)
    base = start and weights_file(start, NAME)
    same_start = not base or (base.is_file() and sha256(base) == recipe["started_from"]["weights_sha256"])
    return same_start and (recipe["minutes"], recipe["data"]["fingerprint"]) == (setting.minutes, contents.fingerprint)


def _evaluations(setting: Setting, contestant: Contestant) -> Iterator[Step]:
    weights = setting.folder(contestant.weights) if contestant.weights else None
    options = {"neurosim": str(setting.folder(contestant.rewriter))} if contestant.rewriter else {}
    needs = frozenset(f"train {training.name}" for training in contestant.trainings())
    for (split, wording), metrics in contestant.scored.items():
        if split not in setting.request.splits:
            continue
        examples = setting.request.splits[split].scenes * TARGETS_PER_SCENE
        limit = setting.limit if setting.limit and setting.limit < examples else None
        folder = (
            setting.out
            / "runs"
            / runs.run_name(contestant.name + contestant.label, split, Selection(wording=wording, limit=limit))
        )
        given: dict[str, Any] = {"data": setting.data, "split": split, "wording": wording, "limit": limit}
        given |= {"weights": weights, "options": options, "device": setting.device, "name": contestant.name}
        given |= {"inception_weights": setting.inception_weights}
        run = partial(api.evaluate, contestant.model, out=folder, metrics=metrics, **given)
        seconds = sum(
            _SECONDS_AN_EXAMPLE.get(part, 0) for part in ("predict" if {"success", "r1"} & {*metrics} else "", *metrics)
        )
        minutes = None if entry_of(contestant.model).needs_gpu else (5 + seconds * (limit or examples)) / 60
        spec = ModelSpec.parse(contestant.model, weights, setting.device, options)
        yield Step(
            f"evaluate {folder.name}",
            minutes,
            _scored(setting, folder, spec, metrics),
            run,
            needs,
            contestant.row,
            folder,
            PARTS[split, wording],
        )


def _scored(setting: Setting, folder: Path, spec: ModelSpec, metrics: Sequence[str]) -> bool:
    """Whether the folder holds these scores, of the model and the data as they are now."""
    if not all((folder / file).exists() for file in (runs.RECORD, *runs.RESULTS)):
        return False
    run = runs.Run(folder, record := runs.read_record(folder))
    contents = setting.contents(record.dataset.split)
    current = all(
        (metric := scoring.installed(name)) is None or metric.version == stored.version
        for name, stored in record.metrics.items()
    )
    if not (record.finished and contents and current):
        return False
    # FID's weights may be out of reach for good. Giving them has it computed after all.
    wanted = [metric for metric in metrics if metric != "fid" or setting.inception_weights]
    raised = any(folder.glob("predictions/*.error"))
    if raised or record.dataset.checksums != contents.checksums or any(run.value(metric) is None for metric in wanted):
        return False
    if repr(spec) not in setting.identities:
        try:
            with open_runner(spec, Settings()) as runner:
                same = Confirmer(runner, Split(setting.data, record.dataset.split), record).agrees(folder)
                setting.identities[repr(spec)] = runner.profile.identity if same else None
        except CimnliError:  # its own step will say why
            setting.identities[repr(spec)] = None
    return record.model.identity == setting.identities[repr(spec)]
