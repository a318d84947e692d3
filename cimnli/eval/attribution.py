"""Which stage of a model that explains itself caused a failure, judged against the true scene and program."""

from collections.abc import Sequence

import torch
from scipy.optimize import linear_sum_assignment

from cimnli.datasets.domain import Domain
from cimnli.datasets.executor import Facts, ProgramError, execute, outcome_of
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.programs import Program
from cimnli.datasets.scenes import Scene, SceneObject
from cimnli.eval.predictions import Reasoning
from cimnli.judge.faults import FaultKind
from cimnli.judge.verdict import Verdict
from cimnli.learning.detector import area, box_iou, intersection_area
from cimnli.models import SeenObject

STAGES = ("detection", "concepts", "parsing", "manipulation", "drawing")
_SAME_OBJECT = 0.5  # IoU
_BURIED = 0.7  # the share of the smaller box that an added object has in common with another
_MISPLACED = (FaultKind.WRONG_SIDE, FaultKind.NO_ROOM, FaultKind.GONE_NOT_CHANGED)


def failed_stage(domain: Domain, scene: Scene, program: Program, reasoning: Reasoning, verdict: Verdict) -> str:
    """One of STAGES. A fault in perception counts only if it led astray, or is in the object that the verdict names."""
    facts = Facts.of(scene)
    outcome = outcome_of(program, facts, domain)
    subject = execute(program, facts, domain)[-1]
    if not _means_the_same(reasoning.program, program, facts, domain):
        return "parsing"
    true_of = _matches(scene, reasoning)
    all_found = len(true_of) == len(scene.objects) == len(reasoning.objects)
    if len(reasoning.steps) < len(reasoning.program) or true_of.get(reasoning.steps[-1][0]) != subject:
        return "concepts" if all_found else "detection"
    seen = {true: reasoning.objects[index].attributes for index, true in true_of.items()}
    for index, values in outcome.changed.items():
        misread = index in seen and {**seen[index], **values} != {**facts.attributes[index], **values}
        if misread and not verdict.edit_made:
            return "concepts"
    named = verdict.faults[0].objects
    imagined = len(reasoning.objects) > len(true_of) and verdict.faults[0].kind == FaultKind.EXTRA_OBJECT
    if imagined or any(i not in seen for i in named):
        return "detection"
    if verdict.edit_made and any(seen[i] != facts.attributes[i] for i in named):
        return "concepts"
    if (outcome.changed or outcome.placed) and not _planned_well(scene, outcome, reasoning, verdict):
        return "manipulation"
    return "drawing"


def _means_the_same(parsed: Program, true: Program, facts: Facts, domain: Domain) -> bool:
    """The same edit of the same object, since a direct wording has another program than the instruction's."""
    try:
        return (
            bool(parsed)
            and (parsed[-1].function, parsed[-1].value_inputs) == (true[-1].function, true[-1].value_inputs)
            and execute(parsed, facts, domain)[-1] == execute(true, facts, domain)[-1]
        )
    except ProgramError:
        return False


def _matches(scene: Scene, reasoning: Reasoning) -> dict[int, int]:
    """The true object of each seen one that has one."""
    ious = box_iou(_boxes(reasoning.objects)[:, None], _boxes(scene.objects)).numpy()
    pairs = zip(*linear_sum_assignment(ious, maximize=True), strict=True)
    return {int(i): int(j) for i, j in pairs if ious[i, j] > _SAME_OBJECT}


def _planned_well(scene: Scene, outcome: Outcome, reasoning: Reasoning, verdict: Verdict) -> bool:
    if verdict.faults[0].kind in (*_MISPLACED, FaultKind.REFUSED):
        return False
    if reasoning.edited is None:  # the model doesn't say
        return True
    wanted = [{**scene.objects[index].attributes, **values} for index, values in outcome.changed.items()]
    wanted += [dict(placed.attributes) for placed in outcome.placed]
    box, others = _boxes([reasoning.edited]), _boxes(scene.objects)
    shared = intersection_area(box, others)
    smaller = area(box).minimum(area(others))
    return reasoning.edited.attributes in wanted and not (outcome.placed and (shared > _BURIED * smaller).any())


def _boxes(things: Sequence[SeenObject | SceneObject]) -> torch.Tensor:
    return torch.tensor([thing.box for thing in things], dtype=torch.float).reshape(-1, 4)
