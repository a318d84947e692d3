import json
import re

import numpy as np
import pytest
import torch
from PIL import Image

import cimnli
from cimnli import CimnliError, generate_dataset
from cimnli.datasets.executor import Facts, answer
from cimnli.datasets.storage.clevr import read_scenes
from cimnli.generation.official import fit_camera


def test_hugging_face_datasets_loads_the_export(training_data, tmp_path):
    import datasets

    loaded = datasets.load_dataset(str(cimnli.export(training_data, tmp_path / "out")), cache_dir=str(tmp_path / "hf"))
    assert {name: len(rows) for name, rows in loaded.items()} == {"train": 12, "val": 6, "crowded": 3}
    split, row = cimnli.Split(training_data, "train"), loaded["train"][4]
    instruction = split.instructions[4]
    assert row["edit_prompt"] == instruction.text
    assert row["input_image"].tobytes() == split.image(instruction.source).tobytes()
    assert row["edited_image"].tobytes() == split.image(instruction.target).tobytes()


def test_the_clevr_export_answers_its_own_questions_and_imports_again(training_data, tiny, tmp_path):
    folder = cimnli.export(training_data, tmp_path, format="clevr", splits="train") / "clevr"
    scenes = json.loads((folder / "train_scenes.json").read_text())["scenes"]
    questions = json.loads((folder / "train_questions.json").read_text())["questions"]
    assert (len(scenes), len(questions)) == (4, 80)
    for question in questions:
        scene = scenes[question["image_index"]]
        assert scene["image_filename"] == question["image_filename"]
        assert answer(question["program"], Facts.of(scene)) == question["answer"]
    assert fit_camera(read_scenes(folder / "train_scenes.json")[0]) == pytest.approx(scenes[0]["camera"], abs=0.05)
    with pytest.raises(CimnliError, match="another dataset"):
        cimnli.export(tiny, tmp_path)


def test_a_split_is_a_pytorch_dataset(tiny):
    dataset = cimnli.EditDataset(tiny, "test")
    batch = next(iter(torch.utils.data.DataLoader(dataset, batch_size=4)))
    assert isinstance(dataset, torch.utils.data.Dataset) and len(dataset) == 36
    assert batch["source"].shape == batch["target"].shape == (4, 3, 48, 64)
    assert batch["id"][3] == "test_000001_0"
    assert torch.equal(batch["source"][0], batch["source"][2]) and not torch.equal(
        batch["source"][0], batch["target"][0]
    )


def test_official_scenes_render_like_the_official_images(clevr, tmp_path):
    split = cimnli.Split(
        generate_dataset(out=tmp_path, from_clevr=clevr / "scenes.json", scenes=6, targets=False), "test"
    )
    scores = []
    for scene in (scene for scene in split.scenes.values() if scene.clevr_image):
        official = np.asarray(Image.open(clevr / "images" / scene.clevr_image).convert("RGB"), float)
        scores.append(10 * np.log10(255**2 / ((official - np.asarray(split.image(scene.id))) ** 2).mean()))
    assert len(scores) == 6 and np.mean(scores) > 32


def test_official_images_become_the_sources(clevr, tmp_path):
    generate_dataset(out=tmp_path, from_clevr=clevr / "scenes.json", clevr_images=clevr / "images", scenes=20)
    split, originals = cimnli.Split(tmp_path, "test"), json.loads((clevr / "scenes.json").read_text())["scenes"]
    assert cimnli.check(tmp_path).faults == []
    assert len(list(tmp_path.glob("test/images/*"))) == 20
    for index, original in enumerate(originals[:20]):
        scene = split.scenes[f"test_{index:06d}"]
        assert scene.relationships == original["relationships"]
        ours, theirs = [o.pixel_coords for o in scene.objects], [o["pixel_coords"] for o in original["objects"]]
        assert np.abs(np.subtract(ours, theirs)).max() <= 1
    official = Image.open(clevr / "images" / originals[19]["image_filename"]).convert("RGB")
    assert split.image("test_000019").tobytes() == official.tobytes()

    run = cimnli.evaluate("copy", data=tmp_path, out=tmp_path / "run", metrics="success,r1", limit=6)
    assert (run.value("success"), run.value("r1")) == (0, None)


def test_scenes_of_clevrs_toolkit_at_its_own_size_are_taken(clevr, tmp_path):
    generate_dataset(
        out=tmp_path, from_clevr=clevr / "questions/generated_scenes.json", scenes=3, images=False, workers=1
    )
    assert cimnli.check(tmp_path).faults == []


def test_a_scenes_file_reads_the_same_however_it_was_saved(split, tmp_path):
    scenes = [scene.model_dump(mode="json") for scene in split.scenes.values()]
    (tmp_path / "clean.json").write_text(text := json.dumps({"scenes": scenes}, indent=1))
    shouted = re.sub(r'"(?!test_)[\w ]+"', lambda word: word[0].upper(), text).replace("{", '{"remark": 1,', 2)
    (tmp_path / "typed.json").write_text(shouted, "utf-8-sig", newline="\r\n")
    assert "RUBBER" in shouted and read_scenes(tmp_path / "typed.json") == read_scenes(tmp_path / "clean.json")
