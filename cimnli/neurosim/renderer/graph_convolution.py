"""sg2im's graph convolution, on a complete graph and with residual connections."""

import torch
from torch import Tensor, nn


class GraphConvolution(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.triple = nn.Sequential(nn.Linear(3 * width, hidden), nn.ReLU(), nn.Linear(hidden, 2 * hidden + width))
        self.parts = [hidden, width, hidden]
        self.update = nn.Sequential(nn.ReLU(), nn.Linear(hidden, width))

    def forward(self, nodes: Tensor, edges: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Nodes [B, N, D], edges [B, N, N, D] and present [B, N]."""
        ends = nodes[:, :, None].expand_as(edges), nodes[:, None].expand_as(edges)
        to_subject, to_edge, to_object = self.triple(torch.cat([ends[0], edges, ends[1]], -1)).split(self.parts, -1)
        itself = torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
        linked = (present[:, :, None] & present[:, None] & ~itself)[..., None]
        messages = ((to_subject * linked).sum(2) + (to_object * linked).sum(1)) / (2 * linked.sum(2)).clamp(min=1)
        return nodes + self.update(messages), edges + to_edge
