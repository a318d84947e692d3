"""`cimnli train neurosim-e2e`: fine-tunes the manipulation networks on target images.

It is the one NeuroSIM that is not weakly supervised. It still reads no program and no label.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm.auto import tqdm

from cimnli.datasets.outcome import Outcome
from cimnli.datasets.storage.split import Split
from cimnli.errors import CimnliError
from cimnli.learning.backbones import to_tensor
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.framing import framed_image
from cimnli.learning.loop import descend, fit
from cimnli.learning.request import TrainingRequest
from cimnli.learning.weights import shipped_weights
from cimnli.models import Refusal
from cimnli.neurosim.following import follow
from cimnli.neurosim.networks import E2E_NAME, NAME, SHIPPED, Networks
from cimnli.neurosim.training.run import TrainingRun
from cimnli.neurosim.visual import CropFeatures, SceneGraph

_BATCH = 8
_WINDOW = (96, 96)
_NODE_WEIGHT = 10


@dataclass(frozen=True)
class _Triplet:
    nodes: Tensor  # [N, 256], of the source
    outcome: Outcome
    selected: int
    wanted: Tensor  # [256]: the changed or added object, as seen in the target
    corner: Tensor  # [2]: of the window around it
    pixels: Tensor  # [3, h, w] bytes: the target's, in that window


def train(request: TrainingRequest) -> Path:
    weights = request.weights or shipped_weights(SHIPPED, NAME, Split(request.data, "train").domain)
    with TrainingRun.begin(E2E_NAME, replace(request, weights=weights), {"e2e": 1}) as run:
        networks = run.starting_point()
        triplets = list(_triplets(run, networks))
        if not triplets:
            raise CimnliError("NeuroSIM can follow none of these adds and changes. Raise --train-size.")
        trained = nn.ModuleList([networks.change, networks.add])
        optimizer = torch.optim.AdamW(trained.parameters(), 1e-4, weight_decay=1e-4)

        def step(progress: float) -> dict[str, Tensor]:
            batch = [_losses(networks, triplets[k]) for k in torch.randint(len(triplets), (_BATCH,)).tolist()]
            pixels, node = torch.stack(batch).mean(0)
            descend(optimizer, pixels + _NODE_WEIGHT * node)
            return {"pixels": pixels, "node": node}

        run.spent["e2e"] = fit(run.stages["e2e"], trained, [optimizer], step)
        return run.finish(networks, target_images=len(triplets))


def _losses(networks: Networks, triplet: _Triplet) -> Tensor:
    graph = networks.manipulate(networks.visual.connect(triplet.nodes), triplet.outcome)
    made = graph.nodes[-1 if triplet.outcome.placed else triplet.selected]
    if triplet.outcome.placed:
        # No instruction says where exactly. Drawn anywhere else, the object would do best to fade away.
        placed = torch.cat([made[:-2], triplet.wanted[-2:]])
        graph = SceneGraph(torch.cat([triplet.nodes, placed[None]]), graph.edges)
    drawn = networks.renderer(graph, triplet.corner, _WINDOW)[0]
    return torch.stack([F.l1_loss(drawn, triplet.pixels / 255), F.mse_loss(made, triplet.wanted)])


@torch.no_grad()
def _triplets(run: TrainingRun, networks: Networks) -> Iterator[_Triplet]:
    """The adds and changes that NeuroSIM can follow. A remove has no network to train."""
    split = run.split
    features = CropFeatures(run.device)
    split.require_targets(run.train_size)
    window, frame = torch.tensor([_WINDOW, IMAGE_SIZE], device=run.device)
    for instruction in tqdm(split.instructions[: run.train_size], desc="targets", unit="edit", delay=1):
        images = [framed_image(split.image(scene)) for scene in (instruction.source, instruction.target)]
        source, target = to_tensor(images, IMAGE_SIZE, run.device)
        try:
            edit = networks.parser.parse(instruction.text)
            boxes, graph = networks.perceive(source, features)
            facts = networks.concepts.facts(graph)
            selected = follow(networks.domain, edit, images[0], boxes, facts).selected
        except Refusal:
            continue
        outcome = edit.outcome(selected, facts)
        if outcome.vacated:
            continue
        boxes, after = networks.perceive(target, features)
        if len(after.nodes) == len(graph.nodes) + len(outcome.placed):
            distances = torch.cdist(after.nodes[:, -2:], graph.nodes[:, -2:])
            index = distances.amin(1).argmax() if outcome.placed else distances[:, selected].argmin()
            corner = ((boxes[index, :2] + boxes[index, 2:] - window) / 2).clamp(min=0).minimum(frame - window).round()
            left, top = corner.long().tolist()
            width, height = _WINDOW
            pixels = (target[:, top : top + height, left : left + width] * 255).round().byte()
            yield _Triplet(graph.nodes, outcome, selected, after.nodes[index], corner, pixels)
