import json

import pytest
from conftest import DOMAIN, add

from cimnli.datasets.executor import Facts, ProgramError, answer, execute
from cimnli.datasets.operations import Remove, edit_of
from cimnli.datasets.programs import Chain

FACTS = Facts(
    [
        {"size": "large", "color": "red", "material": "metal", "shape": "cube"},
        {"size": "small", "color": "red", "material": "rubber", "shape": "sphere"},
        {"size": "small", "color": "blue", "material": "rubber", "shape": "cube"},
    ],
    {"left": [[], [0], [0, 1]], "right": [[1, 2], [2], []]},
)


@pytest.mark.parametrize("spelling", ["function", "type"])
def test_reproduces_every_clevr_answer(clevr, spelling):
    checked = 0
    for origin in ("official", "generated"):
        scenes = json.loads((clevr / f"questions/{origin}_scenes.json").read_text())["scenes"]
        facts = {scene["image_index"]: Facts.of(scene) for scene in scenes}
        for question in json.loads((clevr / f"questions/{origin}_questions.json").read_text())["questions"]:
            program = [
                {
                    spelling: node.get("function") or node["type"],
                    "inputs": node["inputs"],
                    "value_inputs": node["value_inputs"],
                }
                for node in question["program"]
            ]
            expected = question["answer"]
            expected = ("yes" if expected else "no") if isinstance(expected, bool) else str(expected)
            assert answer(program, facts[question["image_index"]]) == expected, question["question"]
            checked += 1
    assert checked == 1009


def test_an_edit_is_a_node_list_and_back():
    edit = add(Chain((("sphere",), ("cube",)), ("right",)), ("large", "cyan", "metal", "sphere"), "left")
    program = edit.program(DOMAIN)
    assert [node.function for node in program] == [
        "scene", "filter_shape", "unique", "relate", "filter_shape", "unique", "add",
    ]  # fmt: skip
    assert program[-1].value_inputs == ("left", "large", "cyan", "metal", "sphere")
    assert execute(program, FACTS) == [[0, 1, 2], [1], 1, [2], [2], 2, 2]
    assert edit_of(program, DOMAIN) == edit
    assert edit.hops == 2


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (Remove(Chain((("cube",),))).program(DOMAIN), "matches 2 objects"),
        (Remove(Chain((("green",),))).program(DOMAIN), "matches 0 objects"),
        ([{"function": "teleport"}], "unknown function"),
        ([{"function": "scene"}, {"function": "query_color", "inputs": [0]}], "wrong inputs"),
        ([{"function": "scene"}, {"function": "remove"}], "wrong inputs"),
    ],
)
def test_a_program_without_a_result_says_why(program, message):
    with pytest.raises(ProgramError, match=message):
        execute(program, FACTS)
