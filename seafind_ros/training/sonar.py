"""From single-pass sidescan images to a sidescan model folder."""

from collections.abc import Sequence
from functools import partial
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
from seafind_ros.training.pairs import BOTH, ONLY_FIRST, ONLY_SECOND, Pair, Placed, make_pair
from seafind_ros.training.sonar_networks import ChangeNet, LkuNet, ObjectNet

FIRST_STEPS, TUNING_STEPS = 7000, 400
FIRST_RATE, TUNING_RATE = 4e-3, 4e-4
CALIBRATION_PAIRS = 24  # for the 8-bit graphs
MIN_VISIBLE = 0.4  # the fraction of an object's surroundings at which both passes must have data
ALIGNING_FRACTION = 0.3  # LKU-Net's steps, for each of the detectors'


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
    steps = steps or (FIRST_STEPS if afresh else TUNING_STEPS)
    rate = FIRST_RATE if afresh else TUNING_RATE

    with new_folder(output) as built:
        aligning_steps = max(round(ALIGNING_FRACTION * steps), 1)
        aligning_loss = partial(_aligning_loss, rng, backgrounds, lku)
        optimise(lku.train(), aligning_loss, range(aligning_steps), rate, progress, "LKU-Net")
        detecting_loss = partial(_detecting_loss, rng, backgrounds, changes, objects)
        optimise(nn.ModuleList([changes, objects]).train(), detecting_loss, range(steps), rate, progress, "Detectors")
        for network, name, channels in networks:
            write_graph(network, {"image": torch.zeros(1, channels, 128, 160)}, ["map"], built / name, any_size=True)
        quantise({folder.CHANGES: changes, folder.OBJECTS: objects}, backgrounds, built)
        trained_on += [
            f"{'/'.join(path.resolve().parts[-2:])} ({len(found)} images)" for path, found in sources.items()
        ]
        folder.write_manifest(built, folder.SonarManifest(trained_on=trained_on, steps=steps))


def quantise(detectors: dict[str, nn.Module], backgrounds: list[Array], built: Path) -> None:
    rng = np.random.default_rng(1)
    pairs = [make_pair(rng, backgrounds, 192, 1, 5) for _ in range(CALIBRATION_PAIRS)]
    images = np.array([levels.contrasts(pair.first, pair.second) for pair in pairs], np.float32)[:, None]
    for name, network in detectors.items():
        own = images if name == folder.CHANGES else images[:, :, :1]
        graph = exported(folded(network), {"image": torch.zeros(1, own.shape[2], 128, 160)}, ["map"], ANY_SIZE)
        write_quantised(graph, ({"image": image} for image in own), built / folder.QUANTISED_SONAR[name], "Conv")


def read_backgrounds(path: Path) -> list[Array]:
    images = [_read_grey(file) for file in files_in(path) if file.suffix.lower() in SUFFIXES]
    if not images:
        raise DiveError(f"{path} holds no images")
    return images


def _read_grey(path: Path) -> Array:
    """In 8 bits. A deeper image is scaled to a mean of 64."""
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH) if content.size else None
    if image is None:
        raise DiveError(f"{path} is not a readable image")
    if image.dtype == np.uint8:
        return image
    return cv2.convertScaleAbs(image, alpha=64 / (image.mean() + 1e-9))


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
    disappeared = _centre_loss(found[:, :2], [_targets(pair, [ONLY_FIRST]) for pair in pairs], device)
    appeared = _centre_loss(found[:, 2:], [_targets(pair, [ONLY_SECOND]) for pair in pairs], device)

    # Rocks stand on the seabed but are not listed, so the object detector learns only from pairs without them.
    plain = [index for index, pair in enumerate(pairs) if not pair.rocky] or [0]
    targets = [_targets(pairs[index], [ONLY_SECOND, BOTH]) for index in plain]
    return disappeared + appeared + _centre_loss(objects(images[plain, 1:]).float(), targets, device)


def _targets(pair: Pair, passes: list[tuple[bool, bool]]) -> Array:
    """A soft spot at each object that can be seen, and its log length there."""
    cells = (levels.grid((len(pair.first) // STRIDE_PX,) * 2) + 0.5) * STRIDE_PX - 0.5
    target = np.zeros((2, *cells.shape[:2]), np.float32)

    def visible(placed: Placed) -> bool:
        near = np.s_[int(placed.y) - 4 : int(placed.y) + 4, int(placed.x) - 4 : int(placed.x) + 4]
        return bool(((pair.first[near] > 0) & (pair.second[near] > 0)).mean() > MIN_VISIBLE)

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
    hard_negatives = (errors * clear).flatten(1).topk(3).values.mean()
    length_errors = (found[:, 1] - log_length).abs() * spot
    return 30 * errors.mean() + 0.5 * hard_negatives + 0.2 * length_errors.sum() / (spot.sum() + 1)
