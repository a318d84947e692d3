"""A second domain takes only its TOML file, and stands beside CLEVR in one process."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import DOMAIN
from hypothesis import given
from hypothesis import strategies as st

import cimnli
from cimnli import CimnliError
from cimnli.datasets import domain as domains
from cimnli.generation.audit import rules
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams
from cimnli.learning.weights import load_tensors
from cimnli.neurosim.config import Steps


@pytest.fixture(scope="module", autouse=True)
def garden(tmp_path_factory):
    folder = shutil.copytree(domains.FOLDER, tmp_path_factory.mktemp("domains"), dirs_exist_ok=True)
    shutil.copy(Path(__file__).parent / "domains/garden.toml", folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(domains, "FOLDER", folder)
        yield domains.load_domain("garden")


@pytest.fixture(scope="module")
def garden_data(garden, tmp_path_factory):
    folder = tmp_path_factory.mktemp("garden")
    sizes = "splits.train = {scenes = 3, objects = 4}\nsplits.test = {scenes = 1, objects = 4}"
    (folder / "preset.toml").write_text(f'domain = "Garden"\nsize = "160x120"\n{sizes}')
    return cimnli.generate_dataset(folder / "preset.toml", folder / "data")


@given(seed=st.integers(0, 10**6), hard=st.booleans())
def test_each_domain_keeps_the_rules_in_its_own_words(garden, seed, hard):
    for domain, other in ((garden, DOMAIN), (DOMAIN, garden)):
        family = sample_family(domain, Streams(seed, "test", seed), (5, 6), (320, 240), questions=True, hard=hard)
        source, *targets = family.scenes
        assert list(source.relationships) == list(domain.relations)
        for instruction, target in zip(family.instructions, targets, strict=True):
            assert not [*rules.scene_faults(domain, target, imported=False)]
            assert not [*rules.instruction_faults(domain, instruction, source, target, hard=hard)]
        words = re.findall(r"\w+", " ".join(record.text for record in (*family.instructions, *family.questions)))
        assert {*words} & {*domain.concepts} and not {*words} & {*other.concepts}


def test_its_dataset_is_named_checked_and_drawn_as_its_masks_say(garden_data, tmp_path):
    split = cimnli.Split(garden_data, "train")
    assert split.manifest.settings.domain == "garden" and not cimnli.check(garden_data, tmp_path).faults
    for scene in split.scenes.values():
        coloured = np.asarray(split.image(scene.id).convert("HSV"))[..., 1] > 65  # as a pixel half covered in pink is
        masked = np.asarray(split.mask(scene.id)) > 0
        assert (coloured & masked).sum() / (coloured | masked).sum() > 0.85
    with pytest.raises(CimnliError, match="made with domain garden, not clevr"):
        cimnli.generate_dataset(out=garden_data, size="160x120")


def test_weights_name_their_domain_and_score_in_no_other(garden_data, training_data, tiny, tmp_path):
    steps = {f"steps.{stage}": 2 for stage in Steps.model_fields}
    weights = cimnli.train("neurosim", garden_data, tmp_path / "model", options=steps)
    assert load_tensors(weights)[1]["domain"] == "garden"
    run = cimnli.evaluate("neurosim", weights=weights, data=garden_data, out=tmp_path / "run", metrics="success,l1")
    assert run.value("l1") is not None and "raised" not in run.record.failure_kinds
    assert run.value("success") is None and "no weights for garden scenes" in run.summary["note"][0]
    for given_weights, data in ((weights, tiny), (None, garden_data)):
        with pytest.raises(CimnliError, match=r"neurosim (was trained on|has no weights for) garden"):
            cimnli.evaluate("neurosim", weights=given_weights, data=data, out=tmp_path / "other")
    with pytest.raises(CimnliError, match="trained on garden scenes"):
        cimnli.train("neurosim-e2e", training_data, tmp_path / "tuned", weights=weights)
