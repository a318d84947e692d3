"""`neurosim-grammar`: its English on a known scene, then whole edits from pixels."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from conftest import DOMAIN, families, run
from cut_objects import share_right
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cimnli
from cimnli import Refusal
from cimnli.datasets.executor import Facts, outcome_of
from cimnli.datasets.kinds import IMPOSSIBLE
from cimnli.datasets.storage.benchmarks import open_benchmark
from cimnli.models import Trace
from cimnli.neurosim.grammar.parser import GrammarParser
from cimnli.neurosim.plus.networks import CLOSE, REFERENCE, SHIPPED, load_networks
from cimnli.neurosim.plus.reference import NeuroSIMGrammar
from cimnli.neurosim.reading import follow_readings

# Each with its place: to the right, and to the back.
THINGS = {
    "large red metal cube": (0, 1),
    "small blue rubber sphere": (2, 0),
    "small green metal cube": (5, 3),
    "large gray rubber cylinder": (7, 2),
    "large yellow metal sphere": (10, 5),
}
PLACES = list(THINGS.values())
WAYS = {"left": (-1, 0), "right": (1, 0), "front": (0, -1), "behind": (0, 1)}
FACTS = Facts(
    [dict(zip(DOMAIN.attributes, name.split(), strict=True)) for name in THINGS],
    {
        relation: [[k for k, place in enumerate(PLACES) if np.subtract(place, anchor) @ way > 0] for anchor in PLACES]
        for relation, way in WAYS.items()
    },
    PLACES,
    spots=[(0.1 + x / 12.5, 0.9 - y / 6) for x, y in PLACES],
)


@pytest.fixture(scope="module")
def parser():
    return GrammarParser(DOMAIN)


@pytest.fixture(scope="module")
def model():
    return NeuroSIMGrammar()


def understood(parser, text, facts=FACTS):
    return follow_readings(DOMAIN, parser(text), facts, Trace(None, (), [None] * len(facts.attributes), []))[1]


def in_short(outcome):
    edits = [f"remove {index}" for index in outcome.gone]
    edits += [
        f"change {index} {' '.join(sorted(values.values()))}" for index, values in sorted(outcome.changed.items())
    ]
    for placed in outcome.placed:
        what = f"add {' '.join(placed.attributes.values())}" if placed.origin is None else f"move {placed.origin}"
        where = [f"{each.relation} {' '.join(map(str, each.anchors))}" for each in placed.constraints]
        edits.append(" ".join([what, *where, *filter(None, [placed.part])]))
    return "; ".join(edits)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("The cylinder is gone.", "remove 3"),
        ("I wish the blue ball were purple", "change 1 purple"),
        ("could you please erase the cube that's green?", "remove 2"),
        ("make the smaller cube bigger", "change 2 large"),
        ("remove the ball on the right", "remove 4"),
        ("Remove all the metal things left of the cylinder.", "remove 0; remove 2"),
        ("Paint every cube but the largest blue.", "change 2 blue"),
        ("Remove the second metal thing from the left.", "remove 2"),
        ("Make the ball farthest from the red cube green.", "change 4 green"),
        ("Give the cylinder the colour of the ball nearest to the red cube.", "change 3 blue"),
        ("If there are more cubes than cylinders, remove the red thing; otherwise make it blue.", "remove 0"),
        ("If there are more cubes than balls, remove the red thing; otherwise make it blue.", "change 0 blue"),
        ("Move the small ball between the cylinder and the yellow ball.", "move 1 between 3 4"),
        ("Swap the places of the two cubes.", "move 0 at 2; move 2 at 0"),
        ("Swap the colours of the balls", "change 1 yellow; change 4 blue"),
        ("Remove the red cube. Then make the leftmost thing cyan.", "remove 0; change 1 cyan"),
        ("That cylinder is annoying me, get rid of it.", "remove 3"),
        ("Of the two balls, make the shiny one red", "change 4 red"),
        ("Recolor the red cube to match the blue ball.", "change 0 blue"),
        (
            "Change the color of the red cube, the blue ball and the cylinder to cyan.",
            "change 0 cyan; change 1 cyan; change 3 cyan",
        ),
        ("Remove the cylinder and put a red ball in its place", "change 3 red sphere"),
        ("drop a red ball behind the cylinder", "add red sphere behind 3"),
        ("That gray can dominates the picture, scale it down so I can see better", "change 3 small"),
        ("remove the thing right behind the blue ball", "remove 0"),
        ("Paint the leftmost and the rightmost objects cyan", "change 0 cyan; change 4 cyan"),
        ("Of the two cubes, keep just the bigger one.", "remove 2"),
        ("Erase whatever is half hidden behind the blue ball.", "remove 0"),
        ("Of the large things, remove the middle one.", "remove 3"),
        ("add a brown ball", "add brown sphere"),
        ("put a shiny cylinder in the top left corner", "add metal cylinder top left"),
    ],
)
def test_what_it_understands(parser, text, meaning):
    assert in_short(understood(parser, text)) == meaning


@pytest.mark.parametrize(
    ("text", "obstacle"),
    [
        ("remove the orange cone", '"orange" or "cone"'),
        ("remove the cube", 'sees 2 objects that fit "the cube"'),
        ("remove the purple cube", 'sees no objects that fit "the purple cube"'),
        ("Blur the background, and remove the cylinder", '"blur"'),
        ("The red cube is orange. Remove the cylinder.", '"orange"'),
        ("delete purple cube", "sees no objects"),
        ("don't remove the cylinder", "asks for no edit"),
        ("make it red", "refers to nothing"),
        ("make the cylinder", "unfinished"),
        ("make the cylinder red and blue", "one"),
        ("remove the cube " * 80, "characters"),
    ],
)
def test_a_refusal_names_the_obstacle(parser, text, obstacle):
    with pytest.raises(Refusal, match=obstacle):
        understood(parser, text)


def test_two_readings_with_different_outcomes_are_both_shown(parser):
    with pytest.raises(Refusal, match="two ways") as refusal:
        understood(parser, "Make the green cube yellow and remove the yellow things.")
    assert "; or else " in str(refusal.value)


@given(family=families)
def test_it_reads_the_papers_instructions_as_their_programs(parser, family):
    facts = Facts.of(family.scenes[0])
    for instruction in family.instructions:
        assert understood(parser, instruction.text, facts) == outcome_of(instruction.program, facts, DOMAIN)


WORDS = (
    "remove make the a red cube cubes it left of , and if is not than swap move all except nearest second 's add two"
)


@given(words=st.lists(st.sampled_from(WORDS.split()), max_size=9) | st.lists(st.text(), max_size=3))
def test_any_text_gives_an_edit_or_a_refusal(parser, words):
    try:
        outcome = understood(parser, " ".join(words))
    except Refusal as refusal:
        assert str(refusal).endswith(".")
    else:
        assert outcome.touched or outcome.placed


def test_the_wordings_of_a_public_editing_set(model, clevr):
    image = Image.open(clevr / "images/CLEVR_train_000006.png")
    with (clevr.parent / "cases/wordings.tsv").open() as file:
        cases = list(csv.DictReader(file, delimiter="\t"))
    scenes = json.loads((clevr / "scenes.json").read_text())["scenes"]
    [things] = (scene["objects"] for scene in scenes if scene["image_filename"] == Path(image.filename).name)
    colours = [thing["color"] for thing in things]
    sight = model.look_at(image.convert("RGB"))
    seen = [thing["color"] for thing in sight.facts.attributes]
    for case in cases:
        if case["means"].startswith("refuse"):
            with pytest.raises(Refusal):
                model(image, case["text"])
            continue
        words = case["means"].replace(";", " ;").replace("swap places 1 3", "move 1 at 3 ; move 3 at 1").split()
        words = [str(seen.index(colours[int(word)])) if word.isdigit() else word for word in words]
        meant = {word for word in words if word not in (*DOMAIN.attributes, "anywhere", ";")}
        found = set(in_short(model.plan(image, case["text"]).outcome).replace(";", "").split())
        assert meant <= found <= meant | set(case["text"].split()), case  # it may restate a value that stays


def test_objects_that_the_frame_cuts_keep_their_shape(split):
    assert share_right(REFERENCE, split, 4)[0] >= 0.9


def test_a_cube_that_is_cut_and_partly_hidden_is_removed(model, clevr):
    trace = model.explain(Image.open(clevr.parent / "cases/cube-at-edge.png"), "remove the blue cube")
    assert trace.objects[trace.selected].box[0] == 0 and np.ptp(trace.image.getpixel((20, 120))) < 15  # gray floor
    with pytest.raises(Refusal, match="no objects"):
        model(Image.open(clevr.parent / "cases/cube-at-edge.png"), "remove the blue ball")


def test_it_edits_every_kind_from_pixels(tmp_path):
    result = cimnli.evaluate("neurosim-grammar", benchmark="cim-bench-1", limit=27, out=tmp_path)
    assert result.value("success") >= 85 and result.value("success", IMPOSSIBLE) == 100


def test_it_edits_clevrs_view_too(data, tmp_path):
    assert cimnli.evaluate("neurosim-grammar", data=data, out=tmp_path, metrics="success").value("success") >= 90


def test_a_drawn_outline_is_sharper_than_an_enlarged_render(model):
    bench = open_benchmark("cim-bench-1")
    scene = bench.scenes[bench.instructions[0].source]
    thing = max(scene.objects, key=lambda each: each.visible_pixels * (each.attributes["material"] == "rubber"))
    source = bench.image(scene.id)
    other = min(set(DOMAIN.attributes["color"].values) - {each.attributes["color"] for each in scene.objects})
    painted = model(source, f"make the {' '.join(thing.attributes.values())} {other}")
    back = model(
        painted, f"make the {' '.join({**thing.attributes, 'color': other}.values())} {thing.attributes['color']}"
    )

    def steepest(image):
        rows = np.asarray(image.crop(thing.box), float)
        return np.median(np.abs(np.diff(rows, axis=1)).sum(2).max(1))

    enlarged = source.resize((360, 360)).resize(source.size)  # the networks' frame is only 240 high
    assert back.size == source.size and steepest(back) > steepest(enlarged)


def test_the_command_explains_every_step(tmp_path):
    bench = open_benchmark("cim-bench-1")
    sequence = next(each for each in bench.instructions if each.kind == "sequence")
    done = run(
        "cimnli",
        "edit",
        bench.image_path(sequence.source),
        sequence.text,
        "--json",
        "--explain",
        "why.png",
        cwd=tmp_path,
    )
    printed = json.loads(done.stdout)
    assert {"program", "objects", "selected", "steps", "edited"} <= printed.keys()
    assert len(printed["steps"]) == len(printed["program"])
    assert (
        Image.open(tmp_path / "why.png").height > 2 * 480
    )  # what it sees, and a description and an edit for each step


@pytest.mark.parametrize(("preset", "name"), [("close-judge", CLOSE), ("small", REFERENCE)])
def test_training_changes_the_networks_of_its_view(tmp_path, preset, name):
    size = "96x96" if name == CLOSE else "96x72"
    data = cimnli.generate_dataset(preset, tmp_path / "data", splits="train", scenes=2, size=size, targets=False)
    weights = cimnli.train("neurosim-grammar", data, tmp_path / "model", minutes=0.01)
    assert weights.stem == name
    before, after = load_networks(SHIPPED / "neurosim-plus.safetensors")[0], load_networks(weights, name)[0]
    learned = {key.partition(".")[0] for key, p in after.named_parameters() if not p.equal(before.get_parameter(key))}
    assert learned >= {"detector", "reader", "body", "floor"} if name == CLOSE else learned == {"reader"}
    own = {NeuroSIMGrammar(given).card["weights_sha256"] for given in (weights, weights.parent)}
    assert len(own) == 1 and own != {NeuroSIMGrammar().card["weights_sha256"]}
