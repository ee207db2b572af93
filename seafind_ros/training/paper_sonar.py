"""Trains the sidescan paper's networks, on the same synthetic pairs as the shipped ones."""

import shutil
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from seafind_ros.core.arrays import Array
from seafind_ros.core.files import new_folder
from seafind_ros.core.progress import Progress
from seafind_ros.inference import folder
from seafind_ros.papers import difference
from seafind_ros.papers.sidescan import GRAPHS, MULTIPLES_PX
from seafind_ros.sidescan import levels
from seafind_ros.simulation.noise import log_uniform
from seafind_ros.training.export import write_graph
from seafind_ros.training.fitting import batch, optimise
from seafind_ros.training.pairs import make_pair
from seafind_ros.training.sonar import read_backgrounds
from seafind_ros.training.unet import UNet, step

STEPS = 1000
SMOOTHNESS_WEIGHT = 1.0  # of the flow's gradient
L1_WEIGHT = 100.0  # pix2pix's
ON_OBJECT_PX = 10  # a snippet this near an object's centre is a positive


def train_paper_sonar(images: Sequence[Path], output: Path, steps: int | None, progress: Progress) -> None:
    """The result is the shipped model with four more graphs. Depths are the paper's; pix2pix is narrower."""
    rng = np.random.default_rng(0)
    rounds = range(steps or STEPS)
    torch.manual_seed(0)
    backgrounds = [image for path in images for image in read_backgrounds(path)]
    pairs = partial(_pairs, rng, backgrounds)
    voxelmorph = UNet(2, 2, (8, 16, 32, 32, 32, 32, 32))
    lku = UNet(2, 2, (8, 16, 32, 64, 64, 64), large_kernels=True)
    generator = UNet(1, 1, (8, 16, 32, 64, 64, 64, 64, 64, 64))
    discriminator = nn.Sequential(
        *(step(a, b, 2) for a, b in pairwise((2, 8, 16, 32))), step(32, 64), nn.Conv2d(64, 1, 3)
    )
    snippets = nn.Sequential(
        *(step(a, b, 2) for a, b in pairwise((1, 16, 32, 64))), nn.Conv2d(64, 64, 6), nn.ReLU(), nn.Conv2d(64, 1, 1)
    )

    with new_folder(output) as built:
        shutil.copytree(folder.SIDESCAN_MODEL, built, dirs_exist_ok=True)
        for name, network in (("voxelmorph", voxelmorph), ("lku", lku)):
            optimise(network, partial(_flow_loss, network, pairs), rounds, 1e-3, progress, name)
        both = nn.ModuleList([generator, discriminator])
        optimise(both, partial(_adversarial_loss, generator, discriminator, pairs), rounds, 2e-4, progress, "pix2pix")
        optimise(snippets, partial(_snippet_loss, snippets, rng, backgrounds), rounds, 1e-3, progress, "snippets")
        for name, network, channels in (("voxelmorph", voxelmorph, 2), ("lku", lku, 2), ("pix2pix", generator, 1)):
            example = torch.zeros(1, channels, 2 * MULTIPLES_PX[name], 3 * MULTIPLES_PX[name])
            write_graph(network, {"image": example}, ["map"], built / GRAPHS[name], any_size=True)
        example = torch.zeros(1, 1, difference.SNIPPET_PX, difference.SNIPPET_PX)
        write_graph(snippets, {"image": example}, ["odds"], built / GRAPHS["snippets"])


def _pairs(rng: Generator, backgrounds: list[Array], count: int, size_px: int, device: torch.device) -> Tensor:
    made = [make_pair(rng, backgrounds, size_px, log_uniform(rng, 0.5, 4), 2) for _ in range(count)]
    return batch([[difference.normalised(pair.first), difference.normalised(pair.second)] for pair in made], device)


def _flow_loss(network: UNet, pairs: "partial[Tensor]", device: torch.device) -> Tensor:
    """Unsupervised: the warped pass should look like the fixed one, and the flow be smooth."""
    images = pairs(4, 128, device)
    flow = network(images)
    size = images.shape[-1]
    points = (torch.from_numpy(levels.grid((size, size))).to(device) + flow.permute(0, 2, 3, 1)) / (size - 1) * 2 - 1
    warped = functional.grid_sample(images[:, 1:], points, padding_mode="border", align_corners=True)
    roughness = flow.diff(dim=2).square().mean() + flow.diff(dim=3).square().mean()
    return functional.mse_loss(warped, images[:, :1]) + SMOOTHNESS_WEIGHT * roughness


def _adversarial_loss(
    generator: UNet, discriminator: nn.Module, pairs: "partial[Tensor]", device: torch.device
) -> Tensor:
    """Both players' losses in one sum, in which neither's gradient reaches the other."""

    def judged(image: Tensor, *, real: bool) -> Tensor:
        odds = discriminator(torch.cat([moving, image], 1)).float()
        return functional.softplus(-odds if real else odds).mean()

    fixed, moving = pairs(2, 256, device).chunk(2, 1)
    generated = generator(moving)
    discriminator.requires_grad_(requires_grad=False)
    generator_loss = judged(generated, real=True) + L1_WEIGHT * functional.l1_loss(generated, fixed)
    discriminator.requires_grad_(requires_grad=True)
    return generator_loss + (judged(fixed, real=True) + judged(generated.detach(), real=False)) / 2


def _snippet_loss(network: nn.Module, rng: Generator, backgrounds: list[Array], device: torch.device) -> Tensor:
    snippets, labels = [], []
    for pair in (make_pair(rng, backgrounds, 128, 0, 4) for _ in range(4)):
        plane = levels.contrast(pair.second)
        objects = np.array([(placed.x, placed.y) for placed in pair.objects if placed.passes[1]]).reshape(-1, 2)
        for at in (*objects + rng.normal(0, 3, objects.shape), *rng.uniform(0, 128, (6, 2))):
            snippets.append([difference.snippet(plane, *at)])
            labels.append(np.linalg.norm(objects - at, axis=1).min(initial=np.inf) < ON_OBJECT_PX)
    log_odds = network(batch(snippets, device)).flatten().float()
    return functional.binary_cross_entropy_with_logits(log_odds, batch(labels, device))
