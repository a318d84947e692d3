"""An operation is one class. The generator, `check` and the judge need no word of these two."""

from dataclasses import dataclass

import pytest
from conftest import DOMAIN
from hypothesis import given
from hypothesis import strategies as st
from test_verdict import BALL, CAN, CUBE, NEW, SOURCE, judge, thing

from cimnli.datasets.executor import Facts, outcome_of
from cimnli.datasets.operations import OPERATIONS, Remove
from cimnli.datasets.outcome import Constraint, Outcome, Placed
from cimnli.generation.audit import rules
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams
from cimnli.judge.faults import FaultKind


@dataclass(frozen=True)
class Spread(Remove):
    """Removes the object, and makes every other one metal."""

    name = "spread"

    def outcome(self, selected, facts):
        rubber = [k for k, thing in enumerate(facts.attributes) if k != selected and thing["material"] == "rubber"]
        return Outcome(gone=(selected,), changed={k: {"material": "metal"} for k in rubber})


@dataclass(frozen=True)
class Move(Remove):
    """Puts it somewhere to the left of where it stood."""

    name = "move"

    def outcome(self, selected, facts):
        return Outcome(placed=(Placed(facts.attributes[selected], (Constraint("left", selected),), origin=selected),))


@given(st.integers(0, 10**6))
def test_new_operations_are_generated_and_checked(seed):
    verbs = {"move": {"remove": ["shift"]}, "spread": {"remove": ["melt"]}, "change": DOMAIN.verbs["change"]}
    domain = DOMAIN.model_copy(update={"verbs": verbs})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(OPERATIONS, "move", Move)
        patch.setitem(OPERATIONS, "spread", Spread)
        family = sample_family(domain, Streams(seed, "test", seed), (4, 6), (320, 240))
        source, moved, spread, _ = family.scenes
        assert [instruction.operation for instruction in family.instructions] == list(verbs)
        for k, instruction in enumerate(family.instructions, 1):
            sound = [not [*rules.instruction_faults(domain, instruction, source, scene)] for scene in family.scenes]
            assert sound == [index == k for index in range(4)]
        [placed] = outcome_of(family.instructions[0].program, Facts.of(source), domain).placed
    assert {thing.attributes["material"] for thing in spread.objects} == {"metal"}
    assert moved.objects[-1].id == placed.origin
    assert moved.objects[-1].pixel_coords != source.objects[placed.origin].pixel_coords


METAL_BALL, METAL_CAN = thing("large blue metal sphere", 0, 1), thing("small green metal cylinder", 2, -1)
SEVERAL = Outcome(gone=(0,), changed={1: {"material": "metal"}, 2: {"material": "metal"}})
MOVE = Outcome(placed=(Placed(CUBE.attributes, (Constraint("front", 1), Constraint("left", 2)), origin=0),))
TWO_NEW = Outcome(placed=(Placed(thing(NEW, 0, 0).attributes, (Constraint("front", 1),)),) * 2)


@pytest.mark.parametrize(
    ("outcome", "output", "kinds", "score"),
    [
        (SEVERAL, [METAL_BALL, METAL_CAN], [], 1),
        (SEVERAL, [METAL_BALL, CAN], [FaultKind.NOT_CHANGED], 2 / 3),
        (SEVERAL, SOURCE, [FaultKind.NOT_REMOVED, FaultKind.NOT_CHANGED, FaultKind.NOT_CHANGED], 0),
        (MOVE, [thing("small red metal cube", 0, -2), BALL, CAN], [], 1),
        (MOVE, [thing("small red metal cube", 3, -2.5), BALL, CAN], [FaultKind.MOVED_TO_WRONG_PLACE], 0.7),
        (MOVE, [*SOURCE, thing("small red metal cube", 0, -2)], [FaultKind.COPIED_NOT_MOVED], 0.5),
        (TWO_NEW, [*SOURCE, thing(NEW, 0, -2), thing(NEW, -2, -2)], [], 1),
        (TWO_NEW, [*SOURCE, thing(NEW, 0, -2)], [FaultKind.NOT_ADDED], 0.5),
        (Outcome(), SOURCE, [], 1),
    ],
)
def test_the_judge_holds_an_output_against_any_outcome(outcome, output, kinds, score):
    verdict = judge(outcome, output)
    assert [fault.kind for fault in verdict.faults] == kinds and verdict.score == pytest.approx(score)
