"""What release 1 stored opens whole. `released-1/` is as it wrote it; its study's answers came from a script."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import contents

import cimnli
from cimnli import CimnliError


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("released-1"), tmp_path / "old")


def test_its_runs_open_with_their_figures_and_stay_as_they_are(old, tmp_path):
    before = contents(old)
    timgan = cimnli.open_run(old / "runs/timgan-test")
    assert (timgan.value("success"), timgan.record.metrics["success"].version) == (33.3333, 1)
    assert (timgan.record.model.card.training_minutes, timgan.record.model.card.details["threads"]) == (48.29, 1)
    made = cimnli.tables(old / "runs", tmp_path / "tables", study=old / "study")
    assert made["success"].set_index("model").loc["timgan", "all"] == 33.33
    assert "tirg" in made["table4"].query("origin == 'measured'")["model"].tolist()
    assert cimnli.compare(old / "runs/timgan-test", old / "runs/neurosim-plus-test")["difference"][0] < 0
    assert "version 1 of the judge" in cimnli.leaderboard(tmp_path / "board", [old / "runs"]).read_text()
    assert contents(old) == before


def test_the_changelogs_upgrade_step_scores_a_run_again_without_its_model(old, tmp_path):
    earlier = cimnli.open_run(old / "runs/neurosim-plus-test")
    again = cimnli.evaluate(
        predictions=earlier.folder / "predictions", data=old / "data", out=tmp_path / "again", metrics="success,r1"
    )
    assert again.value("r1") == earlier.value("r1") and again.record.metrics["success"].version == 2
    assert contents(again.folder / "traces") == contents(earlier.folder / "traces")
    with pytest.raises(CimnliError, match="different versions of success"):
        cimnli.compare(earlier.folder, again.folder)


def test_evaluating_into_an_old_run_reuses_its_predictions_and_keeps_its_scores(old):
    folder = old / "runs/neurosim-plus-test"
    before = contents(folder)
    run = cimnli.evaluate("neurosim-plus", data=old / "data", out=folder, metrics="l1")
    after = contents(folder)
    assert all(after[name] == before[name] for name in before if name.startswith(("predictions", "traces")))
    assert all(after[f"superseded/1/{name}"] == before[name] for name in ("run.json", "summary.csv", "examples.csv"))
    assert {name: run.record.metrics[name].version for name in ("success", "r1")} == {"success": 2, "r1": 2}


def test_its_weights_open(old, tmp_path):
    weights = old / "weights/text-only.safetensors"
    run = cimnli.evaluate("text-only", weights=weights, data=old / "data", out=tmp_path / "run", metrics="retrieval_r3")
    assert run.value("retrieval_r3") is not None and run.record.model.card.details["model"] == "text-only"


def test_its_dataset_is_sound_and_grows_and_new_runs_join_its_old_ones(old, tmp_path):
    before = contents(old / "data")
    faults = cimnli.check(old / "data", tmp_path / "check").faults
    assert all(re.search("data/(train|hard)", fault) for fault in faults)  # the sample keeps only `test`
    assert contents(old / "data") == before
    split = cimnli.Split(old / "data", "test")
    instructions = split.instructions
    cimnli.generate_dataset(out=old / "data", seed=5, splits="test", scenes=split.counts.sources + 1, images=False)
    grown = cimnli.Split(old / "data", "test")
    assert grown.instructions[:-3] == instructions and grown.domain.name == "clevr"
    assert grown.manifest.id == split.manifest.id == cimnli.open_run(old / "runs/timgan-test").record.dataset.id


def test_its_dataset_goes_on_with_targets_rendered_in_full_and_says_so(old, caplog):
    before = cimnli.Split(old / "data", "test")
    target = before.instructions[1].target
    pixels = np.asarray(before.image(target), float)
    before.image_path(target).unlink()
    cimnli.generate_dataset(out=old / "data", seed=5, splits="test", scenes=before.counts.sources)
    after = cimnli.Split(old / "data", "test")
    assert after.fingerprint == before.fingerprint and "nothing must be rendered again" in caplog.text
    assert np.abs(pixels - after.image(target)).mean() < 0.5


def test_its_study_goes_on_with_its_answers(old):
    before = pd.read_csv(old / "study/table6.csv")
    with cimnli.study(out=old / "study"):
        pd.testing.assert_frame_equal(pd.read_csv(old / "study/table6.csv"), before)
