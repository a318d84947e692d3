import html
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import TINY
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import cimnli
from cimnli import CimnliError
from cimnli.jobs.markdown import markdown_grid
from cimnli.leaderboards.entries import gather, open_runs
from cimnli.leaderboards.results import PAPER


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    data = cimnli.generate_dataset(out=folder / "data", splits="test,large", scenes=2, size="64x48", workers=1)
    for model, split in [("oracle", "test"), ("oracle", "large"), ("copy", "test")]:
        name = "=cmd|' /C calc'!A0" if model == "copy" else None
        cimnli.evaluate(
            model, data=data, split=split, out=folder / "runs" / f"{model}-{split}", metrics="r1,r3,fid", name=name
        )
    return folder / "runs"


def test_measured_rows_and_the_papers_never_mix(runs, tmp_path):
    cimnli.tables(runs, tmp_path)
    two, three, four = (
        pd.read_csv(tmp_path / f"table{n}.csv").set_index(["origin", "model"]).sort_index() for n in (2, 3, 4)
    )
    assert list(two)[:7] == ["train_size", "fid", "r1", "r3", "rsim", "data", "note"]
    [oracle] = two.loc[[("measured", "oracle")]].to_dict("records")
    assert oracle["r1"] == 100 and pd.isna(oracle["fid"]) and "fid: not computed" in oracle["note"]
    assert three.loc[[("measured", "oracle")], ["large_r1", "mh_r1"]].to_numpy().tolist() == [[100, 100]]
    [copy] = three.loc[[("measured", "'=cmd|' /C calc'!A0")]].to_dict("records")
    assert copy["mh_r1"] == 0 and pd.isna(copy["large_r1"]) and "not run on this dataset's large" in copy["note"]

    assert two.loc[("paper", "neurosim")].to_numpy()[0, :5].tolist() == [5400, 35.0, 45.3, 65.5, 91.3]
    assert three.loc[[("paper", "neurosim")]].to_numpy()[0, :5].tolist() == [5400, 63.7, 89.1, 64.5, 63.0]
    assert four.loc[[("paper", "tirg")]].to_numpy()[0, :3].tolist() == [54000, 34.8, 84.6]


def test_runs_on_other_data_get_rows_of_their_own(runs, tiny, tmp_path):
    other = cimnli.evaluate("oracle", data=tiny, out=tmp_path / "run", metrics="r1", limit=3).folder
    table = cimnli.tables([runs / "oracle-large", other], tmp_path / "tables")["table3"]
    measured = table[table["origin"] == "measured"]
    assert measured[["large_r1", "mh_r1"]].isna().to_numpy().tolist() == [[False, True], [True, False]]
    assert "first 3 of 36" in measured["data"].iloc[1]


def test_what_cannot_be_tabulated_is_named(runs, tmp_path):
    with pytest.raises(CimnliError, match="is not a run"):
        cimnli.tables(tmp_path, tmp_path / "tables")
    twin = tmp_path / "twin"
    twin.mkdir()
    (twin / "run.json").write_text(json.dumps(json.loads((runs / "copy-test/run.json").read_text())))
    with pytest.raises(CimnliError, match="are both"):
        cimnli.tables([runs, twin], tmp_path / "tables")


def test_two_folders_share_a_row_only_under_a_given_name_and_failures_show(runs, tmp_path):
    def measured(name):
        for split in ("test", "large"):
            (folder := tmp_path / f"model-{split}" / "outputs").mkdir(parents=True, exist_ok=True)
            cimnli.Split(runs.parent / "data", split).image(f"{split}_000000_1").save(folder / f"{split}_000000_1.png")
            options = {"data": runs.parent / "data", "split": split, "out": tmp_path / "runs" / split, "name": name}
            cimnli.evaluate(predictions=folder, metrics="r1", **options)
        return cimnli.tables(tmp_path / "runs", tmp_path / "tables")["table3"].query("origin == 'measured'")

    assert len(measured(None)) == 2
    [note] = measured("mine")["note"]
    assert "5 of large's examples gave no image" in note


def test_every_figure_of_the_paper_is_in_its_table_once(runs, tmp_path):
    made, paper = cimnli.tables(runs, tmp_path), pd.read_csv(PAPER)
    assert list(made) == [*(f"table{n}" for n in (*range(2, 7), *range(9, 21))), "success", "wording", "hard"]
    assert all((tmp_path / f"{name}.{kind}").is_file() for name in made for kind in ("csv", "md", "tex"))
    for number, figures in paper.groupby("table"):
        rows = made[f"table{number}"].query("origin == 'paper'").loc[:, "origin":"data"].iloc[:, 1:-1]
        rows = rows.iloc[:, :2] if number == 6 else rows
        rows = rows[made[f"table{number}"]["model"].loc[rows.index] != "neurosim"] if 15 <= number <= 18 else rows
        assert sorted(rows.stack().dropna()) == sorted(figures["value"]), number
    by_hops = made["table14"].query("origin == 'paper' and model == 'geneva'").iloc[0]
    assert by_hops[["add_1_r1", "add_2_r1", "change_0_r1"]].tolist() == [1.1, 0.5, 3.6]
    weak = [made[f"table{n}"].query("origin == 'paper' and model == 'neurosim'").iloc[0] for n in range(15, 19)]
    assert [row.iloc[3:5].tolist() for row in weak] == [[4.9, 69.6], [63.7, 89.1], [64.5, 63.0], [85.8, 92.9]]
    assert made["table6"]["origin"].tolist() == ["not run", "paper", "paper", "paper"]


def test_a_cell_is_its_runs_own_slice_with_its_interval(tiny, tmp_path):
    split = cimnli.Split(tiny, "test")
    right = {i.text: i.target for i in split.instructions[::2]}
    run = cimnli.evaluate(
        lambda image, text: split.image(right[text]) if text in right else image,
        data=tiny, out=tmp_path / "run", metrics="r1,r3",
    )  # fmt: skip
    assert not cimnli.check(tiny, tmp_path / "check").faults
    made = cimnli.tables(run.folder, tmp_path / "tables", statistics=tmp_path / "check/statistics.csv")
    for (operation, hops), part in run.examples.groupby(["operation", "hops"]):
        assert made["table14"].loc[0, f"{operation}_{hops}_r1"] == pytest.approx(part["r1"].mean(), abs=0.01)
    low, value, high = made["table13"].loc[0, ["remove_r1_low", "remove_r1", "remove_r1_high"]]
    assert low < value == 50 < high
    assert f"50.0 ({low:.1f}\N{EN DASH}{high:.1f})" in (tmp_path / "tables/table13.md").read_text()
    figures, intervals = re.search("(.*measured.*)\n(.*)", (tmp_path / "tables/table13.tex").read_text()).groups()
    column = list(made["table13"]).index("remove_r1")
    assert figures.split(" & ")[column] == "50.0" and f" {low:.1f}--{high:.1f}}}" in intervals.split(" & ")[column]
    assert made["table9"].loc[0, ["split", "origin", "instructions"]].tolist() == ["test", "measured", 36]
    assert split.fingerprint[:8] in made["table9"].loc[0, "data"]
    assert made["table10"].iloc[0][["origin", "note"]].tolist() == ["not run", "the dataset has no such split"]
    assert "measured" not in {*made["table4"]["origin"], *made["table20"]["origin"]}


def test_ablations_are_averaged_over_their_seeds_and_stay_out_of_other_tables(runs, tmp_path):
    for seed, (source, ablation, name, fitted) in enumerate(
        [
            ("oracle", "no-change-cycle", "a", False),
            ("copy", "no-change-cycle", "b", False),
            ("copy", "no-change-cycle", "c", True),
            ("copy", "none", "no-ablation-seed3", False),
            ("oracle", "none", "mine", True),
        ]
    ):
        folder = shutil.copytree(runs / f"{source}-test", tmp_path / "runs" / str(seed))
        record = json.loads((folder / "run.json").read_text())
        card = {"config": {"ablation": ablation, "change": {"least_squares_start": fitted}}, "seed": seed, "data": {}}
        card |= {"started_from": {"weights_sha256": "0"}, "minutes": None, "own_train_size": 9, "training_minutes": 1}
        record["model"] |= {"name": name, "given_as": "neurosim", "train_size": 9, "card": card}
        (folder / "run.json").write_text(json.dumps(record))
    (tmp_path / "runs/not-run.json").write_text('{"no-ablation/test": "killed", "neurosim": "another model"}')
    made = cimnli.tables(tmp_path / "runs", tmp_path / "tables")
    assert "another seed was not run: killed" in made["table20"].loc[0, "note"]
    assert "not run" not in {*made["table20"]["origin"]}
    measured = made["table20"].query("origin == 'measured'")
    assert measured[["model", "r1", "r1_low", "r1_high"]].to_numpy().tolist() == [
        ["no-ablation", 0, 0, 0], ["no-change-cycle", 50, 0, 100], ["no-change-cycle", 0, 0, 0]
    ]  # fmt: skip
    assert measured["note"].str.contains("least-squares start").tolist() == [False, False, True]
    assert made["table2"].query("origin == 'measured'")["model"].tolist() == ["mine"]


def test_an_absent_model_has_a_row_with_its_reason_wherever_it_belongs(runs, tmp_path):
    reasons = {"Neurosim-Plus": "a", "timgan-54000": "b", "tirg": "c", "geneva/hard": "d", "oracle/large": "e"}
    (tmp_path / "not-run.json").write_text(json.dumps(reasons), "utf-8-sig")
    made = cimnli.tables([runs / "oracle-test", tmp_path / "not-run.json"], tmp_path / "tables")
    assert made["table3"].loc[0, "note"] == "large_r1, large_r3: not run on this dataset's large: e"
    absent = {name: table.query("origin == 'not run'") for name, table in made.items()}
    assert absent["success"][["model", "note"]].to_numpy().tolist() == [["neurosim-plus", "a"], ["timgan", "b"]]
    assert absent["hard"]["note"].tolist() == ["a", "b", "d"]
    assert absent["table2"]["train_size"].tolist()[1] == 54000
    assert absent["table4"]["model"].tolist() == ["neurosim-plus", "tirg"] and absent["table15"].empty


def test_rows_that_would_read_alike_name_their_runs(runs, tmp_path):
    first, other = (shutil.copytree(runs / "oracle-test", tmp_path / name / "oracle-test") for name in "ab")
    (other / "run.json").write_text(json.dumps(json.loads((other / "run.json").read_text()) | {"seed": 1}))
    table = cimnli.tables([runs / "copy-test", first, other], tmp_path / "tables")["table2"]
    named = [re.findall(r"from the run ([\w/-]+)", note) for note in table.query("origin == 'measured'")["note"]]
    assert named == [[], ["a/oracle-test"], ["b/oracle-test"]]


def test_no_outdated_figure_outlives_its_source(runs, tiny_copy, tmp_path):
    cimnli.tables(Path(__file__).parents[1] / "leaderboards/runs/timgan-test", tmp_path / "tables")
    assert (tmp_path / "tables/hops.png").exists()
    cimnli.check(tiny_copy)
    cimnli.tables(runs, tmp_path / "tables", statistics=tiny_copy)
    assert not (tmp_path / "tables/hops.png").exists()
    cimnli.generate_dataset(out=tiny_copy, scenes=13, images=False, workers=1, **TINY)
    with pytest.raises(CimnliError, match="has changed since"):
        cimnli.tables(runs, tmp_path / "tables", statistics=tiny_copy)


@given(st.lists(st.sampled_from([*"\\`*_[]()<>|&~#!-:/. a1\n", "amp;", "http"])).map("".join))
def test_a_name_stays_text_in_markdown(name):
    rendered = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown_grid([["a", "b"], [name, "c"]]))
    )
    first, second = re.findall("<td>(.*?)</td>", rendered)
    assert (html.unescape(first), second) == (" ".join(name.split()), "c") and "<" not in first


def test_only_runs_of_the_same_examples_are_set_side_by_side(runs, tmp_path):
    def variant(source, fingerprint=None, dataset=None, **changes):
        folder = shutil.copytree(runs / source, tmp_path / str(len(list(tmp_path.iterdir()))))
        record = json.loads((folder / "run.json").read_text()) | changes
        record["dataset"]["fingerprint"] = fingerprint or record["dataset"]["fingerprint"]
        record["dataset"]["id"] = dataset or record["dataset"]["id"]
        (folder / "run.json").write_text(json.dumps(record))
        return folder

    def parts(*folders):
        return [list(entry.runs) for entry in gather(open_runs(folders))]

    test, large = runs / "oracle-test", runs / "oracle-large"
    assert parts(variant("oracle-test", wording="direct"), large, test) == [["test", "large", "direct"]]
    assert parts(test, variant("oracle-test", "longer", wording="direct")) == [["test"], ["direct"]]
    assert parts(test, variant("oracle-test", "longer", "another"), large) == [["test", "large"], ["test"]]
    assert parts(test, variant("oracle-large", "longer", "another")) == [["test"], ["large"]]
    assert parts(test, variant("oracle-large", "grown")) == [["test", "large"]]
    assert parts(test, variant("oracle-test", "grown"), large) == [["test"], ["test"], ["large"]]
    assert parts(variant("oracle-test", limit=6), large) == [["test", "large"]]
    assert parts(variant("oracle-test", limit=5), large) == [["test"], ["large"]]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("statistics.csv", ",1800,", ',"1,800",'), ("statistics.csv", ",1800,", ",1.8,"), ("summary.csv", ",note", ",x")],
)
def test_a_file_that_a_spreadsheet_has_altered_is_named(tmp_path, file, old, new):
    published = Path(__file__).parents[1] / "leaderboards"
    folder = shutil.copytree(published / "runs/timgan-test", tmp_path / "run")
    shutil.copy(published / "statistics.csv", folder)
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(CimnliError, match=f"Could not read .*{file}"):
        cimnli.tables(folder, tmp_path / "tables", statistics=folder / "statistics.csv")
