"""InstructPix2Pix as the harness and `cimnli edit` use it."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image

from cimnli.baselines.editors.diffusers_editor import DiffusersEditor
from cimnli.baselines.ip2p.config import NAME
from cimnli.datasets.scenes import Size
from cimnli.errors import CimnliError
from cimnli.formats.migrations import migrate_card
from cimnli.jobs.files import read_object, sha256
from cimnli.learning.downloads import DownloadError
from cimnli.learning.weights import training_minutes

PUBLISHED = "timbrooks/instruct-pix2pix"
CARD = "cimnli.json"  # beside a fine-tuned pipeline's own files
_PIPELINE = "StableDiffusionInstructPix2PixPipeline"


class InstructPix2Pix(DiffusersEditor):
    def __init__(self, weights: str | Path | None = None, device: str | None = None, **options: Any) -> None:
        _check_guidance(options.get("guidance_scale", 7.5), options.get("image_guidance_scale", 1.5))
        given = Path(weights or PUBLISHED)
        folder = given / NAME if (given / NAME / CARD).is_file() else given  # the folder that training was given
        try:
            super().__init__(folder.as_posix(), device, **{"dtype": "float32"} | options)  # as it was trained
        except DownloadError:
            if given != Path(PUBLISHED):
                raise
            raise CimnliError(
                f"Could not download {PUBLISHED}. Where huggingface.co can be reached, run "
                f'`hf download {PUBLISHED} --local-dir ip2p --exclude "instruct-pix2pix-*" --exclude "*.bin"`, '
                "and give --weights ip2p (to `evaluate`, with --train-size 0)."
            ) from None
        if self.card["pipeline"] != _PIPELINE:
            raise CimnliError(f"{given} is a {self.card['pipeline']}, not {NAME}. Try --model diffusers:{given}.")
        self.size: Size | None = None
        if given == Path(PUBLISHED):  # of any other pipeline, we don't know what it saw
            self.card["train_size"] = 0
        variant = f".{options['variant']}" if options.get("variant") else ""
        if (unet := folder / "unet" / f"diffusion_pytorch_model{variant}.safetensors").is_file():
            self.card["weights_sha256"] = sha256(unet)
        if (folder / CARD).is_file():
            trained = migrate_card(read_object(folder / CARD))
            self.card |= trained | {"training_minutes": training_minutes(trained)}
            self.size = tuple(trained["config"]["size"])

    def edit(self, image: Image.Image, text: str, noise: torch.Generator) -> Image.Image:
        """A fine-tuned pipeline edits at the size that it trained at."""
        edited = super().edit(image.resize(self.size or image.size, Image.Resampling.BICUBIC), text, noise)
        return edited.resize(image.size, Image.Resampling.BICUBIC)


def _check_guidance(text: Any, image: Any) -> None:
    """The pipeline would drop both scales without a word."""
    numbers = all(isinstance(scale, int | float) for scale in (text, image))
    if not (numbers and ((text > 1 and image >= 1) or text == image == 1)):
        raise CimnliError(
            f"{NAME} guides only with a guidance_scale over 1 and an image_guidance_scale of 1 or more, "
            f"not {text} and {image}. For no guidance, set both to 1."
        )
