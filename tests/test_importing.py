"""Other people's CLEVR scenes: any camera, a folder of files, and scenes that can't be used."""

import json
import math
from itertools import permutations

import numpy as np
import pytest
from conftest import DOMAIN
from hypothesis import given, settings
from hypothesis import strategies as st

import cimnli
from cimnli import CimnliError
from cimnli.datasets.camera import CLEVR_DIRECTIONS, Camera
from cimnli.datasets.storage.clevr import clevr_scene
from cimnli.generation import rig
from cimnli.generation.audit import rules
from cimnli.generation.official import import_family
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams
from cimnli.judge import judging


def official(index, degrees=0.0, stated=None):
    """As CLEVR writes a scene, with the camera turned, and the directions turned by `stated`."""
    scene = sample_family(DOMAIN, Streams(11, "theirs", index), (4, 5), (480, 320)).scenes[0]
    turn = math.radians(degrees)
    camera = Camera(rig.turned(scene.camera, turn), (480, 320))
    objects = []
    for thing in scene.objects:
        place = rig.turned(thing.position, turn)
        x, y, depth = camera.project(place)
        seen = {"3d_coords": place, "rotation": thing.rotation + turn, "pixel_coords": [round(x), round(y), depth]}
        objects.append(thing.attributes | seen)
    stated_turn = turn if stated is None else math.radians(stated)
    directions = {name: rig.turned(direction, stated_turn) for name, direction in CLEVR_DIRECTIONS.items()}
    return {"image_filename": f"theirs_{index}.png", "objects": objects, "directions": directions}


def imported(scenes, folder, **options):
    folder.mkdir(exist_ok=True)
    (folder / "scenes.json").write_text(json.dumps({"scenes": scenes}))
    given = {"images": False, "workers": 1} | options
    return cimnli.Split(
        cimnli.generate_dataset(out=folder / "data", from_clevr=folder / "scenes.json", **given), "test"
    )


def sources(split):
    return [scene for scene in split.scenes.values() if not scene.source]


def agrees_with_the_picture(scene):
    """Wherever two objects are well apart. Nearer things lie lower."""
    for (i, anchor), (j, other) in permutations(enumerate(scene.objects), 2):
        across, _, depth = np.subtract(other.pixel_coords, anchor.pixel_coords)
        if (across > 70 and j in scene.relationships["left"][i]) or (
            depth > 1.2 and j in scene.relationships["front"][i]
        ):
            return False
    return True


@settings(max_examples=15)
@given(st.integers(0, 100), st.floats(-180, 180), st.sampled_from([None, 0, 90, 180]))
def test_relations_follow_the_camera_whatever_the_file_says(index, degrees, stated):
    scene = clevr_scene(official(index, degrees, stated), DOMAIN)
    family = import_family(DOMAIN, Streams(0, "test", 0), scene, (480, 320))
    source, *targets = family.scenes
    assert all(map(agrees_with_the_picture, family.scenes))
    assert not [*rules.scene_faults(DOMAIN, source, imported=True)]
    for instruction, target in zip(family.instructions, targets, strict=True):
        assert not [*rules.instruction_faults(DOMAIN, instruction, source, target)]
    if stated is None:
        assert source.directions["left"] == pytest.approx(scene.directions["left"], abs=0.01)


def test_a_turned_scene_is_rendered_checked_and_judged_as_its_picture_shows(tmp_path, caplog):
    split = imported([official(0, 180, stated=0), official(1, 90)], tmp_path, images=True, size="320x240")
    assert "theirs_0.png contradict" in caplog.text and "theirs_1.png" not in caplog.text
    assert cimnli.check(split.root).faults == []
    ids = [instruction.id for instruction in split.instructions]
    assert all(verdict.success for verdict in cimnli.Judge(split.root)(ids, list(map(split.image, ids))))


def test_directions_that_contradict_the_camera_pass_neither_check_nor_the_judge(tmp_path):
    split = imported([official(0)], tmp_path)
    scene = split.scenes["test_000000"]
    split.scenes[scene.id] = wrong = scene.model_copy(update={"camera": rig.turned(scene.camera, math.pi)})
    assert [*rules.scene_faults(DOMAIN, wrong, imported=True)] == ["its directions are not the camera's"]
    with pytest.raises(CimnliError, match="contradict its picture"):
        judging._require_true_directions(split)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda scene: scene["objects"][1].update(shape="cone"), "objects.1: shape is 'cone'"),
        (lambda scene: scene["objects"][0].pop("3d_coords"), "it lacks objects.0.3d_coords"),
        (lambda scene: scene["objects"][0].update(pixel_coords=[1, 1, 1]), "no camera"),
        (lambda scene: scene.update(objects=scene["objects"][:2]), "it has 2 objects"),
        (lambda scene: scene.update(objects=None), "objects"),
    ],
)
def test_a_scene_that_cannot_be_used_spoils_no_other(tmp_path, caplog, spoil, reason):
    spoil(bad := official(1))
    with pytest.raises(CimnliError, match=f"No scene .* can be used.*{reason}"):
        imported([bad], tmp_path / "alone")
    assert not (tmp_path / "alone/data").exists()
    mixed = imported([official(0), bad, official(0), official(2)], tmp_path / "mixed")
    assert reason in caplog.text and "the same scene as theirs_0.png" in caplog.text
    assert mixed.fingerprint == imported([official(0), official(2)], tmp_path / "clean").fingerprint


def test_a_folder_of_one_scene_files_is_read_like_one_file(tmp_path, caplog):
    (folder := tmp_path / "scenes").mkdir()
    for index in (2, 0, 1):
        (folder / f"CLEVR_new_{index:06d}.json").write_text(json.dumps(official(index)))
    (folder / "CLEVR_new_000003.json").write_text('{"objects": [')
    (folder / "._CLEVR_new_000000.json").write_bytes(b"\0\5")
    data = cimnli.generate_dataset(out=tmp_path / "data", from_clevr=folder, images=False, workers=1)
    assert (
        cimnli.Split(data, "test").fingerprint == imported(list(map(official, range(3))), tmp_path / "one").fingerprint
    )
    assert caplog.text.count("Left out") == 1 and "000003" in caplog.text


def test_a_scene_without_its_image_is_left_out_and_never_shifts_a_folders_scenes(tmp_path, caplog):
    from PIL import Image

    scenes = list(map(official, range(3)))
    for index in (0, 2):
        Image.new("RGB", (480, 320), (index, 0, 0)).save(tmp_path / f"theirs_{index}.png")
    split = imported(scenes, tmp_path, images=True, clevr_images=tmp_path)
    assert [scene.clevr_image for scene in sources(split)] == ["theirs_0.png", "theirs_2.png"]
    assert split.image("test_000001").getpixel((0, 0)) == (2, 0, 0) and "Left out theirs_1.png" in caplog.text
    Image.new("RGB", (480, 320)).save(tmp_path / "theirs_1.png")
    with pytest.raises(CimnliError, match="another --out"):
        imported(scenes, tmp_path, images=True, clevr_images=tmp_path)


def test_render_scene_takes_an_official_record_or_says_what_it_lacks():
    record = official(0)
    image = cimnli.render_scene(record)
    assert image.size == (480, 320) and np.asarray(image).std() > 5
    del record["objects"][2]["pixel_coords"]
    with pytest.raises(CimnliError, match=r"it lacks objects\.2\.pixel_coords"):
        cimnli.render_scene(record)
    with pytest.raises(CimnliError, match="it lacks lights"):
        cimnli.render_scene({"camera": [1, 2, 3]})


@pytest.mark.parametrize(
    "case", ["camera-turned", "camera-turned-with-directions", "directions-one-degree-off", "one-scene-too-small"]
)
def test_files_that_people_brought(clevr, tmp_path, case):
    data = cimnli.generate_dataset(
        out=tmp_path, from_clevr=clevr.parent / f"cases/{case}.json", images=False, workers=1
    )
    assert cimnli.check(data).faults == []
    assert all(map(agrees_with_the_picture, cimnli.Split(data, "test").scenes.values()))
