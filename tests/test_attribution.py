from dataclasses import replace

import pytest
from conftest import DOMAIN

import cimnli
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.operations import Remove
from cimnli.datasets.programs import Chain
from cimnli.eval.attribution import STAGES
from cimnli.models import SeenObject, Trace


class Flawed:
    """Reasons from the true scene but for one flaw, and never edits the image."""

    def __init__(self, split, flaw):
        self.split, self.flaw = split, flaw
        self.instructions = {instruction.text: instruction for instruction in split.instructions}

    def __call__(self, image, text):
        return self.explain(image, text).image

    def explain(self, image, text):
        instruction = self.instructions[text]
        scene = self.split.scenes[instruction.source]
        objects = [SeenObject(thing.box, thing.attributes) for thing in scene.objects]
        steps = [s if isinstance(s, list) else [s] for s in execute(instruction.program, Facts.of(scene))]
        trace = Trace(image, instruction.program, objects, steps)
        match self.flaw:
            case "parsing":
                return replace(trace, program=Remove(Chain(((),))).program(DOMAIN))
            case "detection":
                raise cimnli.Refusal("sees none", replace(trace, objects=objects[1:], steps=[[]]))
            case "concepts":
                return replace(trace, steps=[*steps[:-1], [(trace.selected + 1) % len(objects)]])
            case "manipulation":
                return replace(trace, edited=objects[trace.selected])
        return trace


@pytest.mark.parametrize("flaw", STAGES)
def test_a_failure_is_put_down_to_the_stage_that_caused_it(data, split, tmp_path, flaw):
    run = cimnli.evaluate(Flawed(split, flaw), data=data, out=tmp_path, metrics="success", limit=3)
    # A remove has no network that could go wrong.
    assert run.examples["stage"].tolist() == [flaw, "drawing" if flaw == "manipulation" else flaw, flaw]
    assert (
        f'>{flaw}</a><td class="number">{2 if flaw == "manipulation" else 3}' in (tmp_path / "report.html").read_text()
    )


def test_a_model_that_does_not_explain_itself_has_no_stages(data, tmp_path):
    assert "stage" not in cimnli.evaluate("copy", data=data, out=tmp_path, metrics="success", limit=1).examples
