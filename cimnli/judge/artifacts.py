"""The artifact detector: where an output shows something that no render of any scene would.

It sees the source beside the output. An object that cleanly appears, goes or changes is no artifact, and nor
is other lighting. Which objects should have changed is the inspector's question.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from cimnli.judge.inspector import WIDTHS
from cimnli.judge.sources import Source
from cimnli.judge.views import View
from cimnli.learning.backbones import to_tensor
from cimnli.learning.detector import STRIDE, FeaturePyramid
from cimnli.learning.weights import load_weights

NAME = "artifact-detector"
_DEEPEST_STRIDE = 16


class ArtifactNetwork(FeaturePyramid):
    def __init__(self) -> None:
        super().__init__(16, WIDTHS, 1)

    def forward(self, sources: Tensor, masks: Tensor, outputs: Tensor) -> Tensor:
        """From images [B, 3, H, W] and the sources' masks [B, H, W] to logits [B, H / STRIDE, W / STRIDE]."""
        sources, outputs = sources.contiguous(), outputs.contiguous()  # sums over channels are quicker that way
        brightness = outputs.mean(1, keepdim=True)
        labels = masks[:, None].float()
        # A ghost, a patch's edge or an object's shading is only a few levels deep, so those are magnified.
        difference = torch.tanh((outputs - sources) * 12)
        slopes = [torch.tanh(slope * 50) for image in (brightness, sources.mean(1, True)) for slope in _slopes(image)]
        hue_edges = torch.tanh(_steepness(outputs - brightness).mean(1, keepdim=True) * 12)
        outlines = _steepness(labels).clamp(max=1)
        planes = [
            (outputs - 0.45) * 4,
            (sources - 0.45) * 4,
            difference,
            *slopes,
            hue_edges,
            labels.clamp(max=1),
            outlines,
        ]
        return self.cells(torch.cat(planes, 1))[:, 0] - 2


def _steepness(planes: Tensor) -> Tensor:
    across, down = _slopes(planes)
    return across.abs() + down.abs()


def _slopes(planes: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences along x and along y."""
    across = F.pad(planes[..., 2:] - planes[..., :-2], (1, 1))
    down = F.pad(planes[..., 2:, :] - planes[..., :-2, :], (0, 0, 1, 1))
    return across, down


def pooled(logits: Tensor) -> Tensor:
    """Averaged over 3 by 3 cells, so that no single cell decides."""
    return F.avg_pool2d(logits, 3, 1, 1, count_include_pad=False)


class ArtifactDetector:
    def __init__(self, weights: Path, device: torch.device, view: View) -> None:
        self.device = device
        self.network = ArtifactNetwork()
        self.card = load_weights(weights, self.network, NAME + view.suffix)
        self.network.freeze(device)

    @torch.no_grad()
    def __call__(self, sources: Sequence[Source], outputs: Sequence[Image.Image]) -> NDArray[np.float32]:
        """Each cell's pooled logit [B, H / STRIDE, W / STRIDE]. The outputs are aligned, and at the judged size."""
        width, height = size = outputs[0].size
        before, after = (to_tensor(images, size, self.device) for images in ([s.image for s in sources], outputs))
        masks = torch.from_numpy(np.stack([source.labels for source in sources])).to(self.device).float()
        padding = (0, -width % _DEEPEST_STRIDE, 0, -height % _DEEPEST_STRIDE)
        logits = self.network(*(F.pad(batch, padding, "replicate") for batch in (before, masks, after)))
        return pooled(logits)[:, : height // STRIDE, : width // STRIDE].cpu().numpy()
