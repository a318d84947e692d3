"""Real editing pipelines, tiny and with random weights. Their autoencoders keep the real stride of 8."""

import diffusers
import transformers
from tokenizers.pre_tokenizers import ByteLevel

BLOCKS = {"num_layers": 1, "attention_head_dim": 8, "num_attention_heads": 1}
VAE = {"block_out_channels": (4,) * 4, "layers_per_block": 1, "norm_num_groups": 1, "mid_block_add_attention": False}
VAE |= {"down_block_types": ("DownEncoderBlock2D",) * 4, "up_block_types": ("UpDecoderBlock2D",) * 4}
TEXT = {"vocab_size": 300, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>"]
SPECIAL += ["<|video_pad|>"]


def tokenizer():
    vocabulary = {token: number for number, token in enumerate([*SPECIAL, *sorted(ByteLevel.alphabet())])}
    return transformers.Qwen2Tokenizer(
        vocab=vocabulary,
        merges=[],
        additional_special_tokens=SPECIAL,
        chat_template="{{ messages[0].content }}",
        model_max_length=77,
    )


def kontext():
    clip = transformers.CLIPTextConfig(**TEXT, num_hidden_layers=1, bos_token_id=1, eos_token_id=0)
    t5 = transformers.T5Config(vocab_size=300, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=1)
    sizes = {"joint_attention_dim": 16, "pooled_projection_dim": 16, "axes_dims_rope": (2, 2, 4)}
    return diffusers.FluxKontextPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=diffusers.AutoencoderKL(**VAE, latent_channels=1, shift_factor=0.1),
        text_encoder=transformers.CLIPTextModel(clip),
        tokenizer=tokenizer(),
        text_encoder_2=transformers.T5EncoderModel(t5),
        tokenizer_2=tokenizer(),
        transformer=diffusers.FluxTransformer2DModel(
            **BLOCKS, **sizes, in_channels=4, num_single_layers=0, guidance_embeds=True
        ),
    )


def qwen():
    rope = {"rope_type": "default", "mrope_section": [2, 2, 4], "rope_theta": 10000.0}
    config = transformers.Qwen2_5_VLConfig(
        text_config=TEXT
        | {
            "num_hidden_layers": 1,
            "num_key_value_heads": 1,
            "rope_parameters": rope,
            "bos_token_id": 0,
            "eos_token_id": 0,
        },
        vision_config={"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "out_hidden_size": 16},
        **{f"{name}_token_id": 3 + k for k, name in enumerate(["vision_start", "vision_end", "image", "video"])},
    )
    images = transformers.Qwen2VLImageProcessor(size={"shortest_edge": 56 * 56, "longest_edge": 112 * 112})
    return diffusers.QwenImageEditPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=diffusers.AutoencoderKLQwenImage(
            base_dim=2, z_dim=1, dim_mult=[1, 1, 1, 1], num_res_blocks=1, latents_mean=[0.0], latents_std=[1.0]
        ),
        text_encoder=transformers.Qwen2_5_VLForConditionalGeneration(config),
        tokenizer=tokenizer(),
        processor=transformers.Qwen2VLProcessor(images, tokenizer(), transformers.Qwen2VLVideoProcessor()),
        transformer=diffusers.QwenImageTransformer2DModel(
            **BLOCKS, in_channels=4, out_channels=1, joint_attention_dim=16, axes_dims_rope=(2, 2, 4)
        ),
    )


def klein(distilled=False):
    text = transformers.Qwen3Config(**TEXT, num_hidden_layers=27, num_key_value_heads=1, head_dim=8)
    sizes = {"joint_attention_dim": 3 * 16, "timestep_guidance_channels": 16, "axes_dims_rope": (2, 2, 2, 2)}
    return diffusers.Flux2KleinPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=diffusers.AutoencoderKLFlux2(**VAE, latent_channels=1),
        text_encoder=transformers.Qwen3ForCausalLM(text),
        tokenizer=tokenizer(),
        transformer=diffusers.Flux2Transformer2DModel(
            **BLOCKS, **sizes, in_channels=4, num_single_layers=0, guidance_embeds=False
        ),
        is_distilled=distilled,
    )
