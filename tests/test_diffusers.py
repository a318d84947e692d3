import string

import pytest
import torch
from conftest import contents

import cimnli
from cimnli import CimnliError


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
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
    return f"diffusers:{folder}"


def test_a_pipeline_is_seeded_for_each_example_and_takes_its_options(pipeline, tiny, tmp_path):
    def predictions(name, limit=2, seed=0, **options):
        options = {"num_inference_steps": 2} | options
        run = cimnli.evaluate(
            pipeline, options=options, data=tiny, out=tmp_path / name, metrics="l1", limit=limit, seed=seed
        )
        assert (run.record.failures, run.record.model.name) == (0, "tiny-ip2p")
        return contents(run.folder / "predictions")

    whole = predictions("whole")
    predictions("in parts", limit=1)
    assert predictions("in parts") == whole
    assert predictions("seed", seed=1) != whole != predictions("guidance", image_guidance_scale=4.0)


def test_a_mistyped_option_is_not_swallowed(pipeline, tiny, tmp_path):
    with pytest.raises(CimnliError, match="did you mean num_inference_steps"):
        cimnli.evaluate(pipeline, options={"num_inference_step": 2}, data=tiny, out=tmp_path)
    with pytest.raises(CimnliError, match="Could not load the pipeline"):
        cimnli.evaluate(f"diffusers:{tiny}", data=tiny, out=tmp_path)
