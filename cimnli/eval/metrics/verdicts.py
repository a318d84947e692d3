"""`success`, `edit_made` and `rest_kept`: the judge's verdicts."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm.auto import tqdm

from cimnli.datasets.kinds import KINDS
from cimnli.datasets.records import Instruction
from cimnli.datasets.scenes import Scene
from cimnli.errors import CimnliError
from cimnli.eval.attribution import failed_stage
from cimnli.eval.features import cached_rows
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.eval.predictions import Predictions
from cimnli.eval.summary import overall_mean
from cimnli.jobs.files import digest
from cimnli.judge.error_rates import close_error_rates
from cimnli.judge.faults import Fault
from cimnli.judge.judging import Judge
from cimnli.judge.verdict import VERSION, Verdict
from cimnli.learning.threads import map_sharing_cores

_NAMES = ("success", "edit_made", "rest_kept")
_MAX_WITH_A_PALETTE = 0.1  # a share of the outputs. A few may really have so few colours.


def _score(context: Context) -> Scores:
    with_palette = sum(arrival.palette for arrival in context.frames.arrivals.values())
    if with_palette > _MAX_WITH_A_PALETTE * len(context.examples):
        raise CimnliError(
            f"{with_palette} outputs were saved with a palette, whose bands would be judged as damage; "
            "save them in full colour"
        )
    judge = Judge(context.frames.sources, device=context.device)
    verdicts = _verdicts(judge, context)
    scores = Scores({name: [100.0 * getattr(verdict, name) for verdict in verdicts] for name in _NAMES})
    faults = [next(iter(verdict.faults), None) for verdict in verdicts]
    scores.columns["fault"] = [str(fault.kind) if fault else "" for fault in faults]
    scores.columns["reason"] = [fault.sentence if fault else "" for fault in faults]
    scores.columns["failed_as"] = [str(verdict.failure or "") for verdict in verdicts]
    scenes = (context.split.scenes[source] for source in context.sources)
    scores.columns["fault_boxes"] = list(map(_fault_boxes, faults, scenes))
    if any(stages := list(_stages(context, verdicts))):
        scores.columns["stage"] = stages
    scores.settings = {"weights_sha256": judge.weights_sha256}
    instructions = list({example.id: example.instruction for example in context.examples}.values())
    references = scores.references["success"] = _references(judge, instructions)
    if "oracle" in references:
        scores.notes["success"] = f"the judge accepts {references['oracle']:.1f}% of these examples' true targets"
    kinds = {example.instruction.kind for example in context.examples} & set(KINDS)
    if 0 < len(kinds) < len(KINDS):
        partial = f"all is the mean of only {len(kinds)} of the {len(KINDS)} kinds"
        scores.notes["success"] = ", and ".join(filter(None, [scores.notes.get("success"), partial]))
    return scores


def _verdicts(judge: Judge, context: Context) -> list[Verdict]:
    frames = context.frames
    verdicts = {key: Verdict.unjudged(fault) for key, fault in frames.failures.items()}
    verdicts |= dict.fromkeys(frames.declined, Verdict(edit_made=True, rest_kept=True, score=1.0, faults=()))
    drawn = [example for example in context.examples if example.key in frames.arrivals]
    found = map_sharing_cores(lambda e: judge.of_aligned(e.instruction, frames.for_the_judge(e.key)), drawn)
    found = tqdm(found, "judging", len(drawn), unit="edit", delay=1)
    verdicts |= zip((example.key for example in drawn), found, strict=True)
    return [verdicts[key] for key in context.keys]


def _stages(context: Context, verdicts: Sequence[Verdict]) -> Iterator[str]:
    predictions = Predictions(context.folder)
    for example, verdict in zip(context.examples, verdicts, strict=True):
        scene = context.split.scenes[example.instruction.source]
        one_edit = example.instruction.kind in (None, "chain")  # the stages are those of the paper's pipeline
        reasoning = predictions.reasoning(example.key) if one_edit and not verdict.success else None
        yield (
            failed_stage(context.split.domain, scene, example.instruction.program, reasoning, verdict)
            if reasoning
            else ""
        )


def _fault_boxes(fault: Fault | None, scene: Scene) -> str:
    """Around what it concerns, in the dataset's pixels, as JSON."""
    if not fault:
        return ""
    if fault.box:
        return json.dumps([(np.array(fault.box) * np.tile(scene.image_size, 2)).round().astype(int).tolist()])
    return json.dumps([scene.objects[index].box for index in fault.objects]) if fault.objects else ""


def _references(judge: Judge, instructions: Sequence[Instruction]) -> dict[str, float]:
    """The `success` of returning the source, and of the true targets. Every run on these instructions shares them."""
    split = judge.split
    ids = [instruction.id for instruction in instructions]
    name = f"judge{VERSION}-{digest(judge.weights_sha256)[:16]}"

    def of_sources() -> Iterator[NDArray[np.float32]]:
        yield np.array([[judge.sees_the_edit_in_its_source(i)] for i in instructions], np.float32)

    def of_targets() -> Iterator[NDArray[np.float32]]:
        verdicts = map_sharing_cores(lambda i: judge.of_output(i, split.image(i.target)), instructions)
        for verdict in tqdm(verdicts, "judging true targets", len(instructions), unit="edit", delay=1):
            yield np.array([[verdict.success]], np.float32)

    accepted = pd.DataFrame({"copy": cached_rows(f"{name}-copy", split, ids, of_sources)[:, 0]})
    recorded = close_error_rates()
    if split.benchmark and (recorded.version, recorded.weights_sha256) == (VERSION, judge.weights_sha256):
        accepted["oracle"] = [each not in recorded.rejected[split.benchmark] for each in ids]
    elif split.has_targets:
        accepted["oracle"] = cached_rows(name, split, ids, of_targets)[:, 0]
    kinds = pd.DataFrame({"kind": [i.kind for i in instructions]} if split.entry.reasoning else {})
    means = {model: 100 * float(overall_mean(kinds, accepted[model].astype(float))) for model in accepted}
    return {model: round(mean, 4) for model, mean in means.items() if not np.isnan(mean)}


VERDICTS = Metric(_NAMES, VERSION, _score, details=("failed_as", "fault", "reason", "stage", "fault_boxes"))
