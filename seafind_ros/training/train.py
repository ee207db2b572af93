"""From clean dives to a model folder."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import torch

from seafind_ros.arrays import Array
from seafind_ros.camera import vae as runtime
from seafind_ros.camera.density import Density
from seafind_ros.errors import OutputError
from seafind_ros.inference import folder
from seafind_ros.settings import Settings
from seafind_ros.simulation.seabed import HABITATS
from seafind_ros.training.export import export, imported
from seafind_ros.training.fitting import fit
from seafind_ros.training.frames import read_frames
from seafind_ros.training.samples import scene
from seafind_ros.training.vae import Vae

INPUT_PX = (448, 336)
FIRST_STEPS, SITE_STEPS = 6000, 200
HOLD_OUT_EVERY = 8
DENSITY_FRAMES, TAIL_FRAMES = 32, 600
PLAINLY_MADE = 4.5  # log odds

Progress = Callable[[range, str], Iterable[int]]


def train(
    dives: Sequence[Path], output: Path, settings: Settings, backbone: str | None, steps: int | None, progress: Progress
) -> list[str]:
    """Fine-tune the general model, or with a backbone, train a new one. Returns remarks for the user."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise OutputError(f"{output} exists already; give a new folder for the model")
    rng, remarks = np.random.default_rng(0), []
    torch.manual_seed(0)
    sites = [read_frames(dive, max(INPUT_PX), settings.topics) for dive in dives]
    trained_on = [
        f"{'/'.join(dive.resolve().parts[-2:])} ({len(site)} frames)" for dive, site in zip(dives, sites, strict=True)
    ]
    if backbone:
        vae, general = Vae(), None
        vae.encoder.backbone.load_pretrained(backbone)
    else:
        vae, general = imported(folder.GENERAL_MODEL), folder.read_manifest(folder.GENERAL_MODEL)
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
    steps = steps or (FIRST_STEPS if backbone else SITE_STEPS)
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output.parent, prefix=".seafind-") as scratch:
        draws = [*fitted * (1 if backbone else 3), simulated]
        fit(vae, draws, progress(range(steps), "Training"), steps, rng, first=bool(backbone))
        built = Path(scratch, "model")
        built.mkdir()
        export(vae, INPUT_PX, built)

        model = runtime.Vae(built, INPUT_PX, settings.inference)
        density = _density(model, [*fitted, simulated] if backbone else fitted)
        usual_peak = np.median([_peak(model, density, frame) for site in held_out for frame in _spread(site)])
        density.as_prior(float(usual_peak)).save(built / folder.DENSITY, model.digest)
        # A site's few frames cannot show the tail of the scores, so a site model keeps the general one's.
        views = (
            scene(rng, held_out, INPUT_PX, objects=0)[0]
            for _ in progress(range(min(TAIL_FRAMES, 20 * steps)), "Calibrating")
        )
        manifest = folder.Manifest(
            input_px=INPUT_PX,
            tail_scale=general.tail_scale if general else _tail_scale([_peak(model, density, view) for view in views]),
            backbone=general.backbone if general else str(backbone),
            trained_on=list(
                dict.fromkeys([*(general.trained_on if general else ["seafind's simulator"]), *trained_on])
            ),
            steps=steps,
        )
        (built / folder.MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        built.replace(output)
    return remarks


def _without_objects(site: list[Array], model: runtime.Vae) -> list[Array]:
    """Leave out the few frames that plainly hold an object. What turns up in many frames is the site's own."""
    peaks = np.array([model(frame).error.max() for frame in site])
    limit = max(PLAINLY_MADE, float(np.quantile(peaks, 0.75)))
    return [frame for frame, peak in zip(site, peaks, strict=True) if peak <= limit]


def _spread(site: list[Array]) -> list[Array]:
    return site[:: -(-len(site) // DENSITY_FRAMES)]


def _density(model: runtime.Vae, sites: list[list[Array]]) -> Density:
    first, *rest = [frame for site in sites for frame in _spread(site)]
    return reduce(
        lambda so_far, frame: so_far.learned(model(frame).vectors, 0, len(rest) + 1),
        rest,
        Density.of(model(first).vectors),
    )


def _peak(model: runtime.Vae, density: Density, frame: Array) -> float:
    patches = model(frame)
    return float(runtime.anomaly_map(patches.error, patches.vectors, density).max())


def _tail_scale(peaks: list[float]) -> float:
    """A frame's highest score follows a Gumbel law. Its scale, from the upper half only."""
    median, high = np.quantile(peaks, [0.5, 0.95])
    return round(float((high - median) / np.log(np.log(0.5) / np.log(0.95))), 3)
