import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st

import cimnli
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

CLEVR = Path(__file__).parents[2] / "shared" / "clevr"
TINY = {"size": "64x48", "splits": "test", "seed": 3}

families = st.builds(
    lambda seed: sample_family(Streams(seed, "unseen", seed), (3, 8), (320, 240), questions=True), st.integers(0, 10**6)
)


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """No test reads the user's feature cache, or asks the internet for the Inception weights."""
    folder = tmp_path_factory.mktemp("cache")
    (folder / "torch/hub/checkpoints").mkdir(parents=True)
    (folder / "torch/hub/checkpoints/pt_inception-2015-12-05-6726825d.pth").write_bytes(b"not the weights")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CIMNLI_CACHE", str(folder))
        patch.setenv("TORCH_HOME", str(folder / "torch"))
        yield


@pytest.fixture(scope="session")
def clevr():
    if not CLEVR.is_dir():
        pytest.skip("CLEVR's files are not beside the checkout")
    return CLEVR


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Four test scenes at the real size, from a seed that no shipped weights saw."""
    return cimnli.generate_dataset(out=tmp_path_factory.mktemp("data"), seed=7, splits="test", scenes=4)


@pytest.fixture(scope="session")
def split(data):
    return cimnli.Split(data, "test")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """What an undisturbed run with one worker makes. Don't change it: take `tiny_copy`."""
    return cimnli.generate_dataset(out=tmp_path_factory.mktemp("tiny"), scenes=12, workers=1, **TINY)


@pytest.fixture
def tiny_copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "copy")


@pytest.fixture(scope="session")
def training_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    preset = folder / "preset.toml"
    preset.write_text(
        'size = "96x72"\nsplits.train.scenes = 4\nsplits.val.scenes = 2\nsplits.crowded = {scenes = 1, objects = 12}'
    )
    return cimnli.generate_dataset(preset, folder / "data")


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file() and path.name != ".lock"
    }


def command(program, *arguments):
    return [str(Path(sys.executable).parent / program), *map(str, arguments)]


def run(program, *arguments, cwd=None, **environment):
    return subprocess.run(
        command(program, *arguments), capture_output=True, text=True, cwd=cwd, env=os.environ | environment, timeout=280
    )


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started
