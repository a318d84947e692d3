"""How objects, their shadows and the floor look, as functions of a point. They draw at any resolution."""

import torch
from torch import Tensor, nn

from cimnli.neurosim.plus.instances import POSE_DIM, Instances, centred
from cimnli.neurosim.plus.light import LIGHT_DIM

BODY_REACH = 1.2  # against half a box
SHADOW_REACH = 5.0  # against an object's radius
_VIEW_FEATURES = 3 + POSE_DIM
_SURFACE = 16


class Field(nn.Module):
    """A small network of (x, y). A condition places the first layer's lines, and scales and shifts the rest."""

    def __init__(self, conditions: int, width: int, outputs: int, features: int = 0) -> None:
        super().__init__()
        self.condition = nn.Sequential(
            nn.Linear(conditions, 128), nn.GELU(), nn.Linear(128, 128), nn.GELU(), nn.Linear(128, 7 * width)
        )
        self.lines = nn.Parameter(torch.randn(3 + features, width) * 1.5)
        self.layers = nn.Parameter(torch.randn(2, width, width) / width**0.5)
        self.head = nn.Linear(width, outputs)
        with torch.no_grad():
            self.lines[3:] *= 0.1
            self.head.weight *= 0.2

    def forward(self, points: Tensor, conditions: Tensor) -> Tensor:
        """Points [B, P, 2 + features] and conditions [B, K] to [B, P, outputs]."""
        moves, scales, shifts = self.condition(conditions).unflatten(1, (7, -1)).split([3, 2, 2], 1)
        lines = self.lines + nn.functional.pad(moves, (0, 0, 0, len(self.lines) - 3))
        hidden = torch.baddbmm(lines[:, :1], points, lines[:, 1:]).relu_()
        for k, layer in enumerate(self.layers):
            hidden = torch.baddbmm(shifts[:, k, None], hidden, layer * (1 + scales[:, k, None])).relu_()
        return self.head(hidden)


class Body(nn.Module):
    """The outline is blind to colour, material and light, so a pose means the same after any of them changes."""

    def __init__(self, concepts: int) -> None:
        super().__init__()
        self.outline = Field(concepts + _VIEW_FEATURES, 64, 1 + _SURFACE)
        self.shading = Field(concepts + 2 + LIGHT_DIM, 96, 4, features=_SURFACE)
        self.albedo = nn.Linear(concepts, 3)

    def forward(self, points: Tensor, instances: Instances, shaping: Tensor, light: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of cover [N, P] and colours [N, P, 3], at points [N, P, 2] under lights [N, LIGHT_DIM]."""
        inside = (points - instances.centres[:, None]) / instances.halves[:, None]
        view_features = instances.view_features()
        outline = self.outline(inside, torch.cat([instances.concepts * shaping, view_features], 1))
        conditions = torch.cat([instances.concepts, view_features[:, :2], light / 2], 1)
        shading = self.shading(torch.cat([inside, 2 * outline[..., 1:]], -1), conditions)
        albedo = (4 * self.albedo(instances.concepts)).sigmoid()[:, None]
        return 10 * outline[..., 0], albedo * (0.6 + shading[..., :1] / 2) + shading[..., 1:] / 5


class Floor(nn.Module):
    """In logarithms, so that shadows add."""

    def __init__(self, concepts: int) -> None:
        super().__init__()
        self.bare = Field(LIGHT_DIM, 32, 3)
        self.shade = Field(concepts + _VIEW_FEATURES + LIGHT_DIM, 64, 4)

    def forward(self, points: Tensor, light: Tensor) -> Tensor:
        """[B, P, 3] at points [B, P, 2]."""
        return self.bare(centred(points), light / 2) / 5 - 0.8

    def shadows(self, points: Tensor, instances: Instances, light: Tensor) -> Tensor:
        """[N, P, 3]: the light that each thing takes from its points [N, P, 2], or throws back on them."""
        around = (points - instances.centres[:, None]) / instances.radii[:, None, None]
        shade = self.shade(around / 2, torch.cat([instances.concepts, instances.view_features(), light / 2], 1))
        fade = (1 - around.square().sum(-1, keepdim=True) / SHADOW_REACH**2).clamp(min=0).square()
        return (shade[..., :1] + shade[..., 1:] / 4) / 5 * fade
