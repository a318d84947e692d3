"""`clip_i` and `clip_dir`, with OpenAI's ViT-B/32."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from PIL.Image import Image
from tqdm.auto import tqdm

from cimnli.datasets.scenes import Scene
from cimnli.errors import CimnliError
from cimnli.eval.features import Features, dataset_features, encode
from cimnli.eval.metrics.context import Context, Metric, Scores
from cimnli.learning.downloads import downloading

_MODEL = "ViT-B-32-quickgelu"  # without the suffix, these weights load into the wrong activation
_OTHER_OBJECTS = 9  # with the edited one, as many as fit CLIP's 77 tokens
_UNMOVED = 1e-4  # a smaller difference is rounding, whose direction means nothing


class Clip:
    name = "clip-vitb32"

    def __init__(self, device: torch.device) -> None:
        import open_clip  # takes seconds

        with downloading("timm/vit_base_patch32_clip_224.openai"):
            network, _, self.preprocess = open_clip.create_model_and_transforms(_MODEL, "openai", device=device)
        self.network = network.requires_grad_(False).eval()
        self.device = device
        self.tokenize = open_clip.get_tokenizer(_MODEL)

    def __call__(self, images: Sequence[Image]) -> Features:
        pixels = torch.stack([self.preprocess(image) for image in images]).to(self.device)
        return self.network.encode_image(pixels, normalize=True).cpu().numpy()

    def texts(self, captions: Sequence[str]) -> Features:
        batches = tqdm(self.tokenize(list(captions)).split(32), desc=f"{self.name}, captions", unit="batch", delay=1)
        return (
            torch.cat([F.normalize(self.network.encode_text(b.to(self.device)), dim=1) for b in batches]).cpu().numpy()
        )


def captions(source: Scene, target: Scene) -> tuple[str, str]:
    """Before and after. The edited object comes first, and both list the same others."""
    before, after = ({thing.id: " ".join(thing.attributes.values()) for thing in s.objects} for s in (source, target))
    kept = [name for thing, name in before.items() if after.get(thing) == name][:_OTHER_OBJECTS]

    def caption(own: dict[int, str], other: dict[int, str]) -> str:
        edited = [name for thing, name in own.items() if other.get(thing) != name]
        return "a photo of " + ", ".join(f"a {name}" for name in edited + kept)

    return caption(before, after), caption(after, before)


def direction_similarity(image_change: Features, text_change: Features) -> Features:
    lengths = np.linalg.norm(image_change, axis=1)
    products = (image_change * text_change).sum(1) / np.linalg.norm(text_change, axis=1)
    return np.where(lengths > _UNMOVED, products / np.maximum(lengths, _UNMOVED), 0)


def _score(context: Context) -> Scores:
    split = context.split
    if split.entry.reasoning:
        raise CimnliError("its captions tell no move or swap apart, so it is not for a reasoning split")
    clip = Clip(context.device)
    outputs = encode(clip, context.frames.image, context.keys)
    sources, source_of = np.unique(context.sources, return_inverse=True)
    change = outputs - dataset_features(clip, split, sources.tolist())[source_of]
    pairs = [captions(split.scenes[s], split.scenes[t]) for s, t in zip(context.sources, context.targets, strict=True)]
    before, after = (clip.texts(part) for part in zip(*pairs, strict=True))
    scores = Scores({"clip_dir": direction_similarity(change, after - before)}, settings={"encoder": clip.name})
    if split.has_targets:
        scores.columns["clip_i"] = (outputs * dataset_features(clip, split, context.targets)).sum(1)
    else:
        scores.notes["clip_i"] = "the split has no target images"
    return scores


CLIP = Metric(("clip_i", "clip_dir"), 2, _score)
