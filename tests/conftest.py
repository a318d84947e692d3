import os
import shutil
import signal
import string
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from hypothesis import strategies as st

import cimnli
from cimnli.datasets.domain import load_domain
from cimnli.datasets.operations import Add, Change
from cimnli.generation.planning import sample_family
from cimnli.generation.streams import Streams
from cimnli.learning.weights import load_tensors

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl+C, and would pass that on to the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

DOMAIN = load_domain("clevr")
CLEVR = Path(__file__).parents[2] / "shared" / "clevr"
SCREENS = {"laptop": {"width": 1366, "height": 650}, "phone": {"width": 390, "height": 760}}
TINY = {"size": "64x48", "splits": "test", "seed": 3}

EDITOR = """
import os
from pathlib import Path
from PIL import ImageOps
from helper import BITS

def edit(image, text, shift=0):
    log = Path(__file__).with_name("calls.log")
    with log.open("a") as file:
        file.write(text + "\\n")
    if len(log.read_text().splitlines()) == int(os.environ.get("DIE_AT", 0)):
        os._exit(9)
    return ImageOps.posterize(image, BITS + shift)

class FromWeights:
    def __init__(self, weights, device):
        self.bits = int(Path(weights).read_text())
    def __call__(self, image, text):
        return edit(image, text, self.bits - BITS)
"""

families = st.builds(
    lambda seed: sample_family(DOMAIN, Streams(seed, "unseen", seed), (3, 8), (320, 240), questions=True),
    st.integers(0, 10**6),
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
def hard_data(tmp_path_factory):
    return cimnli.generate_dataset(out=tmp_path_factory.mktemp("hard"), seed=7, splits="hard", scenes=3)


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


@pytest.fixture(scope="session")
def tiny_pipeline(tmp_path_factory):
    """A real InstructPix2Pix pipeline, tiny and with random weights."""
    import diffusers
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    torch.manual_seed(0)
    letters = string.ascii_lowercase + ".,;"
    tokens = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    sizes = {"block_out_channels": (8, 16), "norm_num_groups": 4, "layers_per_block": 1}
    text = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    folder = tmp_path_factory.mktemp("pipelines") / "tiny-ip2p"
    diffusers.StableDiffusionInstructPix2PixPipeline(
        unet=diffusers.UNet2DConditionModel(
            in_channels=8,
            cross_attention_dim=16,
            attention_head_dim=2,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            **sizes,
        ),
        vae=diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 2, up_block_types=["UpDecoderBlock2D"] * 2, **sizes
        ),
        text_encoder=CLIPTextModel(CLIPTextConfig(vocab_size=len(tokens), bos_token_id=0, eos_token_id=1, **text)),
        tokenizer=CLIPTokenizer(vocab={token: i for i, token in enumerate(tokens)}, merges=[], model_max_length=77),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder)
    return folder


@pytest.fixture
def evaluate(tiny, tmp_path):
    return lambda model, **options: cimnli.evaluate(
        model, **{"data": tiny, "out": tmp_path / "run", "metrics": "l1"} | options
    )


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """A user's model in a file, and a function that counts its calls so far."""
    (tmp_path / "code").mkdir()
    (tmp_path / "code/mine.py").write_text(EDITOR)
    (tmp_path / "code/helper.py").write_text("BITS = 4")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield f"{tmp_path}/code/mine.py", lambda: len((tmp_path / "code/calls.log").read_text().splitlines())
    for name in ("helper", "mine"):
        sys.modules.pop(name, None)


def add(chain, values, relation):
    return Add(chain, dict(zip(DOMAIN.attributes, values, strict=True)), relation)


def change(chain, value):
    return Change(chain, DOMAIN.attribute_of[value], value)


def changed(before, after):
    """The networks in which two weights files differ."""
    old, new = load_tensors(before)[0], load_tensors(after)[0]
    assert old.keys() == new.keys()
    learned = [name for name in old if not name.endswith(("running_mean", "running_var", "num_batches_tracked"))]
    return {name.partition(".")[0] for name in learned if not torch.equal(old[name], new[name])}


def screenshot(page, name, **options):
    """To look at the pages, set SCREENSHOTS to a folder."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), **options)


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


@pytest.fixture(scope="module")
def page():
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page()
        browser.close()
