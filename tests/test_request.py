import pytest

from cimnli import CimnliError, generate_dataset
from cimnli.datasets.domain import load_domain
from cimnli.generation.request import build_request

PRESET = 'seed = 4\nsize = "96x72"\n[splits.test]\nscenes = 2\nobjects = "4-5"\n'


def test_presets_have_their_stated_sizes():
    sizes = {name: {s: r.scenes for s, r in build_request(name).splits.items()} for name in ("demo", "small", "paper")}
    assert sizes == {
        "demo": {"test": 16, "large": 4, "hard": 4},
        "small": {"train": 1800, "val": 200, "test": 500, "large": 100, "hard": 200},
        "paper": {"train": 18000, "val": 5000, "test": 5000, "large": 1000, "hard": 2000},
    }
    paper = build_request("paper").splits
    assert load_domain("clevr").objects[paper["large"].objects] == (10, 13)
    assert (paper["train"].question_scenes, paper["test"].question_scenes) == (5000, 0)


def test_options_override_the_preset_even_with_seed_zero(tmp_path):
    (path := tmp_path / "mine.toml").write_text(PRESET)
    request = build_request(path, splits="Test, large", scenes=9, seed=0)
    assert (request.seed, request.size) == (0, (96, 72))
    assert {name: (s.scenes, s.objects) for name, s in request.splits.items()} == {
        "test": (9, (4, 5)),
        "large": (9, "large"),
    }


@pytest.mark.parametrize(
    "saved",
    [
        "\N{BYTE ORDER MARK}" + PRESET,
        PRESET.replace("\n", "\r\n"),
        PRESET.upper(),
        PRESET.replace('"96x72"', "[96, 72]").replace('"4-5"', "[4, 5]"),
        PRESET.replace("96x72", "96 \N{MULTIPLICATION SIGN} 72").replace("4-5", "4\N{EN DASH}5"),
    ],
)
def test_a_preset_as_people_save_it(tmp_path, saved):
    (tmp_path / "clean.toml").write_text(PRESET)
    (tmp_path / "saved.toml").write_bytes(saved.encode())
    assert build_request(tmp_path / "saved.toml") == build_request(tmp_path / "clean.toml")


@pytest.mark.parametrize(
    ("saved", "message"),
    [(PRESET.replace("scenes", "scens"), "did you mean scenes"), ("seed = ", "not a preset"), ("seed = 1", "splits")],
)
def test_a_bad_preset_names_its_fault(tmp_path, saved, message):
    (tmp_path / "bad.toml").write_text(saved)
    with pytest.raises(CimnliError, match=f"bad.toml.*{message}"):
        build_request(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objects": "40"}, "at most 16 objects"),
        ({"objects": "1-2"}, "at least 3 objects"),
        ({"objects": "8-3"}, "smaller number comes first"),
        ({"size": "16x12"}, "too small to show"),
        ({"size": "640x100"}, "between 1:1 and 3:2"),
        ({"size": "40000x30000"}, "at most 2048"),
        ({"size": "big"}, "such as 320x240"),
        ({"scenes": 10**9}, "1000000"),
        ({"scenes": 0}, "no scenes"),
        ({"splits": "train"}, "no scenes to generate for train"),
        ({"splits": "tset"}, "did you mean test"),
        ({"preset": "smal"}, "did you mean small"),
        ({"quality": "best"}, "Unknown quality"),
        ({"device": "tpu"}, "Unknown device"),
        ({"workers": 0}, "--workers"),
        ({"clevr_images": "."}, "--from-clevr"),
    ],
)
def test_an_impossible_request_names_the_constraint_and_writes_nothing(tmp_path, options, message):
    with pytest.raises(CimnliError, match=message):
        generate_dataset(out=tmp_path / "data", **options)
    assert not (tmp_path / "data").exists()
