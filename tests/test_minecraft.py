"""The second domain: an attribute that some classes lack, bodies of sharp boxes, and another studio."""

import json
import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from test_baselines import RETRIEVERS, SMALL, bert  # noqa: F401
from test_ip2p import RECIPE
from test_rendering import BLENDER_MASKS

import cimnli
from cimnli import CimnliError, Refusal
from cimnli.datasets.calls import Call
from cimnli.datasets.domain import load_domain
from cimnli.datasets.executor import Facts, ProgramError, answer, outcome_of
from cimnli.datasets.programs import Chain
from cimnli.datasets.scenes import Scene
from cimnli.datasets.signatures import problem_with
from cimnli.generation import layout, rendering
from cimnli.generation.audit import rules
from cimnli.generation.planning import annotated_scene, sample_family
from cimnli.generation.streams import Streams
from cimnli.jobs.pools import open_pool
from cimnli.judge.error_rates import error_rates
from cimnli.judge.faults import FaultKind
from cimnli.judge.verdict import VERSION
from cimnli.learning.weights import load_card
from cimnli.neurosim.concepts import ConceptNetwork
from cimnli.neurosim.config import Steps
from cimnli.neurosim.grammar.parser import GrammarParser

WORLD = load_domain("minecraft")
PIG, BOAT = {"facing": "left-facing", "class": "pig"}, {"class": "boat"}

families = st.builds(
    lambda seed, hard: (
        hard,
        sample_family(WORLD, Streams(seed, "unseen", seed), (3 + 2 * hard, 6), (320, 240), questions=True, hard=hard),
    ),
    st.integers(0, 10**6),
    st.booleans(),
)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minecraft")
    splits = {"train": 3, "val": 1, "test": 4, "crowded": 1}
    (folder / "preset.toml").write_text("".join(f"splits.{name}.scenes = {n}\n" for name, n in splits.items()))
    return cimnli.generate_dataset(folder / "preset.toml", folder / "data", domain="Minecraft", seed=7)


@pytest.fixture(scope="module")
def scenes(world):
    return cimnli.Split(world, "test")


@pytest.fixture(scope="module")
def parser():
    return GrammarParser(WORLD)


@given(families)
def test_its_records_keep_the_rules_and_the_grammar_reads_them(parser, drawn):
    hard, family = drawn
    source, *targets = family.scenes
    facts = Facts.of(source)
    for scene in family.scenes:
        assert Scene.model_validate_json(scene.model_dump_json(), context=WORLD) == scene
        assert not [*rules.scene_faults(WORLD, scene, imported=False)]
        assert all(WORLD.is_complete(thing.attributes) for thing in scene.objects)
    for instruction, target in zip(family.instructions, targets, strict=True):
        assert not [*rules.instruction_faults(WORLD, instruction, source, target, hard=hard)]
        assert problem_with(Call.of(instruction.program), WORLD) is None
        for text in filter(None, (instruction.text, instruction.direct_text)):
            outcomes = []
            for program in parser(text).usual:
                try:
                    outcomes.append(outcome_of(program, facts, WORLD))
                except ProgramError:
                    continue
            assert outcome_of(instruction.program, facts, WORLD) in outcomes, text
    assert not any(wrong in q.text for q in family.questions for wrong in ("sheeps", "wolfs", " a a", " a o"))


@given(rotation=st.floats(0, 360), facing=st.sampled_from(list(WORLD.attributes["facing"].values)))
def test_a_thing_points_where_it_is_said_to_face(rotation, facing):
    solid = layout.standing(WORLD, 0, PIG | {"facing": facing}, 0, 0, rotation)
    x, y, _ = layout.CLEVR_DIRECTIONS[solid.look.heading]
    assert x * math.cos(solid.rotation) + y * math.sin(solid.rotation) > math.cos(math.radians(15.1))
    assert layout.posed(solid.look, solid.rotation) == pytest.approx(solid.rotation, abs=1e-3)


def test_what_lacks_an_attribute_never_has_a_value_of_it():
    facts = Facts([PIG, BOAT, {"class": "oak"}], {})
    boat = Chain((("boat",),))
    assert facts.matching(("left-facing",)) == [0] and not facts.reached("same_facing", 1, range(3))
    for program in (boat.program(WORLD, "query_facing"), boat.program(WORLD, "change_facing", ["left-facing"])):
        with pytest.raises(ProgramError, match="boat has no facing"):
            answer(program, facts, WORLD)
    assert "pig" not in WORLD.alternatives("boat") and "oak" in WORLD.alternatives("boat")

    torch.manual_seed(0)
    chances = ConceptNetwork(WORLD).log_probabilities(torch.randn(5, 256)).exp()
    facing_classes = [WORLD.concepts.index(name) for name in ("pig", *WORLD.alternatives("pig"))]
    assert torch.allclose(chances[:, WORLD.spans["facing"]].sum(1), chances[:, facing_classes].sum(1), atol=1e-5)


def test_check_sees_a_thing_that_faces_another_way_than_its_record_says(scenes):
    scene = next(scene for scene in scenes.scenes.values() if "facing" in scene.objects[0].attributes)
    turned = scene.objects[0].model_copy(update={"rotation": scene.objects[0].rotation + math.pi})
    faults = rules.scene_faults(
        WORLD, scene.model_copy(update={"objects": (turned, *scene.objects[1:])}), imported=False
    )
    assert any("said to face" in fault for fault in faults)
    record = json.loads(scene.model_dump_json())
    record["objects"][0]["class"] = "boat"
    with pytest.raises(CimnliError, match="a boat has no facing"):
        cimnli.render_scene(record, domain="minecraft")


def test_masks_are_blenders_and_a_patched_target_is_the_full_render(world, scenes, tmp_path):
    subprocess.run(
        [sys.executable, "-c", BLENDER_MASKS, world, tmp_path / "masks.npz"], check=True, capture_output=True
    )
    for name, theirs in np.load(tmp_path / "masks.npz").items():
        ours = np.asarray(scenes.mask(name))
        assert ((ours == theirs) & (ours > 0)).sum() > 0.99 * (ours > 0).sum()
    targets = [scene.model_copy(update={"difference": None}) for scene in scenes.scenes.values() if scene.source]
    with open_pool(1) as pool:
        draw = partial(rendering.draw, rendering.RenderOptions("default", "cpu", 2, WORLD.studio))
        for scene, full in zip(targets, pool.map(draw, targets), strict=True):
            assert (np.abs(np.asarray(full, int) - np.asarray(scenes.image(scene.id))).max(2) > 8).sum() < 5


def test_presets_check_and_export_work(world, tmp_path):
    assert not cimnli.check(world, tmp_path / "check").faults
    assert "not affiliated" in (tmp_path / "check/README.md").read_text()
    exported = cimnli.export(world, tmp_path / "export")
    assert any(exported.rglob("*.parquet")) and any(exported.rglob("*scenes.json"))

    (tmp_path / "own.toml").write_text('splits.test = {scenes = 4, held_out = ["Left-facing armor stands", "wolves"]}')
    own = cimnli.generate_dataset(tmp_path / "own.toml", tmp_path / "own", domain="minecraft", images=False)
    assert cimnli.Split(own, "test").entry.choices.held_out == (("left-facing", "armor-stand"), ("wolf",))
    demo = cimnli.generate_dataset("demo", tmp_path / "demo", domain="minecraft", scenes=2, images=False)
    ranges = {name: cimnli.Split(demo, name).entry.objects for name in ("test", "large", "hard")}
    assert ranges == {"test": (3, 6), "large": (7, 8), "hard": (5, 6)} and not cimnli.check(demo).faults


def test_its_judge_accepts_true_targets_and_sees_a_wrong_turn(world, scenes):
    judge = cimnli.Judge(world, "test")
    assert (error_rates(WORLD).version, error_rates(WORLD).weights_sha256) == (VERSION, judge.weights_sha256)
    ids = [instruction.id for instruction in scenes.instructions]
    assert all(verdict.success for verdict in judge(ids, [scenes.image(i.target) for i in scenes.instructions]))
    assert not any(verdict.edit_made for verdict in judge(ids, [scenes.image(i.source) for i in scenes.instructions]))

    turn = next(i for i in scenes.instructions if i.program[-1].function == "change_facing")
    target = scenes.scenes[turn.target]
    [old] = target.difference.old
    [wrong, _] = sorted(set(WORLD.alternatives(old.attributes["facing"])) - {*turn.program[-1].value_inputs})
    turned = layout.standing(WORLD, old.id, old.attributes | {"facing": wrong}, *old.position[:2], old.rotation)
    solids = [turned if thing.id == old.id else thing.solid for thing in target.objects]
    image = cimnli.render_scene(annotated_scene(WORLD, "", target.setup, solids, (320, 240)), domain="minecraft")
    assert judge([turn.id], [image])[0].faults[0].kind == FaultKind.WRONG_VALUE


def test_neurosim_takes_this_domains_weights_and_other_models_never_score(world, tmp_path):
    run = cimnli.evaluate("neurosim", data=world, out=tmp_path / "run", metrics="retrieval_r1,program_outcome")
    assert run.record.model.card.details["domain"] == "minecraft"
    assert run.value("program_outcome") == 100 and run.value("retrieval_r1") > 70
    [table] = cimnli.tables(run.folder, tmp_path / "tables").values()  # none of the paper's, which are of CLEVR
    assert table[["model", "metric", "all"]].to_numpy().tolist() == [
        ["neurosim", "retrieval_r1", pytest.approx(run.value("retrieval_r1"), abs=0.01)]
    ]
    assert cimnli.leaderboard(tmp_path / "board", [run.folder]) == tmp_path / "board/minecraft/README.md"
    for model in ("neurosim-e2e", "neurosim-plus", "neurosim-grammar", "timgan", "timgan-ns", "geneva", "tirg"):
        with pytest.raises(CimnliError, match=r"(not|no weights for) minecraft"):
            cimnli.evaluate(model, data=world, out=tmp_path / model)
        assert not (tmp_path / model).exists()


@pytest.mark.parametrize(
    ("text", "function", "values"),
    [
        ("make the pig face the camera", "change_facing", ("front-facing",)),
        ("Turn the sheep that faces left into a wolf.", "change_class", ("wolf",)),
        ("get rid of all the wolves", "remove", ()),
        ("put a pine tree behind the cow facing away", "add", ("behind", "spruce")),
        ("add a horse left of the armour stand", "put", ("left", "horse")),
    ],
)
def test_the_grammar_reads_everyday_words_of_this_world(parser, text, function, values):
    assert {(program[-1].function, program[-1].value_inputs) for program in parser(text).usual} == {(function, values)}


@pytest.mark.parametrize(
    ("text", "obstacle"), [("remove the red cube", '"red" or "cube"'), ("enlarge the pig", "no size")]
)
def test_the_grammar_refuses_what_this_world_lacks(parser, text, obstacle):
    with pytest.raises(Refusal, match=obstacle):
        parser(text)


def test_every_trainer_runs_on_it(world, tiny_pipeline, bert, tmp_path):  # noqa: F811
    def train(model, **given):
        weights = cimnli.train(model, world, tmp_path / model, device="cpu", **given)
        assert model == "ip2p" or load_card(weights)["domain"] == "minecraft"
        return weights

    steps = {f"steps.{stage}": 2 for stage in Steps.model_fields}
    trained = {"neurosim": train("neurosim", options=steps)}
    trained["neurosim-e2e"] = train("neurosim-e2e", options=steps)
    trained["neurosim-plus"] = train("neurosim-plus", options=steps, weights=trained["neurosim"])
    for model in ("timgan", "geneva", "tirg"):
        trained[model] = train(model, options=SMALL[model] | ({} if model in RETRIEVERS else {"bert": bert}))
    train("ip2p", weights=tiny_pipeline, options=RECIPE)
    train("inspector", minutes=0.01)
    for model, weights in trained.items():
        metric = "retrieval_r1" if model in RETRIEVERS else "l1"
        run = cimnli.evaluate(
            model, weights=weights, data=world, limit=3, metrics=metric, out=tmp_path / "runs" / model
        )
        assert run.value(metric) is not None and "raised" not in run.record.failure_kinds
