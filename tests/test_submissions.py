import shutil
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
from conftest import contents
from PIL import Image

import cimnli
from cimnli import CimnliError
from cimnli.jobs import archives

ID = "test_000000_0"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "edits").mkdir()
    return tmp_path / "edits"


@pytest.fixture
def score(data, folder, tmp_path):
    return lambda limit=1, metrics="r1,success,l1", **options: cimnli.evaluate(
        **{"predictions": folder, "data": data, "out": tmp_path / "run"} | options, metrics=metrics, limit=limit
    )


def sideways(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(path, exif=exif, quality=95)


@pytest.mark.parametrize(
    ("name", "save", "error"),
    [
        (f"{ID}.PNG", lambda image, path: image.save(path), 0),
        (f"{ID.upper()}.png", lambda image, path: image.convert("RGBA").save(path), 0),
        (f"{ID}.webp", lambda image, path: image.save(path, lossless=True), 0),
        (f"{ID}.png", lambda image, path: image.save(path, "JPEG", quality=95), 0.005),
        (f"{ID}.JPEG", sideways, 0.005),
        (f"{ID}_00001_.tiff", lambda image, path: image.save(path), 0),
        (f"edited-{ID} (1).bmp", lambda image, path: image.save(path), 0),
        (f"{ID}.avif", lambda image, path: image.save(path, quality=95, subsampling="4:4:4"), 0.005),
        (f"{ID}.png", lambda image, path: image.resize((512, 512)).save(path), 0.002),
    ],
)
def test_each_way_of_saving_scores_as_the_clean_file(split, folder, score, name, save, error):
    save(split.image(ID), folder / name)
    for stray in (".DS_Store", f"._{ID}.png", f"{ID}.txt", "grid.png"):
        (folder / stray).write_text("not an image")
    run = score()
    assert (run.value("r1"), run.value("success")) == (100, 100) and run.value("l1") <= error


def test_a_palette_gets_a_message_in_place_of_verdicts_on_its_bands(split, folder, score):
    split.image(ID).quantize(256, Image.Quantize.FASTOCTREE).save(folder / f"{ID}.png")
    run = score()
    assert run.value("success") is None and "save them in full colour" in run.summary["note"][0]
    assert run.value("r1") == 100 and run.value("l1") <= 0.01


def test_sixteen_bit_grey_scores_as_eight_bit_grey(split, folder, score):
    grey = split.image(ID).convert("L")
    grey.save(folder / f"{ID}.png")
    expected = score(metrics="l1").value("l1")
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(folder / f"{ID}.png")
    assert score(metrics="l1").value("l1") == expected < 0.05


def test_missing_unreadable_and_black_are_listed_misses(split, folder, score):
    first, truncated, black, missing = (instruction.id for instruction in split.instructions[:4])
    split.image(first).save(folder / f"{first}.png")
    (folder / f"{truncated}.png").write_bytes(split.image_path(truncated).read_bytes()[:5000])
    Image.new("RGB", (64, 64)).save(folder / f"{black}.jpg")
    run = score(4)
    assert run.examples["failure"].tolist() == ["", f"unreadable: {truncated}.png", "black image", "missing"]
    assert (run.value("r1"), run.value("success"), run.summary["n"][0]) == (25, 25, 4)
    split.image(missing).save(folder / f"{missing}.png")
    assert score(4).value("r1") == 50


def test_a_folder_that_cannot_be_scored_says_why(split, folder, score, data, tmp_path):
    split.image(ID).save(folder / "0.png")
    with pytest.raises(CimnliError, match=f"Expected names such as {ID}.png"):
        score()
    Image.new("1", (9000, 10)).save(folder / f"{ID}.png")
    with pytest.raises(CimnliError, match="more than 8192 pixels"):
        score()
    split.image(ID).save(folder / f"{ID}.jpg")
    with pytest.raises(CimnliError, match=f"both {ID}.jpg and {ID}.png"):
        score()
    (folder / f"{ID}.png").unlink()
    with pytest.raises(CimnliError, match="inside the run's own folder"):
        cimnli.evaluate(predictions=folder, data=data, out=tmp_path)


def test_predictions_for_a_larger_dataset_are_refused(split, folder, score):
    for name in (ID, "test_000400_0", "test_000400_1"):
        split.image(ID).save(folder / f"{name}.png")
    with pytest.raises(CimnliError, match="Give the --data that they were made from"):
        score()


def test_the_datasets_own_targets_are_refused_even_among_other_images(split, folder, score, tmp_path):
    copy = shutil.copytree(split.folder / "images", folder / "copy")
    for instruction in split.instructions[::2]:
        split.image(instruction.source).save(copy / f"{instruction.id}.png")
    for given in (split.folder / "images", folder):
        with pytest.raises(CimnliError, match=r"byte for byte .* --model oracle"):
            score(predictions=given)
    assert not (tmp_path / "run").exists()


def test_a_runs_predictions_are_scored_only_for_what_they_were_made_from(evaluate, tiny, score, tmp_path):
    made = evaluate("copy", limit=2, out=tmp_path / "copy").folder / "predictions"
    oracle = evaluate("oracle", limit=2, out=tmp_path / "oracle").folder / "predictions"
    for options, message in [
        ({"predictions": made}, "another dataset"),
        ({"predictions": made, "data": tiny, "wording": "direct"}, "original wording"),
        ({"predictions": made, "data": tiny, "prompt": "Do {instruction}"}, "another prompt"),
        ({"predictions": made.with_name("aligned"), "data": tiny}, "corrected frames"),
        ({"predictions": oracle, "data": tiny}, "--model oracle"),
    ]:
        with pytest.raises(CimnliError, match=message):
            score(2, "l1", **options)
    assert score(2, "l1", predictions=made, data=tiny).value("l1") == cimnli.open_run(made.parent).value("l1")


def test_several_frames_stop_the_run_and_name_the_file(split, folder, score):
    split.image(ID).save(folder / f"{ID}.png", save_all=True, append_images=[split.image("test_000000")])
    with pytest.raises(CimnliError, match=f"{ID}.png has several frames"):
        score()


def test_a_zip_is_read_in_place_and_says_what_it_ignored(split, folder, score, tmp_path, caplog):
    split.image(ID).save(image := folder / "image.bmp")
    with ZipFile(tmp_path / "My edits.zip", "w") as zipped:
        zipped.write(image, f"outputs/2027/{ID}.bmp")
        zipped.writestr("../../test_000000_1.bmp", image.read_bytes())
        zipped.writestr(f"__MACOSX/outputs/._{ID}.bmp", "a resource fork")
        zipped.writestr("outputs/log.txt", "done")
    before = set(tmp_path.parent.rglob("*"))
    run = score(2, predictions=tmp_path / "My edits.zip")
    assert (run.record.model.name, run.record.failures, run.value("success")) == ("My edits", 0, 50)
    assert "Ignored 1 files" in caplog.text and "outputs/log.txt" in caplog.text
    new = set(tmp_path.parent.rglob("*test_000000_1.bmp")) - before
    assert new == {run.folder / "predictions/test_000000_1.bmp"}


def test_a_zip_past_the_limits_or_cut_short_is_refused(score, tmp_path, monkeypatch):
    with ZipFile(path := tmp_path / "edits.zip", "w", ZIP_DEFLATED) as zipped:
        for number in range(3):
            zipped.writestr(f"test_000000_{number}.png", "")
            zipped.infolist()[-1].file_size = 10**9  # what its index declares
    with pytest.raises(CimnliError, match="unpacks to 3 GB"):
        score(predictions=path)
    monkeypatch.setattr(archives, "MAX_FILES", 2)
    with pytest.raises(CimnliError, match="more than 2 files"):
        score(predictions=path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(CimnliError, match="whole zip"):
        score(predictions=path)


def test_several_files_for_an_id_are_its_samples(split, folder, score):
    for number, scene in ((2, ID), (10, "test_000000")):
        split.image(scene).save(folder / f"{ID}_{number}.bmp")
    with pytest.raises(CimnliError, match="give --samples 2"):
        score()
    assert score(samples=2).examples["success"].tolist() == [100, 0]


def test_exported_inputs_give_nothing_away_and_their_edits_come_back_aligned(data, split, folder, score, tmp_path):
    inputs = cimnli.export(data, tmp_path / "inputs", format="inputs", size="640x640")
    ids = [instruction.id for instruction in split.instructions]
    files = {name: content for name, content in contents(inputs).items() if not name.startswith(".")}
    assert files.keys() == {"instructions.csv", *(f"{name}.{kind}" for name in ids for kind in ("png", "txt"))}
    assert list(pd.read_csv(inputs / "instructions.csv")) == ["id", "image", "text"]
    assert files[f"{ID}.txt"].decode() == split.instructions[0].text
    assert files[f"{ID}.png"] == files["test_000000_1.png"] and Image.open(inputs / f"{ID}.png").size == (640, 640)

    run = score(3, "success,edit_made,rest_kept", predictions=inputs)
    assert [run.value(name) for name in ("edit_made", "rest_kept")] == [0, 100]
    assert run.value("shift") < 0.3 and run.value("zoom") < 0.5

    split.image(ID).save(inputs / f"{ID}.png")  # a tool that writes over its input
    with pytest.raises(CimnliError, match="was changed since"):
        cimnli.export(data, inputs, format="inputs", size="640x640")
    with pytest.raises(CimnliError, match="in another form"):
        cimnli.export(data, inputs, format="parquet")
