import json

import pandas as pd
import pytest
import torch

import cimnli
from cimnli import CimnliError, api
from cimnli.leaderboards.results import PAPER
from cimnli.reproduction.roster import MODELS, roster


@pytest.fixture
def preset(tmp_path):
    """As Notepad saves it."""
    text = '\ufeffSize = "64x48"\r\nsplits.Train.scenes = 2\r\nsplits.test.scenes = 1\r\nsplits.hard.scenes = 1\r\n'
    (path := tmp_path / "mine.toml").write_bytes(text.encode())
    return path


def test_a_killed_reproduction_goes_on_and_a_finished_one_repeats_nothing(preset, tmp_path, monkeypatch, capsys):
    calls, evaluate, train = [], api.evaluate, api.train

    def watched(model, **options):
        calls.append(options["out"].name)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return evaluate(model, **options)

    monkeypatch.setattr(api, "evaluate", watched)
    monkeypatch.setattr(
        api, "train", lambda model, *given, **options: calls.append(model) or train(model, *given, **options)
    )
    options = {"models": "Oracle, concat", "retrain": True, "minutes": 0.005}
    with pytest.raises(KeyboardInterrupt):
        cimnli.reproduce(preset, tmp_path / "out", **options)
    assert capsys.readouterr().out.startswith("The plan:")
    for _ in range(2):
        folder = cimnli.reproduce(preset, tmp_path / "out", **options)
    assert calls == ["concat", "concat-test", "concat-hard", "concat-hard", "oracle-test", "oracle-hard"]
    assert "0 of 8 steps to take" in capsys.readouterr().out

    quality, retrieval = (
        pd.read_csv(folder / f"table{n}.csv").query("origin != 'paper'").set_index("model") for n in (2, 4)
    )
    assert quality.loc["oracle", "r1"] == 100 and "needs a GPU" in quality.loc["ip2p", "note"]
    assert retrieval.loc["concat", ["train_size", "config"]].tolist() == [6, "reduced"]
    assert retrieval.loc["tirg", ["origin", "note"]].tolist() == ["not run", "it was not among --models"]
    assert "measured" in (folder / "table9.csv").read_text() and (folder / "hops.png").is_file()

    record = json.loads((path := tmp_path / "out/runs/oracle-hard/run.json").read_text())
    path.write_text(json.dumps(record | {"model": record["model"] | {"identity": "older"}}))
    cimnli.reproduce(preset, tmp_path / "out", dry_run=True, **options)
    assert "1 of 8 steps to take" in capsys.readouterr().out
    with pytest.raises(CimnliError, match="other minutes"):
        cimnli.reproduce(preset, tmp_path / "out", **options | {"models": "concat", "minutes": 40})
    assert "measured" not in (folder / "table4.csv").read_text()
    with pytest.raises(CimnliError, match="another --preset or --retrain"):
        cimnli.reproduce(preset, tmp_path / "out", models="oracle")


def test_a_model_that_fails_stops_no_other_and_its_row_says_why(preset, tmp_path, monkeypatch):
    monkeypatch.setattr("cimnli.baselines.ip2p.model.PUBLISHED", str(tmp_path / "absent"))
    evaluate = api.evaluate

    def short_of_memory(model, **options):
        return evaluate(model, **options) if model != "neurosim-plus" else torch.empty(2**60)

    monkeypatch.setattr(api, "evaluate", short_of_memory)
    data = cimnli.generate_dataset(preset, tmp_path / "data", splits="train", images=False, workers=1)
    manifest = json.loads((data / "manifest.json").read_text())
    manifest["splits"]["train"]["contents"] = None  # as a kill leaves it
    (data / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(CimnliError, match=r"lack neurosim-plus .* ip2p"):
        cimnli.reproduce(preset, tmp_path / "out", models="ip2p,neurosim-plus,copy", data=data)
    table = pd.read_csv(tmp_path / "out/tables/table2.csv")
    assert table["model"].tolist()[:2] == ["copy", "neurosim"]
    notes = table.query("origin == 'not run'").set_index("model")["note"]
    assert "absent" in notes["ip2p"] and notes["neurosim-plus"].startswith("RuntimeError")


def test_the_paper_preset_has_every_model_at_every_size_that_the_paper_reports():
    contestants = list(roster(MODELS, trains=True, papers_sizes=True))
    planned = {((c.weights and c.weights.ablation) or c.model, c.weights.size if c.weights else 0) for c in contestants}
    assert set(pd.read_csv(PAPER).dropna()[["model", "train_size"]].itertuples(index=False, name=None)) <= planned
    for contestant in contestants:  # nothing starts from weights that saw more
        assert len({training.size for training in contestant.trainings()}) <= 1
    assert sum(c.weights is not None and c.weights.ablation is not None for c in contestants) == 7 * 3


@pytest.mark.parametrize("name", ["demo", "small", "Paper"])
def test_a_dry_run_shows_the_plan_and_writes_nothing(name, tmp_path, capsys):
    cimnli.reproduce(name, tmp_path / "out", dry_run=True)
    plan = capsys.readouterr().out
    assert ("render train" in plan, "train timgan" in plan, "ip2p" in plan) == (name != "demo", *[name == "Paper"] * 2)
    assert "evaluate neurosim-plus" in plan and "on two CPU cores" in plan and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "timgam"}, "did you mean timgan"),
        ({"retrain": True}, "train split"),
        ({"limit": 0}, "more than 0"),
        ({"inception_weights": "absent.pth"}, "no file absent"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(CimnliError, match=message):
        cimnli.reproduce(out=tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())
