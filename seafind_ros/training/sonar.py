"""From single-pass sidescan images to a sidescan model folder."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import new_folder
from seafind_ros.core.progress import Progress
from seafind_ros.inference import folder
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.networks import STRIDE_PX
from seafind_ros.simulation.noise import log_uniform
from seafind_ros.sources.dive import files_in
from seafind_ros.sources.folder import SUFFIXES
from seafind_ros.training.export import ANY_SIZE, exported, folded, read_weights, write_graph, write_quantised
from seafind_ros.training.fitting import batch, optimise
from seafind_ros.training.pairs import Pair, Placed, make_pair
from seafind_ros.training.sonar_networks import ChangeNet, LkuNet, ObjectNet

FIRST_STEPS, TUNING_STEPS = 7000, 400
FIRST_RATE, TUNING_RATE = 4e-3, 4e-4
SCALING_PAIRS = 24
ALIGNING_SHARE = 0.3  # LKU-Net's steps, for each of the detectors'


def train_sonar(images: Sequence[Path], output: Path, steps: int | None, progress: Progress, *, afresh: bool) -> None:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    lku, changes, objects = LkuNet(), ChangeNet(), ObjectNet()
    networks = ((lku, folder.ALIGNER, 2), (changes, folder.CHANGES, 2), (objects, folder.OBJECTS, 1))
    sources = {path: read_backgrounds(path) for path in images}
    backgrounds = [image for found in sources.values() for image in found]
    trained_on = ["seafind's simulator"]
    if not afresh:
        trained_on = folder.read_manifest(folder.SIDESCAN_MODEL, folder.SonarManifest).trained_on
        for network, name, _ in networks:
            read_weights(network, folder.SIDESCAN_MODEL / name)
    steps, rate = steps or (FIRST_STEPS if afresh else TUNING_STEPS), FIRST_RATE if afresh else TUNING_RATE

    with new_folder(output) as built:
        aligning = range(max(round(ALIGNING_SHARE * steps), 1))
        optimise(lku.train(), lambda to: _aligning_loss(rng, backgrounds, lku, to), aligning, rate, progress, "LKU-Net")
        both = nn.ModuleList([changes, objects]).train()
        optimise(
            both,
            lambda to: _detecting_loss(rng, backgrounds, changes, objects, to),
            range(steps),
            rate,
            progress,
            "Detectors",
        )
        for network, name, channels in networks:
            write_graph(network, {"image": torch.zeros(1, channels, 128, 160)}, ["map"], built / name, any_size=True)
        quantise({folder.CHANGES: changes, folder.OBJECTS: objects}, backgrounds, built)
        trained_on += [
            f"{'/'.join(path.resolve().parts[-2:])} ({len(found)} images)" for path, found in sources.items()
        ]
        folder.write_manifest(built, folder.SonarManifest(trained_on=trained_on, steps=steps))


def quantise(detectors: dict[str, nn.Module], backgrounds: list[Array], built: Path) -> None:
    rng = np.random.default_rng(1)
    pairs = [make_pair(rng, backgrounds, 192, 1, 5) for _ in range(SCALING_PAIRS)]
    images = np.array([levels.contrasts(pair.first, pair.second) for pair in pairs], np.float32)[:, None]
    for name, network in detectors.items():
        own = images if name == folder.CHANGES else images[:, :, :1]
        graph = exported(folded(network), {"image": torch.zeros(1, own.shape[2], 128, 160)}, ["map"], ANY_SIZE)
        write_quantised(graph, ({"image": image} for image in own), built / folder.QUANTISED_SONAR[name], "Conv")


def read_backgrounds(path: Path) -> list[Array]:
    images = []
    for file in files_in(path):
        if file.suffix.lower() in SUFFIXES:
            image = (
                cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
                if file.stat().st_size
                else None
            )
            if image is None:
                raise DiveError(f"{file} is not a readable image")
            images.append(
                image if image.dtype == np.uint8 else cv2.convertScaleAbs(image, alpha=64 / (image.mean() + 1e-9))
            )
    if not images:
        raise DiveError(f"{path} holds no images")
    return images


def _aligning_loss(rng: Generator, backgrounds: list[Array], lku: LkuNet, device: torch.device) -> Tensor:
    """Distance from the known warp. Pairs hold changes too, so the flow learns not to swallow them."""
    pairs = [make_pair(rng, backgrounds, 192, log_uniform(rng, 0.3, 3.5), 3) for _ in range(8)]
    flow = lku(batch([[levels.texture(pair.first), levels.texture(pair.second)] for pair in pairs], device))
    truth = functional.avg_pool2d(batch([pair.flow.transpose(2, 0, 1) for pair in pairs], device), 2)
    return ((flow - truth).square().sum(1) + 0.01).sqrt().mean()


def _detecting_loss(
    rng: Generator, backgrounds: list[Array], changes: ChangeNet, objects: ObjectNet, device: torch.device
) -> Tensor:
    pairs = [make_pair(rng, backgrounds, 128, log_uniform(rng, 0.2, 4), int(rng.integers(7))) for _ in range(16)]
    images = batch([levels.contrasts(pair.first, pair.second) for pair in pairs], device)
    found = changes(images).float()
    loss = sum(
        _centre_loss(found[:, 2 * index : 2 * index + 2], [_targets(pair, only) for pair in pairs], device)
        for index, only in enumerate(([(True, False)], [(False, True)]))
    )
    plain = [index for index, pair in enumerate(pairs) if not pair.rocky] or [0]
    targets = [_targets(pairs[index], [(False, True), (True, True)]) for index in plain]
    return loss + _centre_loss(objects(images[plain, 1:]).float(), targets, device)


def _targets(pair: Pair, passes: list[tuple[bool, bool]]) -> Array:
    """A soft spot at each object that can be seen, and its log length there."""
    cells = (levels.grid((len(pair.first) // STRIDE_PX,) * 2) + 0.5) * STRIDE_PX - 0.5
    target = np.zeros((2, *cells.shape[:2]), np.float32)

    def visible(placed: Placed) -> bool:
        near = np.s_[int(placed.y) - 4 : int(placed.y) + 4, int(placed.x) - 4 : int(placed.x) + 4]
        return bool(((pair.first[near] > 0) & (pair.second[near] > 0)).mean() > 0.4)  # noqa: PLR2004

    for placed in pair.objects:
        if placed.passes in passes and visible(placed):
            distance_px = np.linalg.norm(cells - (placed.x, placed.y), axis=2)
            spot = np.clip((6 + placed.length_m - distance_px) / 3, 0, 1)
            target[1][spot > target[0]] = np.log(placed.length_m)
            target[0] = np.maximum(target[0], spot)
    return target


def _centre_loss(found: Tensor, targets: list[Array], device: torch.device) -> Tensor:
    spot, log_length = batch(targets, device).unbind(1)
    errors = functional.binary_cross_entropy_with_logits(found[:, 0], spot, reduction="none")
    clear = functional.max_pool2d(spot, 3, 1, 1) == 0
    tempting = (errors * clear).flatten(1).topk(3).values.mean()
    return (
        30 * errors.mean() + 0.5 * tempting + 0.2 * ((found[:, 1] - log_length).abs() * spot).sum() / (spot.sum() + 1)
    )
