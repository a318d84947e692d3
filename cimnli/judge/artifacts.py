"""The artifact detector: where an output shows something that no render of any scene would.

It sees the source beside the output. An object that cleanly appears, goes or changes is no artifact, and nor
is other lighting. Which objects should have changed is the inspector's question.
"""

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
        # Joined with the channels last, as the convolutions take them. Reordering them afterwards is much slower.
        joined = torch.cat([plane.permute(0, 2, 3, 1) for plane in planes], 3)  # [B, H, W, 16]
        return self.cells(joined.permute(0, 3, 1, 2))[:, 0] - 2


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
    def __call__(self, source: Source, output: Image.Image) -> NDArray[np.float32]:
        """Each cell's pooled logit [H / STRIDE, W / STRIDE]. The output is aligned, and at the judged size."""
        width, height = output.size
        before, after = (to_tensor([image], output.size, self.device) for image in (source.image, output))
        mask = torch.tensor(source.labels[None], device=self.device).float()
        padding = (0, -width % _DEEPEST_STRIDE, 0, -height % _DEEPEST_STRIDE)
        inputs = (F.pad(each, padding, "replicate") if any(padding) else each for each in (before, mask, after))
        logits = self.network(*inputs)
        return pooled(logits)[0, : height // STRIDE, : width // STRIDE].cpu().numpy()
