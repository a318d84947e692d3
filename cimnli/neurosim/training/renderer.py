"""Learns the renderer by drawing each source image again from its own scene graph."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import roi_align

from cimnli.datasets.scenes import Size
from cimnli.datasets.weak import WeakExample
from cimnli.learning.detector import IMAGE_SIZE
from cimnli.learning.loop import Stage, descend, fit
from cimnli.neurosim.networks import Networks
from cimnli.neurosim.renderer.discriminators import OBJECT_SIDE, Discriminators
from cimnli.neurosim.renderer.layout import LAYOUT_STRIDE
from cimnli.neurosim.training.adversaries import discriminator_loss, generator_loss
from cimnli.neurosim.training.objects import Objects, unhidden

_NODE_NOISE = 0.01  # changed and added nodes lie a little off the real ones
_WEIGHTS = {"pixels": 1, "mask": 0.1, "box": 0.005, "image GAN": 0.002, "object GAN": 0.002, "concepts": 0.01}


def train_renderer(
    stage: Stage, networks: Networks, examples: Sequence[WeakExample], objects: Objects
) -> dict[str, float]:
    renderer, device = networks.renderer, objects.present.device
    config = renderer.config
    scenes = objects.nodes(networks.visual)
    true_boxes = objects.boxes[:, :, 0]
    in_full = torch.zeros_like(objects.present)
    for scene, example in enumerate(examples):
        in_full[scene, : len(example.boxes)] = torch.tensor(unhidden(example))
    stage.reseed("discriminators")
    discriminators = Discriminators(config.discriminator, len(networks.domain.concepts)).to(device)
    optimizers = [torch.optim.Adam(part.parameters(), config.rate, (0.8, 0.99)) for part in (renderer, discriminators)]
    window, frame = torch.tensor(config.window, device=device), torch.tensor(IMAGE_SIZE, device=device)

    def step(progress: float) -> dict[str, Tensor]:
        batch = torch.randint(len(scenes), (config.batch,))
        row = torch.arange(config.batch)
        present, truth, whole = objects.present[batch], true_boxes[batch], in_full[batch]
        focus = torch.multinomial(present.float(), 1)[:, 0]
        centres = (truth[row, focus, :2] + truth[row, focus, 2:]) / 2
        corners = (
            (centres - window * torch.rand_like(centres).mul(0.7).add(0.15))
            .clamp(min=0)
            .minimum(frame - window)
            .round()
        )
        anywhere = (torch.rand(2, device=device) * 1.6 - 0.3).clamp(0, 1)  # so that the frame's edges are learned too
        corners[-1] = (anywhere * (frame - window)).round()
        images, masks = _cut([examples[scene] for scene in batch.tolist()], corners, config.window, present.shape[1])

        nodes = scenes[batch] + F.pad(torch.randn_like(scenes[batch][..., :-2]), (0, 2)) * _NODE_NOISE
        with torch.no_grad():
            graphs = networks.visual.connect(nodes)
            values = networks.concepts.quantise(scenes[batch][row, focus])
        vectors, boxes = renderer.arrange(graphs, present)
        # As in sg2im, the layout has the true boxes. A partly hidden object's is too small, so it has its own.
        drawn, visible = renderer.paint(
            vectors, torch.where(whole[..., None], truth, boxes), present, corners, config.window
        )
        on_objects = F.interpolate(masks.sum(1, keepdim=True), scale_factor=LAYOUT_STRIDE)
        losses = {
            "pixels": ((drawn - images).abs() * (1 + 2 * on_objects)).mean(),
            "mask": F.binary_cross_entropy(visible.clamp(1e-4, 1 - 1e-4), masks, reduction="sum") / masks[:, 0].numel(),
            "box": ((boxes - truth).abs().mean(-1) * (whole + 0.1 * present)).sum() / present.sum(),
        }
        if progress >= config.gan_from:
            regions = list((truth[row, focus] - corners.repeat(1, 2))[:-1, None])
            real, fake = ((x, roi_align(x[:-1], regions, OBJECT_SIDE, aligned=True)) for x in (images, drawn))
            held = networks.concepts.held(values[:-1])
            of_real, of_fake = discriminators(*real), discriminators(*(x.detach() for x in fake))
            told = discriminator_loss(of_real[0], of_fake[0]) + discriminator_loss(of_real[1], of_fake[1])
            descend(optimizers[1], told + 4 * F.binary_cross_entropy_with_logits(of_real[2], held))
            patches, crops, concepts = discriminators(*fake)
            losses |= {"image GAN": generator_loss(patches), "object GAN": generator_loss(crops)}
            losses["concepts"] = F.binary_cross_entropy_with_logits(concepts, held)
        descend(optimizers[0], torch.stack([_WEIGHTS[term] * loss for term, loss in losses.items()]).sum())
        return losses

    return fit(stage, nn.ModuleList([renderer, discriminators]), optimizers, step)


def _cut(examples: Sequence[WeakExample], corners: Tensor, size: Size, slots: int) -> tuple[Tensor, Tensor]:
    """The windows' pixels [B, 3, H, W], and each object's share of each layout cell [B, N, h, w]."""
    regions = [np.s_[top : top + size[1], left : left + size[0]] for left, top in corners.long().tolist()]
    images = np.stack([example.image[region] for example, region in zip(examples, regions, strict=True)])
    labels = np.stack([example.mask[region] for example, region in zip(examples, regions, strict=True)])
    masks = torch.from_numpy(labels[:, None] == np.arange(1, slots + 1, dtype=np.uint8)[:, None, None]).to(corners)
    return torch.from_numpy(images).to(corners).permute(0, 3, 1, 2) / 255, F.avg_pool2d(masks, LAYOUT_STRIDE)
