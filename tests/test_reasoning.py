"""The generator of the benchmark's kinds, and what `check` demands of it."""

import json
import re
from collections import Counter
from dataclasses import replace

import pytest
from conftest import DOMAIN
from hypothesis import given, settings
from hypothesis import strategies as st

import cimnli
from cimnli import CimnliError
from cimnli.datasets.calls import SCENE, Call
from cimnli.datasets.executor import Facts, ProgramError, outcome_of, right_outcome
from cimnli.datasets.kinds import IMPOSSIBLE, KINDS, kinds_in_scene
from cimnli.datasets.outcome import AT, Constraint, Outcome
from cimnli.datasets.signatures import problem_with
from cimnli.datasets.storage.benchmarks import open_benchmark
from cimnli.generation.audit import reasoning_rules, solvers
from cimnli.generation.reasoning.family import sample_reasoning_family
from cimnli.generation.streams import Streams
from cimnli.neurosim.grammar.parser import GrammarParser

ROW = [  # from left to right
    ("large", "red", "metal", "cube"),
    ("small", "blue", "rubber", "sphere"),
    ("small", "green", "metal", "cube"),
    ("large", "gray", "rubber", "cylinder"),
]
FACTS = Facts(
    [dict(zip(DOMAIN.attributes, values, strict=True)) for values in ROW],
    {"left": [list(range(k)) for k in range(4)], "right": [list(range(k + 1, 4)) for k in range(4)]},
    [(0, 0), (1, 0), (3, 0), (7, 0)],
)


def every(*values):
    return SCENE.filtered(values, DOMAIN)


def the(*values):
    return every(*values).into("unique")


def outcome(call):
    return outcome_of(call.program(), FACTS, DOMAIN)


def family_of(seed, size=(256, 256)):
    return sample_reasoning_family(DOMAIN, Streams(seed, "unseen", seed % 125), (5, 8), size)


@pytest.fixture(scope="module")
def parser():
    return GrammarParser(DOMAIN)


@pytest.mark.parametrize(
    ("call", "right"),
    [
        (every("metal").into("remove"), Outcome((0, 2))),
        (every("cube").into("except", every("cube").into("largest")).into("remove"), Outcome((2,))),
        (SCENE.into("rank", "right", "2").into("unique").into("remove"), Outcome((2,))),
        (every("cube").into("farthest", the("cylinder")).into("unique").into("remove"), Outcome((0,))),
        (the("red").into("change_color", the("sphere").into("query_color")), Outcome(changed={0: {"color": "blue"}})),
        (every("cube").into("swap_color"), Outcome(changed={0: {"color": "green"}, 2: {"color": "red"}})),
    ],
)
def test_a_program_gives_its_outcome(call, right):
    assert outcome(call) == right


def test_a_condition_runs_only_its_own_branch():
    more = every("cube").into("count").into("greater_than", every("sphere").into("count"))
    unfit = the("cube").into("remove")
    assert outcome(more.into("if", the("red").into("remove"), unfit)) == Outcome((0,))
    with pytest.raises(ProgramError, match="2 objects"):
        outcome(more.into("if", unfit, the("red").into("remove")))


def test_a_later_step_sees_what_the_earlier_one_left():
    after = the("red").into("remove").into("after")
    assert outcome(after.into("rank", "left", "1").into("unique").into("remove")) == Outcome((0, 1))
    painted = the("sphere").into("change_color", "yellow").into("after")
    assert outcome(painted.filtered(("yellow",), DOMAIN).into("remove")) == Outcome((1,))


def test_a_move_and_a_swap_vacate_their_objects():
    [moved] = outcome(the("red").into("move", the("cylinder"), "right")).placed
    assert (moved.origin, moved.constraints, moved.attributes) == (0, (Constraint("right", 3),), FACTS.attributes[0])
    swapped = outcome(every("cube").into("swap_places")).placed
    assert {(each.origin, each.constraints) for each in swapped} == {
        (0, (Constraint(AT, 2),)),
        (2, (Constraint(AT, 0),)),
    }


@settings(max_examples=6)
@given(seed=st.integers(0, 10**6))
def test_every_kind_keeps_the_rules_and_both_its_texts_mean_its_program(parser, seed):
    family = family_of(seed)
    source, *targets = family.scenes
    clear = reasoning_rules.clear_facts(DOMAIN, source)
    assert Counter(each.kind for each in family.instructions) == Counter(kinds_in_scene(seed % 125))
    assert 5 <= len(source.objects) <= 8
    for instruction, target in zip(family.instructions, targets, strict=True):
        assert not list(reasoning_rules.instruction_faults(clear, instruction, source, target))
        assert problem_with(Call.of(instruction.program), DOMAIN) is None
        # The grammar shares no code with the templates, so it reads them independently.
        for text in (instruction.text, instruction.direct_text) if instruction.kind != IMPOSSIBLE else ():
            readings = parser(text)
            problem = solvers.Problem(SCENE, clear)
            found = [list(problem.outcomes(map(Call.of, each))) for each in (readings.usual, readings.spare)]
            meant = found[0] or found[1]
            assert meant and all(each == right_outcome(instruction, clear, DOMAIN) for each in meant), text


def test_records_do_not_depend_on_the_size():
    assert family_of(4).instructions == family_of(4, (1024, 1024)).instructions


def test_check_notices_a_wrong_target_and_a_possible_impossible():
    family = family_of(5)
    source, *targets = family.scenes
    clear = reasoning_rules.clear_facts(DOMAIN, source)
    for instruction, target in zip(family.instructions, targets[1:] + targets[:1], strict=True):
        assert list(reasoning_rules.instruction_faults(clear, instruction, source, target))
    possible = next(each for each in family.instructions if each.kind == "rank")
    labelled = possible.model_copy(update={"kind": IMPOSSIBLE, "direct_text": None})
    assert "it is not plainly impossible" in reasoning_rules.instruction_faults(clear, labelled, source, source)


def test_the_solvers_notice_a_shortcut():
    split = open_benchmark("cim-bench-1")
    shortcuts = solvers.Shortcuts()
    for instruction in (each for each in split.instructions if each.kind == "condition"):
        clear = reasoning_rules.clear_facts(DOMAIN, split.scenes[instruction.source])
        problem = solvers.Problem(Call.of(instruction.program), clear)
        test, first, second = problem.call.inputs
        if not problem.value(test):
            problem = replace(problem, call=test.into("not").into("if", second, first))
        shortcuts.add("condition", problem)
    assert "the solver first_branch passes 100.0% of condition, more than 55%" in list(shortcuts.faults())


def test_the_preset_makes_a_private_test_and_prompts_for_the_judges_reward(tmp_path):
    data = cimnli.generate_dataset("reasoning", tmp_path / "data", seed=9, splits="train", scenes=1, size="256x256")
    assert not cimnli.check(data).faults
    judge = cimnli.Judge(data, "train")
    split = judge.split
    assert {each.kind for each in split.instructions} == {*KINDS, IMPOSSIBLE}

    out = cimnli.export(data, tmp_path / "prompts", format="prompts")
    records = [json.loads(line) for line in (out / "train_metadata.jsonl").read_text().splitlines()]
    assert [record["prompt"] for record in records] == [each.text for each in split.instructions]
    assert [path.name for path in (out / "images").iterdir()] == ["train_000000.png"]
    assert judge.reward([split.image(each.target) for each in split.instructions], None, records)[0] == [1] * 9
    unedited, _ = judge.reward([split.image("train_000000")] * 9, None, records)
    assert unedited == [float(each.kind == IMPOSSIBLE) for each in split.instructions]


def test_too_few_objects_are_refused(tmp_path):
    with pytest.raises(CimnliError, match=re.escape("5")):
        cimnli.generate_dataset("reasoning", tmp_path, objects="3-4", images=False)
