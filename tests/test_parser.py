from itertools import product

import pytest
from conftest import DOMAIN, add, change, families
from hypothesis import given

from cimnli import Refusal
from cimnli.datasets.operations import Remove
from cimnli.datasets.programs import Chain
from cimnli.neurosim.networks import NAME, SHIPPED, load_networks
from cimnli.neurosim.plus.model import NeuroSIMPlus

CUBE = Chain((("cube",),))


@pytest.fixture(scope="module")
def networks():
    return load_networks(SHIPPED / f"{NAME}.safetensors", NAME)[0]


@pytest.fixture(scope="module", params=["neurosim", "neurosim-plus"])
def parser(request, networks):
    return (networks if request.param == NAME else NeuroSIMPlus().networks).parser


@given(family=families)
def test_the_shipped_parsers_find_the_true_programs(networks, parser, family):
    for instruction in family.instructions:
        assert parser.parse(instruction.text).program(DOMAIN) == instruction.program
    for question in family.questions[::4]:
        assert networks.questions.parse(question.text) == question.program


@pytest.mark.parametrize(
    ("text", "edit"),
    [
        (
            "REMOVE the cube left of the ball behind the red thing!!",
            Remove(Chain((("red",), ("sphere",), ("cube",)), ("behind", "left"))),
        ),
        ("please delete the grey, small ball", Remove(Chain((("small", "gray", "sphere"),)))),
        ("Could you take away the cube from the image? Thanks", Remove(CUBE)),
        ("remove cube behind ball", Remove(Chain((("sphere",), ("cube",)), ("behind",)))),
        ("\ufeff\u201cColor the cube red\u2026\u201d", change(CUBE, "red")),
        ("find cube, change it to metal", change(CUBE, "metal")),
        ("There is a cube. Change its shape to a ball", change(CUBE, "sphere")),
        ("Remove a cube to the left side of a ball", Remove(Chain((("sphere",), ("cube",)), ("left",)))),
        ("make the cube a ball", change(CUBE, "sphere")),
        ("Replace the block with a cylinder..", change(CUBE, "cylinder")),
        ("there's a ball make it red", change(Chain((("sphere",),)), "red")),
        ("Turn the cube into a ball.", change(Chain((("cube",),)), "sphere")),
        ("Change the colour of the block to blue, please", change(Chain((("cube",),)), "blue")),
        (
            "Put a red big matte ball that is behind the cube",
            add(Chain((("cube",),)), ("large", "red", "rubber", "sphere"), "behind"),
        ),
    ],
)
def test_instructions_as_people_type_them(parser, text, edit):
    assert parser.parse(text) == edit


def test_the_papers_own_instructions_parse(parser, clevr):
    edits = [parser.parse(line) for line in (clevr.parent / "paper/instructions.txt").read_text().splitlines()]
    assert [(edit.name[0], edit.hops) for edit in edits] == list(
        zip("aaarrrccc", [1, 2, 2, 0, 1, 1, 2, 2, 3], strict=True)
    )
    assert edits[-1] == change(
        Chain(
            (("large", "brown", "metal"), ("purple",), ("metal", "cylinder"), ("large",)), ("right", "behind", "behind")
        ),
        "small",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Remove the orange cone.", "the word 'orange'"),
        ("Remove the cube that is not red.", "negation"),
        ("Remove the cube and paint the ball red.", "2 edits"),
        ("Remove the cube and the ball.", "2 descriptions and 0 relations"),
        ("Remove the cube left of the ball and behind the cylinder.", "form of sentence"),
        ("Turn the cube into a red ball.", "one attribute"),
        ("Change the color of the cube to large.", "is a size, not a color"),
        ("Add a red cube behind the ball.", "exactly one of each"),
        ("Add a small red metal cube.", "Say where"),
        ("", "no edits"),
        ("Change the color of the cube behind the ball that is red", "only before a relation"),
        ("Find the red cube and make the ball behind the cylinder", "never uses it"),
        ("Remove the cube behind it red", "refers to no object"),
        ("make it red", "refers to no object"),
        ("Remove the \N{LARGE ORANGE CIRCLE} cube", "doesn't know the word"),
        ("Don't remove the cube.", "negation"),
        ("Remove the non-red cube.", "negation"),
        ("Remove all the cubes.", "one object at a time"),
        ("Paint the balls red.", "one object at a time"),
        ("Make the cube red and large.", "one attribute"),
        ("Change the cube to a ball left of the cylinder.", "form of sentence"),
        ("Remove the color of the cube.", "form of sentence"),
        ("Replace the cube with the ball.", "form of sentence"),
    ],
)
def test_what_it_cannot_follow_is_refused_with_the_cause(parser, text, message):
    with pytest.raises(Refusal, match=message):
        parser.parse(text)


def test_a_sentence_with_its_parts_in_another_order_is_refused_or_understood(parser):
    """Each of these has one meaning, and all but the first two are worded as nothing in training is."""
    new, behind = ("small", "red", "metal", "sphere"), Chain((("cylinder",), ("cube",)), ("behind",))
    meant = {
        "add a small red metal ball {where}{pause}": add(Chain((("cylinder",),)), new, "behind"),
        "there is a cube {where}{pause} make it red": change(behind, "red"),
        "{where}{pause} add a small red metal ball": add(Chain((("cylinder",),)), new, "behind"),
        "add {where}{pause} a small red metal ball": add(Chain((("cylinder",),)), new, "behind"),
        "{where}{pause} remove the cube": Remove(behind),
        "{where}{pause} there is a cube{pause} remove it": Remove(behind),
        "there is{pause} {where}{pause} a cube{pause} make it red": change(behind, "red"),
        "make the cube red{pause} {where}": change(behind, "red"),
        "turn the cube into a ball{pause} {where}": change(behind, "sphere"),
        "paint red{pause} the cube {where}": change(behind, "red"),
        "the cube {where}{pause} remove it": Remove(behind),
        "change to a ball{pause} the cube {where}": change(behind, "sphere"),
    }
    refused = {}
    for (form, edit), pause in product(meant.items(), ("", ",")):
        try:
            assert parser.parse(form.format(where="behind the cylinder", pause=pause)) == edit, form
        except Refusal as refusal:
            refused[form] = str(refusal)
    assert all("form of sentence" in refusal or "refers to no object" in refusal for refusal in refused.values())
    assert not refused.keys() & list(meant)[:2]
