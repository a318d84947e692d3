"""Least squares that stays solvable when inputs are redundant, as one-hot attributes are."""

import torch
from torch import Tensor


def ridge(inputs: Tensor, outputs: Tensor) -> Tensor:
    """[I, O] from inputs [M, I] and outputs [M, O]."""
    penalty = 1e-4 * len(inputs) * torch.eye(inputs.shape[1], device=inputs.device)
    return torch.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ outputs)
