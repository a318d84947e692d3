"""`success`, `edit_made` and `rest_kept`: the judge's verdicts."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from cimnli.datasets.kinds import KINDS
from cimnli.datasets.records import Instruction
from cimnli.errors import CimnliError
from cimnli.eval.attribution import failed_stage
from cimnli.eval.features import cached_rows
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.eval.predictions import Predictions
from cimnli.jobs.files import digest
from cimnli.jobs.pools import map_in_threads
from cimnli.judge.error_rates import close_error_rates
from cimnli.judge.judging import CHUNK, VERSION, Judge
from cimnli.judge.verdict import Verdict

_NAMES = ("success", "edit_made", "rest_kept")
_MAX_WITH_A_PALETTE = 0.1  # a share of the outputs. A few may really have so few colours.


def _score(context: Context) -> Scores:
    with_palette = sum(arrival.palette for arrival in context.frames.arrivals.values())
    if with_palette > _MAX_WITH_A_PALETTE * len(context.examples):
        raise CimnliError(
            f"{with_palette} outputs were saved with a palette, whose bands would be judged as damage; "
            "save them in full colour"
        )
    judge = Judge(context.split.root, context.split.name, device=context.device)
    verdicts = _verdicts(judge, context)
    scores = Scores({name: [100.0 * getattr(verdict, name) for verdict in verdicts] for name in _NAMES})
    scores.columns["fault"] = [str(verdict.faults[0].kind) if verdict.faults else "" for verdict in verdicts]
    scores.columns["reason"] = [verdict.reason for verdict in verdicts]
    if any(stages := list(_stages(context, verdicts))):
        scores.columns["stage"] = stages
    scores.settings = {"weights_sha256": judge.weights_sha256}
    if context.split.has_targets:
        ceiling = _ceiling(judge, list({example.id: example.instruction for example in context.examples}.values()))
        scores.notes["success"] = f"the judge accepts {ceiling:.1f}% of these examples' true targets"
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
    with tqdm(desc="judging", total=len(drawn), unit="edit", delay=1) as bar:
        for start in range(0, len(drawn), CHUNK):
            chunk = drawn[start : start + CHUNK]
            keys = [example.key for example in chunk]
            found = judge.of_aligned([e.instruction for e in chunk], list(map_in_threads(frames.aligned, keys)))
            verdicts |= zip(keys, found, strict=True)
            bar.update(len(chunk))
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


def _ceiling(judge: Judge, instructions: Sequence[Instruction]) -> float:
    """The percentage of their true targets that the judge accepts. Every run on them shares it."""
    if judge.split.benchmark:
        recorded = close_error_rates()
        if (recorded.version, recorded.weights_sha256) == (VERSION, judge.weights_sha256):
            return 100 * fmean(i.id not in recorded.rejected[judge.split.benchmark] for i in instructions)

    def accepted() -> Iterator[NDArray[np.float32]]:
        for start in tqdm(range(0, len(instructions), CHUNK), "judging true targets", unit="batch", delay=1):
            chunk = instructions[start : start + CHUNK]
            verdicts = judge([i.id for i in chunk], [judge.split.image(i.target) for i in chunk])
            yield np.array([[verdict.success] for verdict in verdicts], np.float32)

    name = f"judge{VERSION}-{digest(judge.weights_sha256)[:16]}"
    return 100 * float(cached_rows(name, judge.split, [i.target for i in instructions], accepted).mean())


VERDICTS = Metric(_NAMES, VERSION, _score, details=("fault", "reason", "stage"))
