"""The rules that a source, its targets and their records keep. Each function yields what is wrong."""

import math
from collections.abc import Iterator, Sequence

from cimnli.datasets.executor import Facts, answer, execute
from cimnli.datasets.programs import Chain, Edit
from cimnli.datasets.records import Instruction, InstructionText, Question
from cimnli.datasets.scenes import RELATION_THRESHOLD, Scene, SceneObject, Stage, offset_along, relationships_of
from cimnli.datasets.vocabulary import ATTRIBUTE_OF, HARD_RELATIONS, NEAREST
from cimnli.generation.hard.chains import HardChainFinder, gives_away
from cimnli.generation.layout import MIN_VISIBLE_PIXELS, reach


def scene_faults(scene: Scene, *, imported: bool) -> Iterator[str]:
    """CLEVR's own layouts follow looser rules, so imported ones answer only for their relationships."""
    if scene.relationships != relationships_of(scene.objects):
        yield "its relationships don't follow from its positions"
    for index, thing in enumerate(() if imported else scene.objects):
        if thing.visible_pixels < MIN_VISIBLE_PIXELS:
            yield f"object {thing.id} shows only {thing.visible_pixels} pixels"
        if thing.position[2] != thing.look.scale:
            yield f"object {thing.id} is not on the ground"
        if _intersects(thing, scene.objects[:index]):
            yield f"object {thing.id} intersects another"


def instruction_faults(instruction: Instruction, source: Scene, target: Scene, *, hard: bool = False) -> Iterator[str]:
    try:
        edit, met = _followed(instruction, source)
    except (ValueError, LookupError) as error:
        yield f"its program fails: {error}"
        return
    if (edit.operation, edit.hops) != (instruction.operation, instruction.hops):
        yield f"its program is a {edit.hops}-hop {edit.operation}, not a {instruction.hops}-hop {instruction.operation}"
    yield from _chain_faults(edit.chain, met, source, hard)
    yield from _edit_faults(edit, source.objects[met[-1]], source, target)


def hard_text_faults(instruction: InstructionText, source: Scene) -> Iterator[str]:
    try:
        edit, met = _followed(instruction, source)
    except (ValueError, LookupError) as error:
        yield f"its program fails: {error}"
        return
    yield from _chain_faults(edit.chain, met, source, True)


def ends_from_any_start(chain: Chain, facts: Facts) -> list[int]:
    """With the first description replaced by "any object": where it ends from each start that leads anywhere."""
    ends = (facts.end_from(start, chain) for start in range(len(facts.attributes)))
    return [end for end in ends if end is not None]


def question_faults(question: Question, facts: Facts) -> Iterator[str]:
    try:
        if (truth := answer(question.program, facts)) != question.answer:
            yield f"its answer is {question.answer!r}, but its program gives {truth!r}"
    except (ValueError, LookupError) as error:
        yield f"its program fails: {error}"


def arrangement(scene: Scene) -> int:
    """Equal for two scenes with the same objects in the same places."""
    return hash(frozenset(map(_essence, scene.objects)))


def _followed(instruction: Instruction | InstructionText, source: Scene) -> tuple[Edit, list[int]]:
    """Its edit, and the objects that its chain meets."""
    outputs, edit = execute(instruction.program, Facts.of(source)), Edit.of(instruction.program)
    if edit.program() != instruction.program:
        raise ValueError("it is not one chain that ends in an edit")
    return edit, [found for node, found in zip(instruction.program, outputs, strict=True) if node.function == "unique"]


def _chain_faults(chain: Chain, met: list[int], source: Scene, hard: bool) -> Iterator[str]:
    facts = Facts.of(source)
    for description in chain.descriptions[1:]:
        if len(facts.matching(description)) < 2:
            yield f"the description {' '.join(description)!r} suffices alone"
    if len(set(met)) < len(met):
        yield "its chain meets an object twice"
    if not hard:
        yield from ["it has a hard relation, in a split that is not hard"] * chain.hard
    elif not chain.relations or not set(chain.relations) <= HARD_RELATIONS.keys():
        yield "it has no hop, or one that is not hard"
    else:
        yield from _hard_faults(chain, met, HardChainFinder(source.objects, source.camera))


def _hard_faults(chain: Chain, met: list[int], finder: HardChainFinder) -> Iterator[str]:
    if len(set(ends_from_any_start(chain, finder.facts))) < 2:
        yield "its first description can be skipped: from any object the chain ends at the same one"
    elif len((tail := finder.tail_of(chain)).ends) < 2 or tuple(met) not in tail.paths:
        yield "the split's rules allow its chain fewer than two ends, or not this one"
    for k, relation in enumerate(chain.relations):
        candidates = finder.facts.matching(chain.descriptions[k + 1])
        if relation == NEAREST and not finder.clearly_nearest(met[k], met[k + 1], candidates):
            yield f"hop {k + 1} has no clear nearest among two or more"
        if any(gives_away(description, relation) for description in chain.descriptions[k : k + 2]):
            yield f"a description states the attribute that hop {k + 1} compares"


def _edit_faults(edit: Edit, subject: SceneObject, source: Scene, target: Scene) -> Iterator[str]:
    if any(getattr(source, name) != getattr(target, name) for name in Stage.model_fields):
        yield "its source and target differ in camera, lights or noise seed"
    expected, found = ({thing.id: _essence(thing) for thing in scene.objects} for scene in (source, target))
    new = {ATTRIBUTE_OF[value]: value for value in edit.values}
    edited = [thing for thing in target.objects if thing.id == subject.id]
    if edit.operation == "remove":
        del expected[subject.id]
    elif edit.operation == "change":
        if subject.attributes | new == subject.attributes:
            yield "it changes nothing"
        expected[subject.id] = _essence(subject.model_copy(update={"attributes": subject.attributes | new}))
    else:
        edited = [thing for thing in target.objects if thing.id not in expected]
        if len(edited) != 1 or edited[0].attributes != new:
            yield "its target lacks the added object, or has several"
            return
        if offset_along(str(edit.placement), subject, edited[0]) <= RELATION_THRESHOLD:
            yield f"the added object is not {edit.placement} of its reference"
        expected[edited[0].id] = found[edited[0].id]
    if expected != found or len(found) != len(target.objects):
        yield "its target does not differ from its source by exactly the edit"
    for thing in edited:
        if _intersects(thing, [other for other in target.objects if other is not thing]):
            yield "the edited object intersects another"


def _essence(thing: SceneObject) -> tuple[object, ...]:
    return *thing.attributes.values(), *thing.position[:2], thing.rotation


def _intersects(thing: SceneObject, others: Sequence[SceneObject]) -> bool:
    own = reach(thing)
    return any(math.dist(thing.position[:2], other.position[:2]) < own + reach(other) for other in others)
