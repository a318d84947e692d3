"""Graph convolution, boxes and masks, then refinement. It sees the graph only, never the source's pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cimnli.datasets.scenes import Size
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.neurosim.config import RendererConfig
from cimnli.neurosim.renderer.graph_convolution import GraphConvolution
from cimnli.neurosim.renderer.layout import CHANNELS, LAYOUT_STRIDE, BoxNetwork, MaskNetwork, place_maps, stack_by_depth
from cimnli.neurosim.renderer.refinement import CascadedRefinement
from cimnli.neurosim.visual import OBJECT_DIM, SceneGraph


class Renderer(nn.Module):
    def __init__(self, config: RendererConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.node = nn.Linear(OBJECT_DIM, width)
        self.edge = nn.Linear(OBJECT_DIM, width)
        nn.init.normal_(self.node.weight)  # a node has about unit length, not unit entries
        self.convolutions = nn.ModuleList(GraphConvolution(width, config.hidden) for _ in range(config.layers))
        self.boxes = BoxNetwork(width)
        self.masks = MaskNetwork(width)
        self.background = nn.Parameter(torch.zeros(1, CHANNELS, 15, 20))
        self.refinement = CascadedRefinement(CHANNELS + 1, config.refinement)

    def arrange(self, graphs: SceneGraph, present: Tensor) -> tuple[Tensor, Tensor]:
        """A batch of padded graphs to each object's vector [B, N, D] and box [B, N, 4]."""
        vectors = self.node(graphs.nodes)
        edges = self.edge(graphs.edges)
        for convolution in self.convolutions:
            vectors, edges = convolution(vectors, edges, present)
        return vectors, self.boxes(vectors, graphs.nodes[..., -2:])

    def paint(
        self, vectors: Tensor, boxes: Tensor, present: Tensor, corners: Tensor, size: Size
    ) -> tuple[Tensor, Tensor]:
        """A window of `size` from each scene's corner [B, 2]: pixels [B, 3, H, W] and visible masks [B, N, h, w]."""
        columns, rows = (
            corners[:, axis, None] + torch.arange(LAYOUT_STRIDE / 2, size[axis], LAYOUT_STRIDE, device=corners.device)
            for axis in (0, 1)
        )
        near, far = corners[:, None] - 4, corners[:, None] + corners.new_tensor(size) + 4
        shown = present & (boxes[..., 2:] > near).all(-1) & (boxes[..., :2] < far).all(-1)
        scene_of, shown_boxes = shown.nonzero()[:, 0], boxes[shown]
        placed = place_maps(self.masks(vectors[shown], shown_boxes), shown_boxes, columns[scene_of], rows[scene_of])
        counts = shown.sum(1).tolist()
        # The lower an object reaches in the image, the nearer it is.
        stacks = [
            stack_by_depth(*each) for each in zip(placed.split(counts), (-shown_boxes[:, 3]).split(counts), strict=True)
        ]
        visible = placed.new_zeros(*shown.shape, *placed.shape[2:])
        visible[shown] = torch.cat([masks for _, masks in stacks])

        points = torch.stack(torch.broadcast_tensors(columns[:, None], rows[:, :, None]), -1)
        grid = points / points.new_tensor(IMAGE_SIZE) * 2 - 1
        background = F.grid_sample(self.background.expand(len(grid), -1, -1, -1), grid, align_corners=True)
        covered = visible.sum(1, keepdim=True)
        layout = torch.stack([objects for objects, _ in stacks]) + (1 - covered) * background
        # The refiner adds shadows and sharp outlines to the layout's own colours.
        colours = F.interpolate(layout[:, :3], scale_factor=LAYOUT_STRIDE, mode="bilinear")
        return 0.45 + (colours + self.refinement(torch.cat([layout, covered], 1))) / 4, visible

    def forward(
        self, graph: SceneGraph, corner: Tensor | None = None, size: Size = IMAGE_SIZE
    ) -> tuple[Tensor, Tensor]:
        """One graph's frame, or a window of it, [3, H, W], and its objects' boxes [N, 4]."""
        present = graph.nodes.new_ones(1, len(graph.nodes), dtype=torch.bool)
        vectors, boxes = self.arrange(SceneGraph(graph.nodes[None], graph.edges[None]), present)
        corners = boxes.new_zeros(1, 2) if corner is None else corner[None]
        return self.paint(vectors, boxes, present, corners, size)[0][0], boxes[0]
