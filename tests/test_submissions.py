import numpy as np
import pytest
from PIL import Image

import cimnli
from cimnli import CimnliError

ID = "test_000000_0"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "edits").mkdir()
    return tmp_path / "edits"


@pytest.fixture
def score(data, folder, tmp_path):
    return lambda limit=1, metrics="r1,success,l1": cimnli.evaluate(
        predictions=folder, data=data, out=tmp_path / "run", metrics=metrics, limit=limit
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
        (f"{ID}.png", lambda image, path: image.quantize(256, Image.Quantize.FASTOCTREE).save(path), 0.01),
        (f"{ID}.png", lambda image, path: image.resize((512, 512)).save(path), 0.002),
    ],
)
def test_each_way_of_saving_scores_as_the_clean_file(split, folder, score, name, save, error):
    save(split.image(ID), folder / name)
    for stray in (".DS_Store", f"._{ID}.png", f"{ID}.txt", "grid.png"):
        (folder / stray).write_text("not an image")
    run = score()
    assert (run.value("r1"), run.value("success")) == (100, 100) and run.value("l1") <= error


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
    with pytest.raises(CimnliError, match="inside the run's own folder"):
        cimnli.evaluate(predictions=folder, data=data, out=tmp_path)


def test_predictions_for_a_larger_dataset_are_refused(split, folder, score):
    for name in (ID, "test_000400_0", "test_000400_1"):
        split.image(ID).save(folder / f"{name}.png")
    with pytest.raises(CimnliError, match="Give the --data that they were made from"):
        score()
