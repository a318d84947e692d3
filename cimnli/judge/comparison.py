"""Holds what the judge has read against what was asked for. It needs no target image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.programs import Edit, Program
from cimnli.judge.boxes import region
from cimnli.judge.edits import Attempt, find_attempt
from cimnli.judge.faults import Fault, FaultKind
from cimnli.judge.marks import Marks, find_marks
from cimnli.judge.pairing import MAX_DRIFT, Pairing
from cimnli.judge.reading import Reading
from cimnli.judge.sources import Source
from cimnli.judge.verdict import Verdict, preserved
from cimnli.judge.whole_picture import whole_picture_faults

MAX_CROPPED = 0.1  # the share of an object that a crop may cut off

# Where an edit was not begun, the first of these faults of the rest says where it went instead.
_ASTRAY = {
    (FaultKind.NOT_REMOVED, FaultKind.REMOVED_OTHER): FaultKind.REMOVED_WRONG_OBJECT,
    (FaultKind.NOT_CHANGED, FaultKind.CHANGED_OTHER): FaultKind.CHANGED_WRONG_OBJECT,
}


def compare(program: Program, source: Source, output: Reading) -> Verdict:
    edit = Edit.of(program)
    selected = execute(program, Facts.of(source.scene))[-1]
    pairing = Pairing(source, output)
    attempt = find_attempt(edit, selected, pairing)
    others = [index for index in range(len(pairing.things)) if index != attempt.subject]
    marks = find_marks(source, output, attempt)
    if fault := _cropped(source, output, pairing, attempt, marks) or _lost(pairing, others):
        return Verdict.unjudged(fault, output.alignment, output.tone)

    whole = list(whole_picture_faults(source, output, marks, [i for i in others if pairing.present(i)]))
    damage = [*whole, *_object_faults(pairing, attempt, others)]
    if not whole:  # which mark nearly everything
        damage += _mark_faults(pairing, marks, damage)
    attempt = _with_drawing(attempt, edit, marks, pairing)

    faults = [attempt.fault, *damage] if attempt.fault else damage
    if whole:
        faults.sort(key=lambda fault: fault not in whole)
    elif attempt.fault and damage and (kind := _ASTRAY.get((attempt.fault.kind, damage[0].kind))):
        faults = [replace(damage[0], kind=kind), *damage[1:]]
    score = attempt.progress * preserved(damage)
    return Verdict(attempt.fault is None, not damage, score, tuple(faults), output.alignment, output.tone)


def _lost(pairing: Pairing, others: Sequence[int]) -> Fault | None:
    """A blank or unrelated image has not removed anything in particular."""
    gone = tuple(index for index in others if not pairing.present(index))
    return Fault(FaultKind.LOST_SCENE, gone, "most of its objects are gone") if 2 * len(gone) > len(others) else None


def _cropped(source: Source, output: Reading, pairing: Pairing, attempt: Attempt, marks: Marks) -> Fault | None:
    shown = output.alignment.shown(source.image.size, with_rim=True)
    areas = np.bincount(source.labels.ravel())[1:]
    lost = np.bincount(source.labels[~shown], minlength=len(areas) + 1)[1:]
    if cut := tuple(np.flatnonzero(lost > MAX_CROPPED * areas).tolist()):
        return Fault(FaultKind.CROPPED_OBJECT, cut, pairing.name(cut[0]))
    # The edited object's whole outline is not known, so it counts as cut if it is faulty and touches the crop's edge.
    if attempt.drawn and attempt.progress and (attempt.fault or marks.edit):
        at_edge = not shown[region(attempt.drawn.box, 4)].all()
        return Fault(FaultKind.CROPPED_OBJECT, (), "the edited one") if at_edge else None
    return None


def _object_faults(pairing: Pairing, attempt: Attempt, others: Sequence[int]) -> Iterator[Fault]:
    extras = [extra for extra in pairing.extras if extra is not attempt.drawn]
    for index in others:
        thing = pairing.things[index]
        if not pairing.present(index):
            alike = [extra for extra in extras if extra.values == tuple(thing.attributes.values())]
            near = [extra for extra in extras if math.dist(extra.ground, thing.position[:2]) <= 3 * MAX_DRIFT]
            moved = next(iter(alike + near), None)
            extras = [extra for extra in extras if extra is not moved]
            yield Fault(FaultKind.MOVED_OTHER if moved else FaultKind.REMOVED_OTHER, (index,), pairing.name(index))
        elif pairing.altered(index):
            yield Fault(FaultKind.CHANGED_OTHER, (index,), pairing.name(index))
    for extra in extras:
        yield Fault(FaultKind.EXTRA_OBJECT, (), f"a {' '.join(extra.values)}")


def _mark_faults(pairing: Pairing, marks: Marks, known: Sequence[Fault]) -> list[Fault]:
    """An object that has a fault already gets no second one."""
    faulty = {index for fault in known for index in fault.objects}
    faults = [Fault(FaultKind.MARKED_OTHER, (i,), pairing.name(i)) for i in marks.objects if i not in faulty]
    return [*faults, Fault(FaultKind.MARKED_FLOOR)] if marks.floor else faults


def _with_drawing(attempt: Attempt, edit: Edit, marks: Marks, pairing: Pairing) -> Attempt:
    """Artifacts at the edit's place spoil it. If it wasn't made, they show that it was begun in the right place."""
    if not marks.edit:
        return attempt
    objects = () if attempt.subject is None else (attempt.subject,)
    name = f"the {' '.join(edit.values)}" if attempt.subject is None else pairing.name(attempt.subject)
    fault = Fault(FaultKind.LEFT_TRACE if edit.operation == "remove" else FaultKind.BADLY_DRAWN, objects, name)
    if attempt.progress == 0:
        return replace(attempt, fault=fault, progress=0.1)
    return replace(attempt, fault=attempt.fault or fault, progress=attempt.progress * (0.6 - 0.3 * marks.edit))
