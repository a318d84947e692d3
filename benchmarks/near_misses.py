"""For each reasoning instruction, an outcome that nearly is the right one, as a scene to render."""

from dataclasses import replace
from random import Random

from cimnli.datasets.calls import Call
from cimnli.datasets.executor import right_outcome
from cimnli.datasets.outcome import Constraint, Outcome
from cimnli.generation.audit import solvers
from cimnli.generation.audit.reasoning_rules import clear_facts
from cimnli.generation.planning import target_scene
from cimnli.generation.reasoning.sequence import all_at_once
from cimnli.generation.streams import shuffled
from cimnli.generation.targets import TargetBuilder

OPPOSITE = {"left": "right", "right": "left", "front": "behind", "behind": "front"}


def another_object(problem, right, rng):
    """One that fits the same description."""
    if not problem.reference:
        return []
    rivals = problem.value(solvers.widened(problem.reference.inputs[0]))
    return problem.outcomes(problem.with_each(problem.reference, shuffled(rivals, rng)))


def one_left_out(problem, right, rng):
    """Of a set, a swap of colours, or the steps."""
    for index in shuffled(sorted(right.touched), rng) if len(right.touched) > 1 and not right.placed else ():
        changed = {k: values for k, values in right.changed.items() if k != index}
        yield Outcome(tuple(k for k in right.gone if k != index), changed)


def one_too_many(problem, right, rng):
    for index in shuffled([k for k in problem.facts.present if k not in right.touched], rng):
        values = next(iter(right.changed.values()), None)
        yield replace(right, changed={**right.changed, index: values}) if values else Outcome((*right.gone, index))


def the_other_branch(problem, right, rng):
    return problem.outcomes(problem.call.inputs[1:])


def the_wrong_order(problem, right, rng):
    return problem.outcomes([all_at_once(problem.call)])


def a_copy(problem, right, rng):
    return [Outcome(placed=tuple(replace(placed, origin=None) for placed in right.placed))]


def the_wrong_place(problem, right, rng):
    """Elsewhere on the wrong side, or beyond one of the two that it should stand between."""
    [placed] = right.placed
    relation, anchor, second = placed.constraints[0]
    for way in [OPPOSITE[relation]] if second is None else shuffled(list(OPPOSITE), rng):
        constraints = tuple(Constraint(way, each) for each in (anchor, second) if each is not None)
        yield Outcome(placed=(replace(placed, constraints=constraints),))


def the_other_swap(problem, right, rng):
    """Colours for places, and places for colours."""
    return problem.outcomes([replace(problem.call, function="swap_color" if right.placed else "swap_places")])


def the_near_miss(problem, right, rng):
    """An impossible instruction, carried out on an object that nearly fits."""
    subject = problem.call.inputs[0]
    return problem.outcomes(problem.with_each(subject, shuffled(problem.facts.present, rng)))


MISTAKES = {
    "chain": [another_object],
    "set": [one_left_out, one_left_out, one_too_many],
    "rank": [another_object],
    "borrow": [another_object],
    "condition": [the_other_branch],
    "move": [a_copy, the_wrong_place, another_object],
    "swap": [another_object, one_left_out, the_other_swap],
    "sequence": [the_wrong_order, the_wrong_order, one_left_out],
    "impossible": [the_near_miss],
}


def near_miss(split, instruction, size):
    """(the mistake's name, a scene of that size), or None if the scene has room for no mistake."""
    rng = Random(instruction.id)
    source = split.scenes[instruction.source].model_copy(update={"image_size": size})
    clear = clear_facts(split.domain, source)
    problem = solvers.Problem(Call.of(instruction.program), clear)
    right = right_outcome(instruction, clear, split.domain)
    builder = TargetBuilder(clear.floor, clear.solids)
    known = [list(clear.solids), [thing.solid for thing in split.scenes[instruction.target].objects]]
    for mistake in shuffled(MISTAKES[instruction.kind], rng):
        for outcome in mistake(problem, right, rng):
            solids = outcome != right and builder.build(outcome, rng)
            if solids and solids not in known:
                return mistake.__name__.replace("_", " "), target_scene(
                    split.domain, f"{instruction.id}-miss", source, solids
                )
    return None
