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
from seafind_ros.camera.peaks import Peaks
from seafind_ros.contacts.review import Judged
from seafind_ros.errors import ContactError
from seafind_ros.files import new_folder
from seafind_ros.inference import folder
from seafind_ros.progress import Progress
from seafind_ros.settings import Settings
from seafind_ros.simulation.noise import pick
from seafind_ros.simulation.seabed import HABITATS
from seafind_ros.training.fitting import optimise
from seafind_ros.training.frames import read_frames, site_name
from seafind_ros.training.samples import crop, scene
from seafind_ros.training.vae import FEATURES, LATENTS, Vae

INPUT_PX = (512, 384)
# Size and count of a batch's pictures, and how many objects each may hold.
BATCHES = (((192, 192), 16, (0, 1, 1, 2, 2, 3)), (INPUT_PX, 4, (0, 0, 1, 4, 6, 8)))
FIRST_STEPS, SITE_STEPS = 7000, 200
FIRST_RATE, SITE_RATE = 2e-3, 1.5e-4
HOLD_OUT_EVERY = 8
DENSITY_FRAMES, SCALING_SCENES, USUAL_VIEWS, TAIL_VIEWS = 32, 24, 48, 600
PLAINLY_MADE = 3.5  # log odds

Sites = list[list[Array]]
_EMPTY = Density.empty(LATENTS + FEATURES)


def train_camera(
    dives: Sequence[Path],
    output: Path,
    settings: Settings,
    backbone: str | None,
    steps: int | None,
    progress: Progress,
    feedback: Sequence[Judged] = (),
) -> list[str]:
    """Fine-tune the general model, or with a backbone, train a new one. Returns remarks for the user."""
    rng, remarks, decoys = np.random.default_rng(0), [], _rejected(feedback)
    torch.manual_seed(0)
    vae, general = Vae(), None if backbone else folder.read_manifest(folder.GENERAL_MODEL, folder.CameraManifest)
    with new_folder(output) as built:
        accepted = {name for judged in feedback if judged.verdict == "accepted" for name in judged.frames}
        sites = [read_frames(dive, max(INPUT_PX), settings, accepted) for dive in dives]
        names = [*map(site_name, dives, sites), *[f"{len(decoys)} rejected pictures"] * bool(decoys)]
        if backbone:
            vae.encoder.backbone.load_pretrained(backbone)
        else:
            vae.read(folder.GENERAL_MODEL)
            screen = runtime.Vae(folder.GENERAL_MODEL, INPUT_PX, settings.inference)
            known = Density.load(folder.GENERAL_MODEL / folder.DENSITY, screen.digest).peaks
            count, sites = sum(map(len, sites)), [_without_objects(site, screen) for site in sites]
            if left_out := count - sum(map(len, sites)):
                remarks.append(f"{left_out} of {count} frames seem to hold an object, and were left out")

        # Frames that training never saw tell what scores clean seabed will get.
        fitted = [[frame for index, frame in enumerate(site, 1) if index % HOLD_OUT_EVERY] for site in sites]
        held_out = [site[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY] or site for site in sites]
        simulated = [
            cv2.convertScaleAbs(make(rng, INPUT_PX[::-1]).clip(0), alpha=255)
            for make in HABITATS.values()
            for _ in range(12)
        ]
        steps, grounds = steps or (SITE_STEPS if general else FIRST_STEPS), [*fitted * (3 if general else 1), simulated]
        _fit(vae, grounds, decoys, steps, rng, progress, first=not general)
        rng = np.random.default_rng(1)
        vae.write(built, [scene(rng, grounds, INPUT_PX, index % 3)[0] for index in range(SCALING_SCENES)])

        model = runtime.Vae(built, INPUT_PX, settings.inference)
        density = _density(model, fitted if general else grounds)
        peaks = _peaks(model, density, held_out, min(USUAL_VIEWS if general else TAIL_VIEWS, 20 * steps), rng)
        # A site's few frames cannot show the tail of the scores, so a site model keeps the general one's.
        density.as_prior(Peaks(peaks.usual, known.scale) if general else peaks).save(
            built / folder.DENSITY, model.digest
        )
        manifest = folder.CameraManifest(
            input_px=INPUT_PX,
            backbone=general.backbone if general else str(backbone),
            trained_on=list(dict.fromkeys([*(general.trained_on if general else ["seafind's simulator"]), *names])),
            steps=steps,
        )
        folder.write_manifest(built, manifest)
    return remarks


def _fit(
    vae: Vae, sites: Sites, decoys: list[Array], steps: int, rng: Generator, progress: Progress, *, first: bool
) -> None:
    """Train on fresh scenes. After the `first` training, the early layers and the norms are left alone."""

    def loss(device: torch.device) -> torch.Tensor:
        # A small crop is all border, so the network must see whole frames too, or plain sand will surprise it.
        size_px, count, objects = pick(rng, BATCHES)
        scenes = [scene(rng, sites, size_px, pick(rng, objects), decoys) for _ in range(count)]
        return vae.loss(*(torch.from_numpy(np.stack(part)).to(device) for part in zip(*scenes, strict=True)))

    backbone = vae.train(first).encoder.backbone
    for early in (backbone.conv1, backbone.bn1, backbone.layer1):
        early.requires_grad_(first)
    scales = [vae.decoder.log_weights, *vae.decoder.odds.parameters()]
    optimise(
        vae,
        loss,
        range(steps),
        FIRST_RATE if first else SITE_RATE * (steps / SITE_STEPS) ** 0.5,
        progress,
        "Training",
        scales,
    )


def _rejected(feedback: Sequence[Judged]) -> list[Array]:
    contents = [judged.picture for judged in feedback if judged.verdict == "rejected" and judged.picture]
    pictures = [cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) for content in contents]
    if any(picture is None for picture in pictures):
        raise ContactError("the review is damaged: a rejected contact's picture cannot be read")
    return [np.asarray(picture) for picture in pictures]


def _without_objects(site: list[Array], model: runtime.Vae) -> list[Array]:
    """Leave out the few frames that plainly hold an object. What turns up in many frames is the site's own."""
    peaks = np.array([model(frame, _EMPTY).error.max() for frame in site])
    limit = max(PLAINLY_MADE, float(np.quantile(peaks, 0.75)))
    return [frame for frame, peak in zip(site, peaks, strict=True) if peak <= limit]


def _density(model: runtime.Vae, sites: Sites) -> Density:
    frames, density = [frame for site in sites for frame in site[:: -(-len(site) // DENSITY_FRAMES)]], _EMPTY
    for frame in frames:
        density = density.learned(model(frame, _EMPTY).vectors.reshape(-1, len(density.mean)), len(frames))
    return density


def _peaks(model: runtime.Vae, density: Density, sites: Sites, views: int, rng: Generator) -> Peaks:
    """Close-ups that are smaller than the network's input are no sample of what a survey's frames score."""
    surveys = [site for site in sites if max(site[0].shape) >= max(INPUT_PX)] or sites
    pictures = (crop(rng, pick(rng, pick(rng, surveys)), INPUT_PX) for _ in range(views))
    return Peaks.of(np.array([model(cv2.convertScaleAbs(view, alpha=255), density).anomaly.max() for view in pictures]))
