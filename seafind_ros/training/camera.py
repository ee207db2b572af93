"""From clean dives to a camera model folder."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from seafind_ros.arrays import Array
from seafind_ros.camera import vae as runtime
from seafind_ros.camera.density import Density
from seafind_ros.files import new_folder
from seafind_ros.inference import folder
from seafind_ros.progress import Progress
from seafind_ros.settings import Settings
from seafind_ros.simulation.noise import pick
from seafind_ros.simulation.seabed import HABITATS
from seafind_ros.training.fitting import optimise
from seafind_ros.training.frames import read_frames
from seafind_ros.training.samples import crop, photographed, scene
from seafind_ros.training.vae import Vae

INPUT_PX, CROP_PX, BATCH = (448, 336), (192, 192), 16
FIRST_STEPS, SITE_STEPS = 6000, 200
FIRST_RATE, SITE_RATE = 2e-3, 1.5e-4
HOLD_OUT_EVERY = 8
DENSITY_FRAMES, TAIL_FRAMES = 32, 600
PLAINLY_MADE = 4.5  # log odds

Sites = list[list[Array]]


def train_camera(
    dives: Sequence[Path], output: Path, settings: Settings, backbone: str | None, steps: int | None, progress: Progress
) -> list[str]:
    """Fine-tune the general model, or with a backbone, train a new one. Returns remarks for the user."""
    rng, remarks = np.random.default_rng(0), []
    torch.manual_seed(0)
    vae, general = Vae(), None if backbone else folder.read_manifest(folder.GENERAL_MODEL, folder.CameraManifest)
    with new_folder(output) as built:
        sites = [read_frames(dive, max(INPUT_PX), settings.topics) for dive in dives]
        names = [
            f"{'/'.join(dive.resolve().parts[-2:])} ({len(site)} frames)"
            for dive, site in zip(dives, sites, strict=True)
        ]
        if backbone:
            vae.encoder.backbone.load_pretrained(backbone)
        else:
            vae.read(folder.GENERAL_MODEL)
            screen = runtime.Vae(folder.GENERAL_MODEL, INPUT_PX, settings.inference)
            count, sites = sum(map(len, sites)), [_without_objects(site, screen) for site in sites]
            if left_out := count - sum(map(len, sites)):
                remarks.append(f"{left_out} of {count} frames seem to hold an object, and were left out")

        # Frames that training never saw tell what scores clean seabed will get.
        fitted = [[frame for index, frame in enumerate(site, 1) if index % HOLD_OUT_EVERY] for site in sites]
        held_out = [site[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY] or site for site in sites]
        simulated = [
            cv2.convertScaleAbs(make(rng, INPUT_PX[::-1]).clip(0), alpha=255)
            for make in HABITATS.values()
            for _ in range(20)
        ]
        steps = steps or (SITE_STEPS if general else FIRST_STEPS)
        _fit(vae, [*fitted * (3 if general else 1), simulated], steps, rng, progress, first=not general)
        vae.write(built, INPUT_PX)

        model = runtime.Vae(built, INPUT_PX, settings.inference)
        density = _density(model, fitted if general else [*fitted, simulated])
        usual_peak = np.median([_peak(model, density, frame) for site in held_out for frame in _spread(site)])
        density.as_prior(float(usual_peak)).save(built / folder.DENSITY, model.digest)
        manifest = folder.CameraManifest(
            input_px=INPUT_PX,
            # A site's few frames cannot show the tail of the scores, so a site model keeps the general one's.
            tail_scale=general.tail_scale
            if general
            else _tail_scale(model, density, held_out, min(TAIL_FRAMES, 20 * steps)),
            backbone=general.backbone if general else str(backbone),
            trained_on=list(dict.fromkeys([*(general.trained_on if general else ["seafind's simulator"]), *names])),
            steps=steps,
        )
        folder.write_manifest(built, manifest)
    return remarks


def _fit(vae: Vae, sites: Sites, steps: int, rng: Generator, progress: Progress, *, first: bool) -> None:
    """Train on fresh scenes. After the `first` training, the early layers and the norms are left alone."""

    def loss(device: torch.device) -> torch.Tensor:
        scenes = [scene(rng, sites, CROP_PX, int(rng.choice([0, 1, 1, 2, 2, 3]))) for _ in range(BATCH)]
        return vae.loss(*(torch.from_numpy(np.stack(part)).to(device) for part in zip(*scenes, strict=True)))

    backbone = vae.train(first).encoder.backbone
    for early in (backbone.conv1, backbone.bn1, backbone.layer1):
        early.requires_grad_(first)
    scales = [vae.decoder.log_weights, *vae.decoder.odds.parameters()]
    optimise(vae, loss, range(steps), FIRST_RATE if first else SITE_RATE, progress, "Training", scales)


def _without_objects(site: list[Array], model: runtime.Vae) -> list[Array]:
    """Leave out the few frames that plainly hold an object. What turns up in many frames is the site's own."""
    peaks = np.array([model(frame).error.max() for frame in site])
    limit = max(PLAINLY_MADE, float(np.quantile(peaks, 0.75)))
    return [frame for frame, peak in zip(site, peaks, strict=True) if peak <= limit]


def _spread(site: list[Array]) -> list[Array]:
    return site[:: -(-len(site) // DENSITY_FRAMES)]


def _density(model: runtime.Vae, sites: Sites) -> Density:
    first, *rest = [frame for site in sites for frame in _spread(site)]
    density = Density.of(model(first).vectors)
    for frame in rest:
        density = density.learned(model(frame).vectors, None, len(rest) + 1)
    return density


def _peak(model: runtime.Vae, density: Density, frame: Array) -> float:
    patches = model(frame)
    return float(runtime.anomaly_map(patches.error, patches.vectors, density).max())


def _tail_scale(model: runtime.Vae, density: Density, sites: Sites, views: int) -> float:
    """A frame's highest score follows a Gumbel law. Its scale, from the upper half of many views of clean seabed."""
    rng = np.random.default_rng(0)
    peaks = [
        _peak(model, density, photographed(rng, crop(rng, pick(rng, pick(rng, sites)), INPUT_PX))) for _ in range(views)
    ]
    median, high = np.quantile(peaks, [0.5, 0.95])
    return round(float((high - median) / np.log(np.log(0.5) / np.log(0.95))), 3)
