"""The rendering qualities. `benchmarks/render.py` measures them."""

from typing import NamedTuple

# Part of every fingerprint. Change it with anything that changes how a record looks.
RENDERER = "blender-4.5/studio-3"
FULL_TARGETS = "blender-4.5/studio-2"  # the same sources, but each target is rendered as if it were one


class Exposure(NamedTuple):
    """One run of Cycles. The defaults are its stock settings."""

    samples: int
    denoiser: str | None = None  # OpenImageDenoise's own quality setting
    # Without Cycles' light tree, every four samples of a pixel meet each of the four lights once:
    # less noise than the tree's random choice, in less time.
    light_tree: bool = True
    filter_width: float = 1.5  # in pixels. The denoiser softens too, so few samples do better with less.
    bounces: int = 12


class Quality(NamedTuple):
    objects: Exposure
    # Objects cover a tenth of the frame and hold most of the error. With an exposure of its own, the
    # ground is rendered at half the resolution, and `objects` covers only them and their surroundings.
    ground: Exposure | None = None
    # With one exposure and no denoiser, a target needs only the pixels that its edit can change.
    patched_targets: bool = False


QUALITIES = {
    "default": Quality(
        objects=Exposure(8, "FAST", light_tree=False, filter_width=1.25, bounces=4),
        ground=Exposure(4, "BALANCED", light_tree=False, filter_width=1.0, bounces=4),
    ),
    "high": Quality(Exposure(64, "HIGH", light_tree=False)),
    "reference": Quality(Exposure(512)),  # CLEVR's samples
}
DEVICES = ("cpu", "cuda")
