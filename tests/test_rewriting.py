import pytest
import torch
from conftest import DOMAIN, families
from hypothesis import given
from PIL import Image

import cimnli
from cimnli import CimnliError
from cimnli.baselines.rewriting import rewrite
from cimnli.datasets.executor import Facts, execute
from cimnli.datasets.operations import edit_of
from cimnli.neurosim.model import NeuroSIM

IMAGE = Image.new("RGB", (32, 24))


@pytest.fixture(scope="module")
def reasoner():
    return NeuroSIM()


@given(families)
def test_a_rewriting_names_every_attribute_and_leaves_twins_alone(reasoner, family):
    facts = Facts.of(family.scenes[0])
    with pytest.MonkeyPatch.context() as patch:  # as if it saw without fault, so that nothing need be rendered
        patch.setattr(reasoner, "perceive", lambda image: (torch.zeros(len(facts.attributes), 4), None))
        patch.setattr(reasoner.networks.concepts, "facts", lambda graph: facts)
        for instruction in family.instructions:
            text, thing = rewrite(reasoner, IMAGE, instruction.text), execute(instruction.program, facts)[-1]
            if facts.attributes.count(facts.attributes[thing]) > 1:
                assert text == instruction.text
                continue
            direct, original = reasoner.networks.parser.parse(text), edit_of(instruction.program, DOMAIN)
            assert f"the {' '.join(facts.attributes[thing].values())}" in text and not direct.chain.relations
            assert direct.program(DOMAIN)[-1].value_inputs == original.program(DOMAIN)[-1].value_inputs
            assert (direct.name, execute(direct.program(DOMAIN), facts)[-1]) == (original.name, thing)


def test_any_editor_gets_the_direct_text_and_its_own_seed(split):
    class Listener:
        def edit_batch(self, images, texts, seeds):
            return list(zip(texts, seeds, strict=True))

    instruction = max(split.instructions, key=lambda i: i.hops * (i.operation == "remove"))
    source, image = split.scenes[instruction.source], split.image(instruction.source)
    name = " ".join(source.objects[execute(instruction.program, Facts.of(source))[-1]].attributes.values())
    heard = cimnli.Rewritten(Listener()).edit_batch([image] * 2, [instruction.text, "Make it snow."], [5, 6])
    assert instruction.hops and heard == [(f"Remove the {name}.", 5), ("Make it snow.", 6)]


def test_a_change_in_the_wrapped_editor_is_noticed(data, tmp_path):
    def l1(factor):
        (tmp_path / "mine.py").write_text(f"def edit(image, text, by): return image.point(lambda v: v * {factor} + by)")
        options = {"editor": f"{tmp_path}/mine.py:edit", "by": 0}
        run = cimnli.evaluate("rewritten", options=options, data=data, out=tmp_path / "run", metrics="l1", limit=1)
        return run.value("l1")

    assert l1(1) < 0.05 < l1(0.5)


def test_the_hybrid_shows_its_editors_training_and_takes_only_editors(data, tmp_path):
    model = cimnli.evaluate("timgan-ns", data=data, out=tmp_path, metrics="l1", limit=1).record.model
    assert (model.train_size, model.card.reduced, model.card.details["rewriter"]["model"]) == (5400, True, "neurosim")
    for editor, message in [("tirg", "not an editor"), ("oracle", "reads no text")]:
        with pytest.raises(CimnliError, match=message):
            cimnli.Rewritten(editor)
