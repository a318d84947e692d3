"""`cimnli train ip2p`: fine-tunes the UNet. Images are never flipped, which would swap left and right."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.baselines.ip2p.config import CONFIGS, NAME, Config
from cimnli.baselines.ip2p.model import CARD, InstructPix2Pix
from cimnli.baselines.training_run import begin
from cimnli.baselines.triplets import both_images
from cimnli.jobs.files import write
from cimnli.learning.loop import fit
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import FORMAT_VERSION

_PUBLISHED_PARAMETERS = 859_532_484  # Stable Diffusion 1's UNet with eight input channels


def train(request: TrainingRequest) -> Path:
    """Returns the folder of a whole pipeline, which diffusers loads as it is."""
    config = request.configured(Config, CONFIGS)
    base = InstructPix2Pix(request.weights, request.device)
    pipeline = base.pipeline
    origin = {key: value for key, value in base.card.items() if key != "diffusers"}
    with begin(NAME, request, config, CONFIGS, origin) as run:
        if (folder := request.out / NAME).exists():  # it appears only whole, so this run has ended
            return folder
        optimizer = torch.optim.AdamW(pipeline.unet.parameters(), config.rate, weight_decay=0.01)

        def step(progress: float) -> dict[str, Tensor]:
            optimizer.zero_grad()
            losses = []
            for _ in range(config.accumulation):
                batch = run.triplets.sample(config.batch)
                source, target = run.triplets.pixels(both_images(batch)).chunk(2)
                loss = denoising_loss(pipeline, source, [i.text for i in batch], target, config.dropout)
                (loss / config.accumulation).backward()
                losses.append(loss.detach())
            nn.utils.clip_grad_norm_(pipeline.unet.parameters(), 1)
            optimizer.step()
            return {"noise": torch.stack(losses).mean()}

        run.spent["unet"] = fit(run.stages["unet"], pipeline.unet, [optimizer], step, decay=False)
        card = run.card() | {"format_version": FORMAT_VERSION}
        card["train_size"] = max(card["train_size"], origin.get("train_size", 0))
        card["reduced"] |= pipeline.unet.num_parameters() != _PUBLISHED_PARAMETERS
        partial = request.out / f".{NAME}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        pipeline.save_pretrained(partial)
        write(partial / CARD, json.dumps(card, indent=2) + "\n")
        return partial.rename(folder)


def denoising_loss(pipeline: Any, source: Tensor, texts: Sequence[str], target: Tensor, dropout: float) -> Tensor:
    """From pixels [B, 3, H, W] in [0, 1]."""
    from diffusers import DDPMScheduler

    scheduler = DDPMScheduler.from_config(pipeline.scheduler.config)
    vae = pipeline.vae
    tokenizer = pipeline.tokenizer
    chance = torch.rand(len(texts))  # below 2p the text is dropped, and from p to 3p the source
    prompts = ["" if u < 2 * dropout else text for text, u in zip(texts, chance, strict=True)]
    sighted = ((chance < dropout) | (chance >= 3 * dropout)).to(source)[:, None, None, None]
    with torch.no_grad():
        ids = tokenizer(prompts, padding="max_length", truncation=True, return_tensors="pt").input_ids
        words = pipeline.text_encoder(ids.to(source.device))[0]
        latents = vae.encode(2 * target - 1).latent_dist.sample() * vae.config.scaling_factor
        condition = vae.encode(2 * source - 1).latent_dist.mode() * sighted  # unscaled, as the pipeline feeds it
    noise = torch.randn_like(latents)
    times = torch.randint(scheduler.config.num_train_timesteps, (len(texts),)).to(source.device)
    guess = pipeline.unet(torch.cat([scheduler.add_noise(latents, noise, times), condition], 1), times, words).sample
    wanted = {"epsilon": noise, "sample": latents, "v_prediction": scheduler.get_velocity(latents, noise, times)}
    return F.mse_loss(guess, wanted[scheduler.config.prediction_type])
