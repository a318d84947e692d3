"""Holds what the judge has read against an Outcome. It needs no target image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from cimnli.datasets.domain import Domain
from cimnli.datasets.outcome import Outcome
from cimnli.judge.boxes import region
from cimnli.judge.edits import BEGUN, Demand, check_demands
from cimnli.judge.failures import sort_failure
from cimnli.judge.faults import Fault, FaultKind
from cimnli.judge.inspector import Sighting
from cimnli.judge.marks import Marks, find_marks
from cimnli.judge.pairing import MAX_DRIFT, Pairing, spelled
from cimnli.judge.reading import Reading
from cimnli.judge.sharpness import MARGIN, sharpness
from cimnli.judge.sources import Source
from cimnli.judge.verdict import Verdict, preserved
from cimnli.judge.whole_picture import whole_picture_faults

MAX_CROPPED = 0.1  # the share of an object that a crop may cut off
MIN_OBJECT_SHARPNESS = 0.65  # against the source's. One object varies more than the picture as a whole.
_AT_THE_EDGE = 4  # pixels between an edited object and a crop's edge, within which it may be cut
_MAX_MOVE = 3 * MAX_DRIFT  # within which an unknown object is a missing one that has moved
_LEFT_IF_BARELY_MARKED, _LEFT_IF_ALL_MARKED = 0.6, 0.3  # the share of an edit's progress that artifacts leave

# Where an edit was not begun, the first of these faults of the rest says where it went instead.
_ASTRAY = {
    (FaultKind.NOT_REMOVED, FaultKind.REMOVED_OTHER): FaultKind.REMOVED_WRONG_OBJECT,
    (FaultKind.NOT_CHANGED, FaultKind.CHANGED_OTHER): FaultKind.CHANGED_WRONG_OBJECT,
    (FaultKind.NOT_MOVED, FaultKind.MOVED_OTHER): FaultKind.MOVED_WRONG_OBJECT,
}


def compare(domain: Domain, outcome: Outcome, source: Source, output: Reading) -> Verdict:
    pairing = Pairing(source, output.image, output.sightings, output.source_sightings)
    demands = check_demands(domain, outcome, pairing)
    others = [index for index in range(len(pairing.things)) if index not in (*outcome.vacated, *outcome.changed)]
    marks = find_marks(source, output, demands)
    if fault := _cropped(source, output, pairing, demands, marks) or _lost(pairing, others):
        return Verdict.unjudged(fault, output.alignment, output.tone)

    kept = [index for index in others if pairing.present(index)]
    ratios = sharpness(output.image, source.boxes[kept]) / source.sharpness[kept]
    whole = list(whole_picture_faults(source, output, marks, ratios.tolist()))
    of_objects = list(_object_faults(pairing, demands, others))
    damage = [*whole, *of_objects]
    if not whole:  # which mark nearly everything
        blurred = [index for index, ratio in zip(kept, ratios, strict=True) if ratio < MIN_OBJECT_SHARPNESS]
        damage += _surface_faults(pairing, marks, _clear_of(demands, blurred, source), damage)
    demands = [_with_drawing(demand, marked, outcome) for demand, marked in zip(demands, marks.edits, strict=True)]
    unmet = [_around(demand.fault, demand.drawn, source) for demand in demands if demand.fault]
    if of_objects and not demands:
        unmet = [replace(of_objects[0], kind=FaultKind.EDITED_ANYWAY, detail=of_objects[0].sentence)]

    faults = [*unmet, *damage]
    if whole:
        faults.sort(key=lambda fault: fault not in whole)
    elif unmet and damage and (kind := _ASTRAY.get((unmet[0].kind, damage[0].kind))):
        faults = [replace(damage[0], kind=kind), *unmet[1:], *damage[1:]]
    progress = fmean([demand.progress for demand in demands] or [not unmet])
    score = progress * preserved(damage)
    failure, main = sort_failure(faults, score, rest_kept=not damage) if faults else (None, None)
    faults.sort(key=lambda fault: fault is not main)
    return Verdict(not unmet, not damage, score, tuple(faults), output.alignment, output.tone, failure)


def _lost(pairing: Pairing, others: Sequence[int]) -> Fault | None:
    """A blank or unrelated image has not removed anything in particular."""
    gone = tuple(index for index in others if not pairing.present(index))
    return Fault(FaultKind.LOST_SCENE, gone, "most of its objects are gone") if 2 * len(gone) > len(others) else None


def _cropped(
    source: Source, output: Reading, pairing: Pairing, demands: Sequence[Demand], marks: Marks
) -> Fault | None:
    shown = output.alignment.shown(source.image.size, with_rim=True)
    areas = np.bincount(source.labels.ravel())[1:]
    lost = np.bincount(source.labels[~shown], minlength=len(areas) + 1)[1:]
    if cut := tuple(np.flatnonzero(lost > MAX_CROPPED * areas).tolist()):
        return Fault(FaultKind.CROPPED_OBJECT, cut, pairing.name(cut[0]))
    # The edited object's whole outline is not known, so it counts as cut if it is faulty and touches the crop's edge.
    for demand, marked in zip(demands, marks.edits, strict=True):
        faulty = demand.progress and (demand.fault or marked)
        if faulty and demand.drawn and not shown[region(demand.drawn.box, _AT_THE_EDGE)].all():
            return Fault(FaultKind.CROPPED_OBJECT, (), "the edited one")
    return None


def _object_faults(pairing: Pairing, demands: Sequence[Demand], others: Sequence[int]) -> Iterator[Fault]:
    extras = [extra for extra in pairing.extras if all(extra is not demand.drawn for demand in demands)]
    for index in others:
        thing = pairing.things[index]
        if not pairing.present(index):
            alike = [extra for extra in extras if extra.attributes == thing.attributes]
            near = [extra for extra in extras if math.dist(extra.ground, thing.position[:2]) <= _MAX_MOVE]
            moved = next(iter(alike + near), None)
            extras = [extra for extra in extras if extra is not moved]
            yield Fault(FaultKind.MOVED_OTHER if moved else FaultKind.REMOVED_OTHER, (index,), pairing.name(index))
        elif pairing.altered(index):
            yield Fault(FaultKind.CHANGED_OTHER, (index,), pairing.name(index))
    for extra in extras:
        yield _around(Fault(FaultKind.EXTRA_OBJECT, (), f"a {spelled(extra.attributes)}"), extra, pairing.source)


def _around(fault: Fault, drawn: Sighting | None, source: Source) -> Fault:
    return replace(fault, box=tuple((drawn.box / np.tile(source.image.size, 2)).tolist())) if drawn else fault


def _clear_of(demands: Sequence[Demand], objects: Sequence[int], source: Source) -> list[int]:
    """Those objects whose surroundings the edit leaves alone. Any other's box has gained or lost edges."""
    edited = np.zeros(source.labels.shape, bool)
    for demand in demands:
        if demand.subject is not None:
            edited |= source.labels == demand.subject + 1
        if demand.drawn:
            edited[region(demand.drawn.box)] = True
    return [index for index in objects if not edited[region(source.boxes[index], MARGIN)].any()]


def _surface_faults(pairing: Pairing, marks: Marks, smeared: Sequence[int], known: Sequence[Fault]) -> list[Fault]:
    """An object that has a fault already gets no second one."""
    faulty = {index for fault in known for index in fault.objects}
    kinds = dict.fromkeys(smeared, FaultKind.SMEARED_OTHER) | dict.fromkeys(marks.objects, FaultKind.MARKED_OTHER)
    faults = [Fault(kind, (index,), pairing.name(index)) for index, kind in kinds.items() if index not in faulty]
    return [*faults, Fault(FaultKind.MARKED_FLOOR)] if marks.floor else faults


def _with_drawing(demand: Demand, marked: float, outcome: Outcome) -> Demand:
    """Artifacts at an edit's place spoil it. If it wasn't made, they show that it was begun in the right place."""
    if not marked:
        return demand
    emptied = set(outcome.vacated) - {placed.replaces for placed in outcome.placed}
    kind = FaultKind.LEFT_TRACE if demand.subject in emptied else FaultKind.BADLY_DRAWN
    fault = Fault(kind, () if demand.subject is None else (demand.subject,), demand.name)
    if demand.progress == 0:
        return replace(demand, fault=fault, progress=BEGUN)
    left = _LEFT_IF_BARELY_MARKED + (_LEFT_IF_ALL_MARKED - _LEFT_IF_BARELY_MARKED) * marked
    return replace(demand, fault=demand.fault or fault, progress=demand.progress * left)
