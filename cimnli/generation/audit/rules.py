"""The rules that a source, its targets and their records keep. Each function yields what is wrong."""

import math
from collections.abc import Iterator, Mapping, Sequence

from cimnli.datasets.choices import Choices
from cimnli.datasets.domain import NEAREST, Domain, is_hard
from cimnli.datasets.executor import Facts, answer, execute
from cimnli.datasets.operations import Edit, edit_of
from cimnli.datasets.outcome import Outcome
from cimnli.datasets.programs import Chain, Program
from cimnli.datasets.records import Instruction, InstructionText, Question
from cimnli.datasets.scenes import (
    RELATION_THRESHOLD,
    Difference,
    Scene,
    SceneObject,
    Setup,
    relationships_of,
)
from cimnli.generation import rig
from cimnli.generation.hard.chains import HardChainFinder
from cimnli.generation.layout import MIN_VISIBLE_PIXELS, posed, too_hidden


def scene_faults(domain: Domain, scene: Scene, *, imported: bool) -> Iterator[str]:
    """CLEVR's own layouts follow looser rules, so imported ones answer only for their relationships."""
    if scene.directions != rig.directions(scene) or not rig.shows(scene.camera, scene.turn):
        yield "its directions are not the camera's"
    if scene.relationships != relationships_of(scene.objects, rig.directions_of(scene, domain.relations)):
        yield "its relationships don't follow from its positions"
    yield from (f"object {thing.id} is hidden too far" for thing in too_hidden(domain, scene.objects, scene.camera))
    for index, thing in enumerate(() if imported else scene.objects):
        if thing.visible_pixels < MIN_VISIBLE_PIXELS:
            yield f"object {thing.id} shows only {thing.visible_pixels} pixels"
        if thing.position[2] != thing.look.lift:
            yield f"object {thing.id} is not on the ground"
        if not _same_angle(thing.rotation, posed(thing.look, thing.rotation)):
            yield f"object {thing.id} is not turned the way that it is said to face"
        if _intersects(thing, scene.objects[:index]):
            yield f"object {thing.id} intersects another"


def instruction_faults(
    domain: Domain, instruction: Instruction, source: Scene, target: Scene, *, hard: bool = False
) -> Iterator[str]:
    try:
        edit, met = _followed(domain, instruction, source)
    except (ValueError, LookupError) as error:
        yield f"its program fails: {error}"
        return
    if (edit.name, edit.hops) != (instruction.operation, instruction.hops):
        yield f"its program is a {edit.hops}-hop {edit.name}, not a {instruction.hops}-hop {instruction.operation}"
    yield from _chain_faults(domain, edit.chain, met, source, hard)
    yield from outcome_faults(edit.outcome(met[-1], Facts.of(source)), source, target)


def choice_faults(domain: Domain, choices: Choices, instruction: Instruction, *scenes: Scene) -> Iterator[str]:
    """Against what its split's preset asked for."""
    if choices.operations and instruction.operation not in choices.operations:
        yield f"it is a {instruction.operation}, which its split doesn't allow"
    if choices.hops and instruction.hops not in choices.hops:
        yield f"it has {instruction.hops} hops, which its split doesn't allow"
    yield from relation_faults(domain, choices, instruction.program)
    for scene in scenes:
        held_out = (thing for thing in scene.objects if not choices.allows(thing.attributes))
        yield from (f"{scene.id} has a {' '.join(thing.attributes.values())}, which is held out" for thing in held_out)


def relation_faults(domain: Domain, choices: Choices, program: Program) -> Iterator[str]:
    used = {word for node in program for word in (node.function, *node.value_inputs)} & domain.all_relations.keys()
    for relation in sorted(used - {*choices.directions_in(domain), *choices.hard_relations_in(domain)}):
        yield f"it has the relation {relation}, which its split doesn't allow"


def hard_text_faults(domain: Domain, instruction: InstructionText, source: Scene) -> Iterator[str]:
    try:
        edit, met = _followed(domain, instruction, source)
    except (ValueError, LookupError) as error:
        yield f"its program fails: {error}"
        return
    yield from _chain_faults(domain, edit.chain, met, source, True)


def ends_from_any_start(chain: Chain, facts: Facts) -> list[int]:
    """With the first description replaced by "any object": where it ends from each start that leads anywhere."""
    ends = (facts.end_from(start, chain) for start in range(len(facts.attributes)))
    return [end for end in ends if end is not None]


def question_faults(domain: Domain, question: Question, facts: Facts) -> Iterator[str]:
    try:
        if (truth := answer(question.program, facts, domain)) != question.answer:
            yield f"its answer is {question.answer!r}, but its program gives {truth!r}"
    except (ValueError, LookupError) as error:
        yield f"its program fails: {error}"


def arrangement(scene: Scene) -> int:
    """Equal for two scenes with the same objects in the same places."""
    return hash(frozenset((*_state(thing), thing.rotation) for thing in scene.objects))


def _followed(domain: Domain, instruction: Instruction | InstructionText, source: Scene) -> tuple[Edit, list[int]]:
    """Its edit, and the objects that its chain meets."""
    outputs = execute(instruction.program, Facts.of(source), domain)
    edit = edit_of(instruction.program, domain)
    if edit.program(domain) != instruction.program:
        raise ValueError("it is not one chain that ends in an edit")
    return edit, [found for node, found in zip(instruction.program, outputs, strict=True) if node.function == "unique"]


def _chain_faults(domain: Domain, chain: Chain, met: list[int], source: Scene, hard: bool) -> Iterator[str]:
    facts = Facts.of(source)
    for description in chain.descriptions[1:]:
        if len(facts.matching(description)) < 2:
            yield f"the description {' '.join(description)!r} suffices alone"
    if len(set(met)) < len(met):
        yield "its chain meets an object twice"
    if not hard:
        yield from ["it has a hard relation, in a split that is not hard"] * chain.hard
    elif not chain.relations or not all(map(is_hard, chain.relations)):
        yield "it has no hop, or one that is not hard"
    else:
        yield from _hard_faults(chain, met, HardChainFinder(domain, source.objects, source))


def _hard_faults(chain: Chain, met: list[int], finder: HardChainFinder) -> Iterator[str]:
    if len(set(ends_from_any_start(chain, finder.facts))) < 2:
        yield "its first description can be skipped: from any object the chain ends at the same one"
    elif len((tail := finder.tail_of(chain)).ends) < 2 or tuple(met) not in tail.paths:
        yield "the split's rules allow its chain fewer than two ends, or not this one"
    for k, relation in enumerate(chain.relations):
        candidates = finder.facts.matching(chain.descriptions[k + 1])
        if relation == NEAREST and not finder.clearly_nearest(met[k], met[k + 1], candidates):
            yield f"hop {k + 1} has no clear nearest among two or more"
        if any(finder.gives_away(description, relation) for description in chain.descriptions[k : k + 2]):
            yield f"a description states the attribute that hop {k + 1} compares"


def outcome_faults(outcome: Outcome, source: Scene, target: Scene) -> Iterator[str]:
    if any(getattr(source, name) != getattr(target, name) for name in Setup.model_fields):
        yield "its source and target differ in camera, lights or noise seed"
    before, after = ([thing.solid for thing in scene.objects] for scene in (source, target))
    if target.difference not in (None, Difference.between(before, after)):
        yield "its target's record misstates how it differs from the source"
    if any(values.items() <= source.objects[index].attributes.items() for index, values in outcome.changed.items()):
        yield "it changes nothing"

    staying = {index: thing for index, thing in enumerate(source.objects) if index not in outcome.vacated}
    expected = {thing.id: _state(thing, outcome.changed.get(index)) for index, thing in staying.items()}
    arrivals = [thing for thing in target.objects if thing.id not in expected]
    if outcome.placed and [thing.attributes for thing in arrivals] != [placed.attributes for placed in outcome.placed]:
        yield "its target lacks the placed object, or has several"
        return
    for placed, thing in zip(outcome.placed, arrivals, strict=False):
        expected[thing.id if placed.origin is None else source.objects[placed.origin].id] = _state(thing)
        for constraint in placed.constraints:
            places = [other.position for other in source.objects]
            if constraint.slack(thing.position, places, source.directions) <= RELATION_THRESHOLD:
                yield f"the placed object is not {constraint.relation} of its reference"
    found = {thing.id: _state(thing) for thing in target.objects}
    rotations = {thing.id: thing.rotation for thing in staying.values()}
    turned = (not _same_angle(t.rotation, posed(t.look, rotations.get(t.id, t.rotation))) for t in target.objects)
    if expected != found or len(found) != len(target.objects) or any(turned):
        yield "its target does not differ from its source by exactly the edit"

    changed_ids = {source.objects[index].id for index in outcome.changed}
    for thing in (*arrivals, *(thing for thing in target.objects if thing.id in changed_ids)):
        if _intersects(thing, [other for other in target.objects if other is not thing]):
            yield "the edited object intersects another"


def _state(thing: SceneObject, new_values: Mapping[str, str] | None = None) -> tuple[object, ...]:
    """Its attributes, and its place on the ground."""
    return *{**thing.attributes, **(new_values or {})}.values(), *thing.position[:2]


def _same_angle(first: float, second: float) -> bool:
    return abs(first - second) < 1e-3  # records round them


def _intersects(thing: SceneObject, others: Sequence[SceneObject]) -> bool:
    return any(
        math.dist(thing.position[:2], other.position[:2]) < thing.look.reach + other.look.reach for other in others
    )
