"""The rendering qualities. `benchmarks/render.py` measures them."""

from typing import NamedTuple

# Part of every fingerprint. Change it with anything that changes how a record looks.
RENDERER = "blender-4.5/studio-1"


class Quality(NamedTuple):
    samples: int
    denoiser: str | None  # OpenImageDenoise's own quality setting
    # Without Cycles' light tree, every four samples of a pixel meet each of the four lights once:
    # less noise than the tree's random choice, in less time.
    light_tree: bool


QUALITIES = {
    "default": Quality(4, "FAST", light_tree=False),
    "high": Quality(64, "HIGH", light_tree=False),
    "reference": Quality(512, None, light_tree=True),  # CLEVR's samples, on Cycles' stock settings
}
DEVICES = ("cpu", "cuda")
