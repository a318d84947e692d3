"""`edit_made`, `rest_kept`, `success` and `rsim`: all that rests on the inspector."""

from collections import defaultdict
from itertools import groupby
from typing import Any

from tqdm.auto import tqdm

from cimnli.eval.attribution import failed_stage
from cimnli.eval.features import dataset_features
from cimnli.eval.inspector.network import Inspector, Reading
from cimnli.eval.inspector.verdict import Verdict, judge
from cimnli.eval.metrics.context import Context, Scores
from cimnli.eval.metrics.rsim import relational_similarity


def score(context: Context) -> Scores:
    inspector, split = Inspector(device=context.device), context.split
    # Up to the last example, so that --limit stays quick. Every run on them shares these readings.
    scenes = split.scene_ids[: split.scene_ids.index(context.targets[-1]) + 1]
    scenes = [name for name in scenes if split.has_targets or not split.scenes[name].source]
    found = dict(zip(scenes, dataset_features(inspector, split, scenes), strict=True))

    def reading(name: str) -> Reading:
        return inspector.read(split.image(name), split.scenes[name].camera, found[name])

    columns: dict[str, list[Any]] = defaultdict(list)
    accepted = 0
    examples = tqdm(context.examples, desc="inspecting", unit="edit", delay=1)
    for source_id, siblings in groupby(examples, lambda example: example.instruction.source):
        scene = split.scenes[source_id]
        source = reading(source_id)
        for example in siblings:
            program, failure = example.instruction.program, context.predictions.failure(example.id)
            output = None if failure else inspector.read(context.predictions.image(example.id), scene.camera)
            verdict = judge(scene, program, source, output) if output else Verdict(False, False, str(failure))
            for metric in ("edit_made", "rest_kept", "success"):
                columns[metric].append(100.0 * getattr(verdict, metric))
            columns["reason"].append(verdict.reason)
            reasoning = None if verdict.success else context.predictions.reasoning(example.id)
            columns["stage"].append(failed_stage(scene, program, reasoning, verdict) if reasoning else "")
            if split.has_targets:
                target = reading(example.instruction.target)
                columns["rsim"].append(relational_similarity(output.sightings if output else [], target.sightings))
                accepted += judge(scene, program, source, target).success
    if not any(columns["stage"]):
        del columns["stage"]
    if not split.has_targets:
        return Scores(dict(columns), notes={"rsim": "the split has no target images"})
    ceiling = 100 * accepted / len(context.examples)
    return Scores(
        dict(columns), notes={"success": f"the inspector accepts {ceiling:.1f}% of these examples' true targets"}
    )
