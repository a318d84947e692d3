import json
import shutil

import pytest
import torch
from conftest import contents

import cimnli
from cimnli import CimnliError
from cimnli.baselines.ip2p.model import InstructPix2Pix
from cimnli.baselines.ip2p.training import _PUBLISHED_PARAMETERS, denoising_loss
from cimnli.learning.backbones import to_image, to_tensor

RECIPE = {"size": [32, 24], "steps": 30, "batch": 2, "rate": 3e-3}


@pytest.fixture(scope="module")
def tuned(tiny_pipeline, training_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned")
    return cimnli.train("ip2p", training_data, out, weights=tiny_pipeline, options=RECIPE, device="cpu")


@pytest.fixture
def pixels(split):
    """A source and its target."""
    return to_tensor([split.image("test_000000"), split.image("test_000000_0")], (32, 24), torch.device("cpu")).chunk(2)


def test_fine_tuning_lowers_the_loss_and_changes_the_unet_alone(tiny_pipeline, tuned, pixels):
    before, after = (InstructPix2Pix(folder).pipeline for folder in (tiny_pipeline, tuned))

    def loss(pipeline):
        torch.manual_seed(0)
        return denoising_loss(pipeline, pixels[0].repeat(8, 1, 1, 1), ["add"] * 8, pixels[1].repeat(8, 1, 1, 1), 0)

    assert loss(after) < 0.8 * loss(before)
    for part in ("vae", "text_encoder"):
        assert all(map(torch.equal, getattr(before, part).parameters(), getattr(after, part).parameters()))


def test_a_tuned_pipeline_is_evaluated_with_its_record(tuned, data, tmp_path):
    options = {"num_inference_steps": 2}
    given = {"weights": tuned.parent, "options": options, "data": data, "metrics": "l1", "limit": 2}
    plain, hybrid = (cimnli.evaluate(name, out=tmp_path / name, **given) for name in ("ip2p", "ip2p-ns"))
    for run in (plain, hybrid):
        card = run.record.model.card.model_dump()
        assert (run.record.failures, card["reduced"]) == (0, True)
        assert card["config"]["size"] == [32, 24] and card["weights_sha256"] != card["started_from"]["weights_sha256"]
    assert (plain.record.model.train_size, hybrid.record.model.train_size) == (12, 5400)
    assert contents(plain.folder / "predictions") != contents(hybrid.folder / "predictions")


def test_a_tuned_pipeline_edits_at_its_own_size(tuned, split):
    model, shapes = InstructPix2Pix(tuned, num_inference_steps=1), []
    model.pipeline.unet.register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape[2:]))
    assert model(split.image("test_000000"), "add").size == (320, 240) and shapes == [(12, 16)]


def test_an_ended_run_is_not_trained_again(tiny_pipeline, training_data, tuned):
    shutil.rmtree(tuned.parent / "checkpoints")
    assert cimnli.train("ip2p", training_data, tuned.parent, weights=tiny_pipeline, options=RECIPE) == tuned
    assert not (tuned.parent / "checkpoints").exists()


def test_the_published_size_is_stable_diffusions():
    from diffusers import UNet2DConditionModel

    with torch.device("meta"):
        assert UNet2DConditionModel(in_channels=8, cross_attention_dim=768).num_parameters() == _PUBLISHED_PARAMETERS


def test_training_feeds_the_unet_what_the_pipeline_does_and_drops_each_input(tiny_pipeline, pixels):
    model, fed = InstructPix2Pix(tiny_pipeline, num_inference_steps=1), []
    model.pipeline.unet.register_forward_pre_hook(
        lambda _, given, named: fed.append((given[0][:, 4:], named.get("encoder_hidden_states", given[-1]))),
        with_kwargs=True,
    )
    model(to_image(pixels[0][0]), "add")
    [(source, _, blank), (text, _, silence)] = fed.pop()  # the three passes of guidance
    torch.manual_seed(0)
    with torch.no_grad():
        denoising_loss(
            model.pipeline, pixels[0].repeat(100, 1, 1, 1), ["add"] * 100, pixels[1].repeat(100, 1, 1, 1), 0.2
        )
    kinds = [
        (
            [torch.allclose(seen, known, atol=1e-4) for known in (source, blank)].index(True),
            [torch.allclose(read, known, atol=1e-4) for known in (text, silence)].index(True),
        )
        for seen, read in zip(*fed.pop(), strict=True)
    ]
    assert [kinds.count(kind) for kind in [(0, 0), (0, 1), (1, 0), (1, 1)]] == pytest.approx([40, 20, 20, 20], abs=10)


def test_a_safety_checker_is_never_loaded(tiny_pipeline, tmp_path):
    for part in tiny_pipeline.iterdir():
        if part.is_dir():
            (tmp_path / part.name).symlink_to(part)
    index = json.loads((tiny_pipeline / "model_index.json").read_text())
    index |= {"safety_checker": ["stable_diffusion", "StableDiffusionSafetyChecker"], "requires_safety_checker": True}
    (tmp_path / "model_index.json").write_text(json.dumps(index))
    assert InstructPix2Pix(tmp_path).pipeline.safety_checker is None


def test_without_its_weights_it_says_how_to_get_them(tiny, training_data, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    for name in ("ip2p", "ip2p-ns"):
        with pytest.raises(CimnliError, match=r"hf download timbrooks/instruct-pix2pix .* --weights"):
            cimnli.evaluate(name, data=tiny, out=tmp_path / "out")
    with pytest.raises(CimnliError, match="hf download"):
        cimnli.train("ip2p", training_data, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("scales", [{"image_guidance_scale": 0.9}, {"guidance_scale": 1}, {"guidance_scale": "7,5"}])
def test_scales_that_the_pipeline_would_ignore_are_refused(tiny_pipeline, scales):
    with pytest.raises(CimnliError, match="guides only with"):
        InstructPix2Pix(tiny_pipeline, **scales)
