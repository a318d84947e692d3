"""What runs on a GPU gives what it gives on a processor. All of it skips where there is none."""

import numpy as np
import pipelines
import pytest
import torch
from PIL import Image
from test_baselines import RETRIEVERS, SMALL, bert  # noqa: F401 - a fixture
from test_ip2p import RECIPE
from test_training import FEW

import cimnli
from cimnli.baselines.editors.diffusers_editor import DiffusersEditor
from cimnli.learning.weights import load_tensors
from cimnli.models.registry import load_registered

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

METRICS = "success,rsim,r1,retrieval_r1,fd_dino,l1"


@pytest.mark.parametrize("model", ["neurosim", "neurosim-e2e", "neurosim-plus", "tirg", "oracle"])
def test_a_model_scores_as_on_a_processor(model, data, tmp_path, monkeypatch):
    runs = []
    for device in ("cpu", "cuda"):
        monkeypatch.setenv("CIMNLI_CACHE", str(tmp_path / f"cache-{device}"))
        runs.append(cimnli.evaluate(model, data=data, out=tmp_path / device, device=device, metrics=METRICS))
    ours, theirs = runs
    assert theirs.record.device == "cuda" and ours.record.metrics.keys() == theirs.record.metrics.keys() != set()
    for name in ours.record.metrics:
        assert theirs.value(name) == pytest.approx(ours.value(name), rel=2e-3, abs=2e-3), name


def test_the_judge_gives_the_same_verdicts_for_a_tensor_on_the_gpu(data, split):
    ids = [instruction.id for instruction in split.instructions]
    images = [split.image(name) for name in (*ids, *ids[1:], ids[0])]
    tensor = torch.from_numpy(np.stack(images)).cuda().permute(0, 3, 1, 2) / 255
    ours = cimnli.Judge(data, device="cpu")(ids * 2, images)
    theirs = cimnli.Judge(data, device="cuda")(ids * 2, tensor)
    assert [verdict.reason for verdict in theirs] == [verdict.reason for verdict in ours]
    assert {verdict.success for verdict in theirs} == {True, False}


@pytest.mark.parametrize("model", ["neurosim", "neurosim-e2e", "neurosim-plus", "timgan", "geneva", *RETRIEVERS])
def test_a_model_trains_there_and_runs_on_either_device(model, bert, training_data, split, tmp_path):  # noqa: F811
    options = SMALL.get(model, FEW) | ({"bert": bert} if model in ("timgan", "geneva") else {})
    weights = cimnli.train(model, training_data, tmp_path, device="cuda", options=options)
    assert all(tensor.isfinite().all() for tensor in load_tensors(weights)[0].values())
    image = split.image("test_000000")
    for device in ("cpu", "cuda"):
        trained = load_registered("factory", model)(weights, device=device)
        if model in ("timgan", "geneva"):
            assert trained(image, "Remove the cube.").size == image.size
        else:
            assert torch.as_tensor(trained.embed_image(image)).isfinite().all()


def test_the_inspector_trains_there(training_data, tmp_path):
    weights = cimnli.train("inspector", training_data, tmp_path, device="cuda", minutes=0.05)
    assert load_tensors(weights)[1]["device"] == "cuda"


def test_instructpix2pix_is_tuned_there(tiny_pipeline, training_data, data, tmp_path):
    tuned = cimnli.train("ip2p", training_data, tmp_path / "tuned", weights=tiny_pipeline, options=RECIPE)
    given = {"options": {"num_inference_steps": 2}, "metrics": "l1", "limit": 2}
    run = cimnli.evaluate("ip2p", weights=tuned.parent, data=data, out=tmp_path / "run", **given)
    assert (run.record.device, run.record.failures) == ("cuda", 0)


@pytest.mark.parametrize("build", [pipelines.kontext, pipelines.qwen, pipelines.klein])
@pytest.mark.parametrize(
    "options",
    [
        {"offload": "model"},
        {"offload": "sequential"},
        {"device_map": "cuda"},
        {"quantize": "4bit"},
        {"quantize": "8bit"},
    ],
    ids=str,
)
def test_saving_memory_keeps_the_picture(build, options, tmp_path):
    torch.manual_seed(0)
    build().save_pretrained(tmp_path)

    def picture(**given):
        editor = DiffusersEditor(str(tmp_path), "cuda", num_inference_steps=2, width=256, height=256, **given)
        [image] = editor.edit_batch([Image.new("RGB", (64, 64), "gray")], ["remove it"], [0])
        return np.asarray(image, float)

    assert np.abs(picture(**options) - picture()).mean() < (10 if "quantize" in options else 1)
