"""Several samples, a subset, a prompt, and a metric of one's own."""

import random
import sys

import numpy as np
import pytest

import cimnli
from cimnli import CimnliError


def test_samples_give_the_mean_and_the_share_solved_at_least_once(data, split, tmp_path):
    targets, asked = {i.text: i.target for i in split.instructions}, []

    def model(image, text):
        """Right on the first instruction's second try, on all of the second's, and never on the third."""
        asked.append(random.random())
        return split.image(targets[text]) if len(asked) in (2, 4, 5, 6) else image

    run = cimnli.evaluate(model, data=data, out=tmp_path / "run", metrics="success", limit=3, samples=3)
    assert [run.value("success"), run.value("solved_once")] == pytest.approx([400 / 9, 200 / 3], abs=0.01)
    assert run.examples["sample"].tolist() == [0, 1, 2] * 3 and len(set(asked)) == 9
    assert "the mean of 3 samples" in cimnli.tables(run.folder, tmp_path / "tables")["success"]["note"][0]


def test_more_samples_add_to_those_that_are_there(evaluate, editor):
    file, calls = editor
    for samples in (1, 3):
        evaluate(f"{file}:edit", limit=2, samples=samples, version="1")
    assert calls() == 6


@pytest.mark.parametrize(
    "text",
    [
        "test_000003_1\ntest_000000_2\n",
        '\ufeffid;note\r\n\r\n TEST_000000_2 ;a\r\n"test_000003_1";b\r\ntest_000003_1;again',
        '# not test_000001_1\n["test_000000_2.png", "test_000003_1.png"]',
    ],
)
def test_ids_choose_a_subset_however_they_are_listed(evaluate, tmp_path, text):
    (tmp_path / "ids.txt").write_text(text, newline="")
    run = evaluate("copy", ids=tmp_path / "ids.txt")
    assert run.examples["id"].tolist() == run.record.ids == ["test_000000_2", "test_000003_1"]


@pytest.mark.parametrize("line", ["test_000099_1", "test_00003_1", "test_000003", "large_000000_0", "17"])
def test_an_id_that_the_split_lacks_is_named(evaluate, tmp_path, line):
    (tmp_path / "ids.txt").write_text(f"test_000000_2\n{line}")
    with pytest.raises(CimnliError, match=f"line 2: .* has no '{line}'"):
        evaluate("copy", ids=tmp_path / "ids.txt")


def test_a_prompt_wraps_the_instruction_and_shows_in_tables_with_the_subset(evaluate, tiny, tmp_path):
    (tmp_path / "ids.txt").write_text("test_000000_1")
    texts, prompt = [], 'As {"json": 1}: {instruction} Keep the rest.'
    run = evaluate(
        lambda image, text: texts.append(text) or image, prompt=prompt, ids=tmp_path / "ids.txt", metrics="r1"
    )
    assert texts == [f'As {{"json": 1}}: {cimnli.Split(tiny, "test").instructions[1].text} Keep the rest.']
    row = cimnli.tables(run.folder, tmp_path / "tables")["table2"].iloc[0]
    assert run.record.prompt == prompt and prompt in row["note"] and "1 chosen" in row["data"]


def test_a_metric_of_ones_own_gets_the_same_slices_and_intervals(evaluate, tmp_path, monkeypatch):
    def distance(attempt):
        return np.abs(np.asarray(attempt.output, int) - np.asarray(attempt.target)).mean() / 255

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    (tmp_path / "own.py").write_text("def hops_seen(attempt):\n    return attempt.instruction.hops")
    (metadata := tmp_path / "own-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: own\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[cimnli.metrics]\ninstalled = own:hops_seen\n")
    run = evaluate("copy", metrics=["l1", distance, "own.py:hops_seen", "installed"])
    ours, theirs = (
        run.summary[run.summary["metric"] == name].drop(columns="metric").to_csv(index=False)
        for name in ("l1", "distance")
    )
    assert ours == theirs and run.value("hops_seen", "add/2") == run.value("installed", "add/2") == 2
    assert run.record.metrics["l1"].version == 2 != run.record.metrics["distance"].version


def test_a_metric_that_fails_on_an_example_gives_no_figure_and_stops_no_other(evaluate):
    def patchy(attempt):
        return np.nan if attempt.instruction.hops == 1 else 1

    run = evaluate("copy", metrics=[patchy, "l1"])
    assert run.value("patchy") is None and run.value("l1") > 0
    assert "every example needs a number" in run.summary.query("metric == 'patchy'")["note"].item()


def test_a_metric_of_ones_own_cannot_take_a_built_in_name(evaluate):
    def success(attempt):
        return 100

    with pytest.raises(CimnliError, match="can't be called success"):
        evaluate("copy", metrics=success)
