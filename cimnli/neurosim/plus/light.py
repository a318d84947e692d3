"""A scene's lighting and camera, as the few numbers that explain how its bare floor is shaded."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.learning.detector import IMAGE_SIZE

LIGHT_DIM = 14
_CELL = 16
_ROWS = slice(1, -1)  # of cells: a 3:2 image has no others
_VALUES = 3 * (IMAGE_SIZE[0] // _CELL) * (IMAGE_SIZE[1] // _CELL - 2)
_NOISE = 0.02  # of a cell's logarithm, mostly from shadows


class Light(nn.Module):
    mean: Tensor
    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(_VALUES))
        self.register_buffer("basis", torch.zeros(LIGHT_DIM, _VALUES))  # principal components, each times its spread

    def forward(self, cells: Tensor, bare: Tensor) -> Tensor:
        """[..., LIGHT_DIM] from `floor_cells`, by least squares on the bare ones."""
        weighted = self.basis * bare[..., None, :]
        normal = weighted @ self.basis.T + _NOISE**2 * torch.eye(LIGHT_DIM, device=cells.device)
        return torch.linalg.solve(normal, weighted @ (cells - self.mean)[..., None])[..., 0].clamp(-3, 3)

    def misfit(self, frame: Tensor, view: Tensor) -> float:
        """How badly it explains the floor in the box `view` of a frame. The worst cells count as objects."""
        cells, _ = floor_cells(frame, view[None][:0])
        inside = ~floor_cells(frame, view[None], berth=-_CELL / 2)[1]
        if not inside.any():
            return math.inf
        errors = (cells - self.mean - (cells - self.mean)[inside].median()).abs()
        for _ in range(3):
            bare = inside & (errors <= errors[inside].quantile(0.6))
            errors = (cells - self.mean - self(cells, bare) @ self.basis).abs()
        return float(errors[inside].quantile(0.4))

    def fit(self, cells: Tensor, bare: Tensor) -> None:
        """From [S, values] of each. The covered cells are filled in from the fit, in turns."""
        self.mean.copy_((cells * bare).sum(0) / bare.sum(0).clamp(min=1))
        filled = self.mean
        for _ in range(8):
            offsets = torch.where(bare, cells, filled) - self.mean
            variances, directions = torch.linalg.eigh((offsets.T @ offsets / len(offsets)).double())
            self.basis.copy_((directions * variances.clamp(min=0).sqrt())[:, -LIGHT_DIM:].T)
            filled = self.mean + self(cells, bare) @ self.basis


def floor_cells(frame: Tensor, boxes: Tensor, berth: Tensor | float | None = None) -> tuple[Tensor, Tensor]:
    """The logarithms of a frame's [3, H, W] cells, and whether each is clear of the objects' boxes [N, 4]."""
    cells = F.avg_pool2d(frame, _CELL).clamp(min=0.02).log()
    rows, columns = ((torch.arange(count, device=frame.device) + 0.5) * _CELL for count in cells.shape[1:])
    points = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)[:, :, None]
    berth = _CELL / 2 + 0.25 * (boxes[:, 2:] - boxes[:, :2]) if berth is None else berth
    covered = ((points > boxes[:, :2] - berth) & (points < boxes[:, 2:] + berth)).all(-1).any(-1)
    return cells[:, _ROWS].flatten(), ~covered[_ROWS].expand(3, -1, -1).flatten()
