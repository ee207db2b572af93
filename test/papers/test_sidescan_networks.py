"""The sidescan paper's networks learn from their losses, and the chain uses what they say.

Small ones are trained here on an easy warp, since the paper's sizes take thousands of steps to learn anything.
"""

import shutil
from functools import partial

import cv2
import numpy as np
import pytest
from helpers import settings

torch = pytest.importorskip("torch")
from seafind_ros.core.progress import silent
from seafind_ros.inference.folder import SIDESCAN_MODEL
from seafind_ros.papers import difference
from seafind_ros.papers.sidescan import GRAPHS
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import open_chain
from seafind_ros.training import paper_sonar
from seafind_ros.training.export import write_graph
from seafind_ros.training.fitting import batch, optimise
from seafind_ros.training.unet import UNet


def passes(rng, size_px):
    """Two passes whose pings slide to and fro, which no homography undoes, and the flow between them."""
    noise = cv2.GaussianBlur(rng.normal(size=(size_px, size_px)), (0, 0), 2)
    moving = (128 + 25 * noise / noise.std()).clip(1, 255).astype(np.uint8)
    here = levels.grid(moving.shape)
    flow = np.zeros_like(here)
    flow[..., 0] = 1.5 * np.sin(here[..., 1] / 8 + rng.uniform(0, 7))
    return cv2.remap(moving, here + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), moving, flow


def trained(folder, name, network, loss, steps, example):
    optimise(network, loss, range(steps), 1e-2, silent, name)
    shutil.copytree(SIDESCAN_MODEL, folder, dirs_exist_ok=True)
    write_graph(network, {"image": example}, ["map"], folder / GRAPHS[name], any_size=True)


@pytest.mark.parametrize("name", ["voxelmorph", "lku"])
def test_a_flow_network_removes_a_warp_that_orb_leaves(tmp_path, name):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)

    def pairs(count, _, device):
        return batch([list(map(difference.normalised, passes(rng, 32)[:2])) for _ in range(2 * count)], device)

    network = UNet(2, 2, (8, 16), large_kernels=name == "lku")
    trained(tmp_path, name, network, partial(paper_sonar._flow_loss, network, pairs), 150, torch.zeros(1, 2, 64, 96))  # noqa: SLF001

    fixed, moving, flow = passes(rng, 192)
    errors_px = {}
    for method in ("orb", name):
        alignment, _ = open_chain(tmp_path, settings(sidescan__alignment=method)).align(fixed, np.pad(moving, 20))
        errors_px[method] = np.linalg.norm(alignment.flow - flow, axis=2).mean()
    assert errors_px[name] < 0.7 * errors_px["orb"]


def test_pix2pix_paints_what_it_was_taught(tmp_path):
    """It sees one pass only, so the lesson is a fixed one: the other pass is this one's negative."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)

    def pairs(count, _, device):
        planes = [difference.normalised(passes(rng, 32)[1]) for _ in range(count)]
        return batch([[-plane, plane] for plane in planes], device)

    painter, critic = UNet(1, 1, (8, 16)), torch.nn.Conv2d(2, 1, 3)
    loss = partial(paper_sonar._adversarial_loss, painter, critic, pairs)  # noqa: SLF001
    trained(tmp_path, "pix2pix", painter, loss, 60, torch.zeros(1, 1, 64, 96))

    raster = passes(rng, 192)[1]
    _, painted = open_chain(tmp_path, settings(sidescan__alignment="pix2pix")).align(raster, np.pad(raster, 20))
    assert np.corrcoef(painted[8:-8, 8:-8].ravel(), raster[8:-8, 8:-8].ravel())[0, 1] < -0.8
