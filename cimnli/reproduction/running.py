"""Shows the plan, takes its steps, and writes the tables."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from cimnli.api import inception_file
from cimnli.errors import CimnliError, chosen_names
from cimnli.eval.runs import RECORD, read_record
from cimnli.generation.audit.check import check
from cimnli.generation.request import build_request
from cimnli.jobs.files import claim, read_object, write
from cimnli.leaderboards.absences import NOT_RUN, Absence, Reasons, write_reasons
from cimnli.leaderboards.other_tables import STATISTICS
from cimnli.leaderboards.tables import tables
from cimnli.learning.device import choose_device
from cimnli.models.registry import LISTED
from cimnli.neurosim.config import ABLATIONS
from cimnli.reproduction.roster import MODELS, roster
from cimnli.reproduction.steps import Setting, Step, plan

_RECORD = "reproduction.json"

log = logging.getLogger(__name__)


def reproduce(
    preset: str | Path = "demo",
    out: str | Path | None = None,
    *,
    models: str | Sequence[str] | None = None,
    data: str | Path | None = None,
    retrain: bool = False,
    minutes: float | None = None,
    limit: int | None = None,
    device: str | None = None,
    inception_weights: str | Path | None = None,
    dry_run: bool = False,
) -> Path:
    """Does whatever is still missing in `out`, and returns the folder of tables. See docs/reproducing.md."""
    request = build_request(preset)
    paper = str(preset).lower() == "paper"
    out = Path("reproduction", Path(preset).stem.lower()) if out is None else Path(out)
    need_a_gpu = [model.name for model in LISTED if model.needs_gpu]
    left_out = {} if paper else dict.fromkeys(need_a_gpu, "it needs a GPU and its published weights")
    left_out |= {} if "train" in request.splits else {"ablations": "the preset has no train split"}
    names = (
        [model for model in MODELS if model not in left_out]
        if models is None
        else chosen_names("model", models, MODELS)
    )
    if "test" not in request.splits or ("train" not in request.splits and (retrain or "ablations" in names)):
        raise CimnliError(f"The preset {preset} needs a test split, and a train split to train on. Try --preset small.")
    if (limit is not None and limit < 1) or (minutes is not None and not minutes > 0):
        raise CimnliError("--limit and --minutes must be more than 0.")
    choose_device(device)
    setting = Setting(
        preset,
        request,
        out,
        out / "data" if data is None else Path(data),
        "paper" if paper else None,
        minutes,
        limit,
        device,
        inception_file(inception_weights),
    )
    recipe = {"preset": request.model_dump(mode="json"), "retrain": retrain or paper}
    if (out / _RECORD).exists() and read_object(out / _RECORD) != recipe:
        raise CimnliError(f"{out} holds a reproduction with another --preset or --retrain. Choose another --out.")
    steps = plan(setting, list(roster(names, trains=retrain or paper, papers_sizes=paper)))
    print(_described(steps), flush=True)
    if dry_run:
        return out / "tables"
    with claim(out, _RECORD):
        write(out / _RECORD, json.dumps(recipe, indent=2) + "\n")
        failed = _take(steps)
        unscored = [step for step in steps if step.scores and step.name in failed]
        failures = {Absence.parse(f"{step.model}/{step.part}"): failed[step.name] for step in unscored}
        reasons = {model: left_out.get(model, "it was not among --models") for model in MODELS if model not in names}
        if "ablations" in reasons:
            reasons |= dict.fromkeys((name for name in ABLATIONS if name != "none"), reasons.pop("ablations"))
        _write_tables(setting, reasons, failures, {step.scores for step in unscored})
    if failures:
        listed = "; ".join(dict.fromkeys(f"{step.model} ({failed[step.name]})" for step in unscored))
        raise CimnliError(f"The tables in {out / 'tables'} lack {listed}")
    return out / "tables"


def _described(steps: Sequence[Step]) -> str:
    def time(minutes: float) -> str:
        return f"{minutes / 60:.1f} h" if minutes >= 90 else f"{minutes:.0f} min" if minutes >= 1 else "< 1 min"

    width = max(len(step.name) for step in steps)
    todo = [step for step in steps if not step.done]
    states = ("done" if step.done else "on a GPU" if step.minutes is None else time(step.minutes) for step in steps)
    lines = [f"  {step.name:<{width}}  {state}" for step, state in zip(steps, states, strict=True)]
    total = f"{len(todo)} of {len(steps)} steps to take, then the tables: about "
    total += f"{time(1 + sum(step.minutes or 0 for step in todo))} on two CPU cores"
    if unknown := sum(step.minutes is None for step in todo):
        total += f", and {unknown} steps that need a GPU, for hours to days each"
    return "\n".join(["The plan:", *lines, f"{total}."])


def _take(steps: Sequence[Step]) -> dict[str, str]:
    """Returns the reason for each step that failed. One failure stops no other model."""
    failed: dict[str, str] = {}
    taken: set[str] = set()
    for step in steps:
        # Rendering also mends a dataset and refuses a wrong one, at little cost when it is whole.
        if step.done and step.model and not step.needs & {*taken, *failed}:
            continue
        reason = next((failed[need] for need in step.needs if need in failed), None)
        if not reason:
            print(f"\n{step.name}", flush=True)
            try:
                step.run()
                taken.add(step.name)
            except Exception as error:  # such as a GPU's running out of memory
                if not step.model:
                    raise
                expected = isinstance(error, CimnliError)
                reason = str(error) if expected else f"{type(error).__name__}: {error}"
                log.warning("%s failed: %s", step.name, reason, exc_info=not expected)
        if reason:
            failed[step.name] = reason
    return failed


def _write_tables(setting: Setting, reasons: dict[str, str], failures: Reasons, outdated: set[Path | None]) -> None:
    """From every finished run in the folder, but those that a failed step should have replaced."""
    folder = setting.out / "runs"
    finished = [path.parent for path in sorted(folder.glob(f"*/{RECORD}")) if read_record(path.parent).finished]
    finished = [path for path in finished if path not in outdated]
    if not finished:
        return
    ran = {read_record(path).model.name.partition("-seed")[0] for path in finished}
    write_reasons(folder, {Absence(name): why for name, why in reasons.items() if name not in ran} | dict(failures))
    print("\ncheck the data, and write the tables", flush=True)
    if (report := check(setting.data, finished_only=True)).faults:
        raise CimnliError(f"{setting.data} has {len(report.faults)} faults. The first: {report.faults[0]}")
    tables([*finished, folder / NOT_RUN], setting.out / "tables", statistics=report.folder / STATISTICS)
