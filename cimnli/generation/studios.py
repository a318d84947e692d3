"""The studios that a domain can name. All have CLEVR's camera. It imports no Blender: an entry names its code."""

from collections.abc import Mapping
from dataclasses import dataclass

from cimnli.datasets.scenes import Vector
from cimnli.generation import rig
from cimnli.generation.qualities import QUALITIES, Exposure, Quality


@dataclass(frozen=True)
class StudioEntry:
    builder: str  # "package.module:name" of its `Studio`
    lights: Mapping[str, Vector]  # where they stand before each scene moves them
    qualities: Mapping[str, Quality]  # under the names of QUALITIES
    credit: str  # for a dataset's card
    scenic: bool = False  # whether its background has sharp edges, on which the judge is more lenient


def _sunlit(samples: int) -> Quality:
    """One sun and no bounces leave no noise to remove: samples only smooth the edges."""
    return Quality(Exposure(samples, light_tree=False, filter_width=1.5, bounces=0), patched_targets=True)


STUDIOS = {
    "clevr": StudioEntry(
        "cimnli.generation.blender.clevr_studio:ClevrStudio",
        {name: lamp.position for name, lamp in rig.LAMPS.items()},
        QUALITIES,
        "Its studio follows CLEVR (Johnson et al., CVPR 2017, CC BY 4.0).",
    ),
    "outdoors": StudioEntry(
        "cimnli.generation.blender.outdoor_studio:OutdoorStudio",
        {"sun": (0.6, -4.6, 7.5)},
        {"default": _sunlit(4), "high": _sunlit(64), "reference": _sunlit(512)},
        "Its models and textures are cimnli's own, and are not affiliated with the makers of Minecraft.",
        scenic=True,
    ),
}
