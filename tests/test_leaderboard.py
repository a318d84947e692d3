import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import cimnli
from cimnli import CimnliError
from cimnli.eval.study.tally import COLUMNS

PUBLISHED = Path(__file__).parents[1] / "leaderboards"


@pytest.fixture
def board(tmp_path):
    return shutil.copytree(PUBLISHED, tmp_path / "board")


def submission(tmp_path, name, success, **changes):
    """A published run, as another model's."""
    folder = shutil.copytree(PUBLISHED / "runs/timgan-test", tmp_path / f"run{len(list(tmp_path.iterdir()))}")
    record = json.loads((folder / "run.json").read_text())
    record["model"] |= {"name": name, "given_as": "mine.py:edit", "series": name, "card": {}} | changes.pop("model", {})
    record["dataset"] |= changes.pop("dataset", {})
    (folder / "run.json").write_text(json.dumps(record | changes))
    summary = (folder / "summary.csv").read_text()
    (folder / "summary.csv").write_text(re.sub(r"(?m)^all,success,[^,]*", f"all,success,{success}", summary))
    return folder


def test_the_published_page_and_tables_follow_from_the_published_runs(board):
    """If this fails, run `cimnli leaderboard`."""
    shutil.rmtree(board / "tables")
    cimnli.leaderboard(board)
    machines_own = (".png", ".cimnli-tables.json")  # the ledger holds the plots' hashes
    made, committed = (
        {path.relative_to(folder): path.name.endswith(machines_own) or path.read_text() for path in folder.rglob("*.*")}
        for folder in (board, PUBLISHED)
    )
    assert made == committed


def test_submissions_are_ranked_within_their_class_and_dataset(board, tmp_path):
    added = [
        submission(tmp_path, "best", 99),
        submission(tmp_path, "worst", 0),
        submission(tmp_path, "untrained", 50, model={"train_size": 0}),
        submission(tmp_path, "elsewhere", 100, dataset={"fingerprint": "f" * 64, "id": "f" * 16}),
        submission(tmp_path, "partial", 100, limit=3),
    ]
    sections = re.split(r"(?m)^##+ (.*)", cimnli.leaderboard(board, added).read_text())[1:]
    listed = [
        (title, re.findall(r"(?m)^\| ([\w-]+) \| \d", text))
        for title, text in zip(sections[::2], sections[1::2], strict=True)
    ]
    zero_shot, weak, supervised = (names for _, names in listed[1:4])
    assert zero_shot == ["untrained"] and weak == ["neurosim-plus", "neurosim"]
    assert (supervised[0], supervised[-1]) == ("best", "worst") and not {"elsewhere", "partial"} & set(supervised)
    assert "ffffffff" in listed[5][0] and listed[8] == ("Supervised", ["elsewhere"])
    assert sorted(path.name for path in (board / "runs/best-test").iterdir()) == ["run.json", "summary.csv"]


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("mine", {"model": {"train_size": None}}, "--train-size"),
        ("TimGAN", {}, "holds another model"),
        ("mine", {"metrics": {"success": {"version": 1}}}, "different versions"),
    ],
)
def test_a_refused_submission_changes_nothing(board, tmp_path, name, changes, message):
    before = sorted(board.rglob("*"))
    with pytest.raises(CimnliError, match=message):
        cimnli.leaderboard(board, [submission(tmp_path, name, 1, **changes)])
    assert sorted(board.rglob("*")) == before


def test_a_run_that_is_mostly_missing_is_not_taken(board, split, data, tmp_path):
    (tmp_path / "edits").mkdir()
    split.image("test_000000").save(tmp_path / "edits/test_000000_0.png")
    options = {"data": data, "out": tmp_path / "run", "metrics": "success", "train_size": 0}
    run = cimnli.evaluate(predictions=tmp_path / "edits", **options)
    with pytest.raises(CimnliError, match="mostly missing: 11 of"):
        cimnli.leaderboard(board, [run.folder])


def test_another_run_of_the_same_name_replaces_nothing(board, tmp_path):
    before = cimnli.leaderboard(board, [submission(tmp_path, "mine", 10)]).read_text()
    with pytest.raises(CimnliError, match="other figures"):
        cimnli.leaderboard(board, [submission(tmp_path, "mine", 20)])
    assert cimnli.leaderboard(board).read_text() == before


def test_one_model_may_stand_at_two_training_sizes(board, tmp_path):
    sizes = [submission(tmp_path, "mine", 1, model={"train_size": size}) for size in (10, 20)]
    for _ in range(2):
        assert cimnli.leaderboard(board, sizes).read_text().count("| mine |") == 2


def test_a_readme_of_the_users_own_is_never_replaced(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(CimnliError, match="of its own"):
        cimnli.leaderboard(tmp_path, [PUBLISHED / "runs"])


def test_a_run_is_not_taken_for_the_leaderboards_folder(board, tmp_path):
    """As in `--add runs/a runs/b`."""
    first, second = (submission(tmp_path, name, 1) for name in "ab")
    for folder in (second, board / "runs"):
        with pytest.raises(CimnliError, match="--add before each"):
            cimnli.leaderboard(folder, [first])


def test_a_trial_on_other_data_leaves_a_models_standing_as_it_was(board, tmp_path):
    [before] = re.findall(r"(?m)^\| timgan \|.*", (board / "README.md").read_text())
    trial = shutil.copytree(board / "runs/timgan-test", tmp_path / "trial")
    record = json.loads((trial / "run.json").read_text())
    record["dataset"] |= {"fingerprint": "d" * 64, "id": "e" * 16}
    (trial / "run.json").write_text(json.dumps(record))
    assert before in cimnli.leaderboard(board, [trial]).read_text()


@pytest.mark.parametrize("siblings", [{}, {"large": "e" * 64, "hard": "f" * 64}])
def test_so_does_a_trial_that_release_1_stored(tmp_path, siblings):
    """It had no id for a dataset, only the fingerprints of the splits that were there at the time."""
    released = Path(__file__).parent / "released-1/runs/timgan-test"
    record = json.loads((released / "run.json").read_text())

    def stored(name, split, fingerprint, siblings):
        folder = shutil.copytree(released, tmp_path / name)
        dataset = record["dataset"] | {"split": split, "fingerprint": fingerprint, "siblings": siblings}
        (folder / "run.json").write_text(json.dumps(record | {"dataset": dataset, "limit": None}))
        return folder

    own = {"test": "a" * 64, "large": "b" * 64}
    page = cimnli.leaderboard(tmp_path / "board", [stored(split, split, own[split], own) for split in own])
    [before] = re.findall(r"(?m)^\| timgan \|.*", page.read_text())
    assert before.split("|")[5].strip()  # its figure on large
    assert before in cimnli.leaderboard(tmp_path / "board", [stored("trial", "test", "d" * 64, siblings)]).read_text()


@pytest.mark.parametrize("name", ["cim-bench-1", "minecraft"])
def test_the_page_that_comes_back_is_the_one_that_gained_runs(board, name):
    assert cimnli.leaderboard(board, [PUBLISHED / name / "runs"]) == board / name / "README.md"


def test_a_study_in_the_folder_becomes_table_6(board):
    row = {"model": "mine", "origin": "measured", "human_q1": 0.25, "raters": 3}
    pd.DataFrame([row], columns=COLUMNS).to_csv(board / "table6.csv", index=False)
    cimnli.leaderboard(board)
    assert "| mine |  | measured | 0.25 |" in (board / "tables/table6.md").read_text()


def test_a_reason_stands_until_a_run_or_a_newer_reason_replaces_it(tmp_path):
    (tmp_path / "board/runs").mkdir(parents=True)
    reasons = tmp_path / "board/runs/not-run.json"
    reasons.write_text('{"ip2p": "old", "Mine": "old", "mine/test": "old", "mine/hard": "kept"}')
    (tmp_path / "not-run.json").write_text('{"ip2p": "new"}')
    cimnli.leaderboard(tmp_path / "board", [submission(tmp_path, "MINE", 1), tmp_path / "not-run.json"])
    assert json.loads(reasons.read_text()) == {"ip2p": "new", "mine/hard": "kept"}
