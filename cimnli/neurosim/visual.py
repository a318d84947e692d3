"""Module 1, the visual representation network: from an image and its boxes to a scene graph."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.learning.backbones import frozen_backbone, imagenet_normalised
from cimnli.learning.detector import IMAGE_SIZE

OBJECT_DIM = 256  # of nodes and of edges; a node's last two are its place in the image
FEATURE_DIM = 4 * (64 + 128 + 256)
FOOT = 0.85  # an object touches the ground this far down its box, whatever its size and shape
_CROP = 64


@dataclass(frozen=True)
class SceneGraph:
    nodes: Tensor  # [..., N, 256]
    edges: Tensor  # [..., N, N, 256]; [i, j] is object j as seen from object i


class CropFeatures:
    """The frozen part: ResNet-34's first three stages on each object's crop, each pooled to 2x2."""

    def __init__(self, device: torch.device) -> None:
        self.backbone = frozen_backbone("resnet34.a1_in1k", device, features_only=True, out_indices=(1, 2, 3))

    @staticmethod
    def crops(image: Tensor, boxes: Tensor) -> Tensor:
        """[3, H, W] and [N, 4] to [N, 3, 64, 64]."""
        from torchvision.ops import roi_align  # takes over a second, which models without crops need not pay

        margin = (boxes[:, 2:] - boxes[:, :2]) * 0.08
        return roi_align(image[None], [boxes + torch.cat([-margin, margin], 1)], _CROP, sampling_ratio=2, aligned=True)

    @torch.no_grad()
    def __call__(self, crops: Tensor) -> Tensor:
        """[N, FEATURE_DIM]"""
        stages = self.backbone(imagenet_normalised(crops).contiguous(memory_format=torch.channels_last))
        return torch.cat([F.adaptive_avg_pool2d(stage, 2).flatten(1) for stage in stages], 1)


class VisualNetwork(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(FEATURE_DIM))
        self.register_buffer("deviation", torch.ones(FEATURE_DIM))
        self.look = nn.Sequential(nn.Dropout(0.2), nn.Linear(FEATURE_DIM, 384))
        self.geometry = nn.Linear(4, 384)
        self.appearance = nn.Sequential(nn.GELU(), nn.Dropout(0.1), nn.Linear(384, OBJECT_DIM - 2))
        self.edge = nn.Linear(2 * OBJECT_DIM, OBJECT_DIM)
        with torch.no_grad():  # relations rest on four of the 512 inputs, so these start loud, as a difference
            self.edge.weight[:, -2:].normal_(std=2)
            self.edge.weight[:, OBJECT_DIM - 2 : OBJECT_DIM] = -self.edge.weight[:, -2:]

    def forward(self, features: Tensor, boxes: Tensor) -> SceneGraph:
        """Crop features [..., N, FEATURE_DIM] and boxes [..., N, 4]."""
        place = feet(boxes)
        extent = ((boxes[..., 2:] - boxes[..., :2]).clamp(min=1) / 36).log() * 3
        hidden = self.look((features - self.mean) / self.deviation) + self.geometry(torch.cat([2 * place, extent], -1))
        # The place passes through as it is, so that the linear manipulation networks can keep it or set it.
        return self.connect(torch.cat([F.normalize(self.appearance(hidden), dim=-1), place], -1))

    def connect(self, nodes: Tensor) -> SceneGraph:
        """Each edge is a linear map of its two nodes, concatenated."""
        anchor, other = (F.linear(nodes, half) for half in self.edge.weight.chunk(2, 1))
        return SceneGraph(nodes, anchor[..., :, None, :] + other[..., None, :, :] + self.edge.bias)


def feet(boxes: Tensor) -> Tensor:
    """[..., 2] from -1 to 1."""
    foot = torch.lerp(boxes[..., :2], boxes[..., 2:], boxes.new_tensor([0.5, FOOT]))
    return foot / boxes.new_tensor(IMAGE_SIZE) * 2 - 1
