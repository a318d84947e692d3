import json

import pandas as pd
import pytest

import cimnli
from cimnli import CimnliError


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    data = cimnli.generate_dataset(out=folder / "data", scenes=2, size="64x48", workers=1)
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
    assert list(two) == ["train_size", "fid", "r1", "r3", "rsim", "data", "note"]
    [oracle] = two.loc[[("measured", "oracle")]].to_dict("records")
    assert oracle["r1"] == 100 and pd.isna(oracle["fid"]) and "fid: not computed" in oracle["note"]
    assert three.loc[[("measured", "oracle")], ["large_r1", "mh_r1"]].to_numpy().tolist() == [[100, 100]]
    [copy] = three.loc[[("measured", "'=cmd|' /C calc'!A0")]].to_dict("records")
    assert copy["mh_r1"] == 0 and pd.isna(copy["large_r1"]) and "not run on large" in copy["note"]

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
    assert "5 examples of large gave no image" in note
