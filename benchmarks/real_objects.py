"""The camera on real litter and on real habitats that it never saw. Prints tables of docs/accuracy.md."""

import shutil
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import typer
from accuracy import cells, on_site, peer_on_site
from common import PEERS, print_row, read_rows

from seafind_ros.camera.detector import Detector
from seafind_ros.camera.sync import StereoSync
from seafind_ros.core.pipeline import Faults
from seafind_ros.core.process import tune_process
from seafind_ros.core.progress import silent
from seafind_ros.core.records import Picture
from seafind_ros.core.settings import Settings
from seafind_ros.evaluation import inserted
from seafind_ros.inference import folder
from seafind_ros.replay import records, replay
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.labels import read_boxes
from seafind_ros.training import general, rebuild
from seafind_ros.training.camera import train_site
from seafind_ros.training.frames import read_cutouts

HABITATS = ("acfr", "boulders", "kelp", "mud")
DIVES = (
    *("australia/train", "australia/train", "pulley/train", "pulley/train", "backgrounds", "clean/acfr/test"),
    *("clean/kelp/test", "clean/boulders/test", "clean/boulders/test", "clean/mud/test"),
)
TEACHING_CLIPS, BOXES, CLEAN_FRAMES = 12, 10, 30
CONDITIONS = ((1, 0), (0.3, 0), (0.15, 0), (1, 2), (1, 4), (0.25, 2))  # transmission, and blur in pixels of 640
MULTIPLES = (0.5, 1, 2)  # of the size that a frame states
app = typer.Typer(help=__doc__)


def clips(site: Path) -> dict[str, str]:
    """The video clip that each frame is from."""
    return {source["frame"]: source["source"].split("_")[0] for source in read_rows(site / "sources.csv")}


def copy_part(site: Path, names: Iterable[str], path: Path, part: str) -> Path:
    """These frames as `path/part`, and their labels beside that."""
    chosen = set(names)
    (path / part).mkdir(parents=True, exist_ok=True)
    for name in chosen:
        shutil.copyfile(site / "test" / name, path / part / name)
    header, *lines = (site / "labels.csv").read_text(encoding="utf-8").splitlines()
    own = [line for line in lines if line.split(",")[0] in chosen]
    (path / "labels.csv").write_text("\n".join([header, *own]), encoding="utf-8")
    return path


@app.command()
def litter(data: Path, work: Path) -> None:
    """With and without the density; then on the half of the clips that no constant was chosen on."""
    for site in (data / "camera" / name for name in ("debris_crop", "debris_overlay")):
        print_row(site.name, "seafind", *cells(on_site(site, None)))
        with patch.multiple("seafind_ros.camera.model", NOVELTY_WEIGHT=0, FINE_NOVELTY=0):
            print_row(site.name, "without the density", *cells(on_site(site, None)))
        odd = [name for name, clip in clips(site).items() if zlib.crc32(clip.encode()) % 2]
        print_row(site.name, "odd clips", *cells(on_site(copy_part(site, odd, work / site.name, "test"), None)))


def split(site: Path, seed: int) -> tuple[list[str], list[str], list[str]]:
    """Frames with a box and clean frames, both from a few clips; and all frames of the other clips."""
    rng = np.random.default_rng(seed)
    clip_of = clips(site)
    teaching = set(rng.permutation(sorted(set(clip_of.values())))[:TEACHING_CLIPS])
    boxes = Counter(label["frame"] for label in read_rows(site / "labels.csv"))
    taught = rng.permutation([name for name, clip in clip_of.items() if clip in teaching]).tolist()
    boxed = [name for name in taught if boxes[name] == 1]
    clean = [name for name in taught if boxes[name] == 0]
    others = [name for name, clip in clip_of.items() if clip not in teaching]
    return boxed[:BOXES], clean[:CLEAN_FRAMES], others


@app.command()
def examples(data: Path, work: Path, draws: int = 5) -> None:
    """Ten boxes and thirty clean frames from some clips, measured on the others."""
    site = data / "camera/debris_crop"
    for seed in range(draws):
        boxed, clean, others = split(site, seed)
        taught = copy_part(site, boxed + clean, work / f"taught-{seed}", "train")
        test = copy_part(site, others, work / f"others-{seed}", "test")
        model = taught / "model"
        if not model.exists():
            train_site([taught / "train"], model, Settings(), silent, read_boxes(taught / "labels.csv"))
        print_row(seed, *cells(on_site(test, None)), *cells(on_site(test, model)))


@app.command()
def peers(data: Path, work: Path, python: Path) -> None:
    """Each is fitted to the clean frames of the first draw of `examples`. PYTHON is that of a venv with anomalib."""
    _, clean, others = split(data / "camera/debris_crop", 0)
    site = copy_part(data / "camera/debris_crop", clean, work / "peers", "train")
    copy_part(data / "camera/debris_crop", others, site, "test")
    for peer in PEERS:
        print_row(peer, *cells(peer_on_site(python, peer, site, site / peer)))


@app.command()
def habitats(data: Path, photographs: Path, work: Path) -> None:
    """Trains the deep VAE without each clean habitat in turn. PHOTOGRAPHS is from scripts/prepare_photographs.py."""
    dives = [*(data / "camera" / name for name in DIVES), photographs / "aquarium"]
    cutouts = [*[data / "camera/litter_cutouts"] * 2, photographs / "bags", photographs / "clothing"]
    manifest = folder.read_manifest(folder.GENERAL_MODEL, folder.CameraManifest)
    sites = rebuild.read_sites(dives, Settings())
    pieces = [piece for path in cutouts for piece in read_cutouts(path)]
    model = work / "model"
    model.mkdir(parents=True, exist_ok=True)
    folder.write_manifest(model, manifest)
    weights = general.read_backbone(manifest.deep_backbone)
    encoded = rebuild.encode_scenes(weights, sites, pieces, manifest.steps, model, Settings(), silent)
    for habitat in HABITATS:
        dive = data / "camera/clean" / habitat / "test"
        general.train_deep(encoded, manifest.steps, model, silent, [i for i, own in enumerate(dives) if own == dive])
        others = [site for site, own in zip(sites, dives, strict=True) if own != dive]
        rebuild.calibrate(model, others, Settings(), silent, manifest.steps)
        tally = replay(dive, work / habitat, model).tally
        print_row(habitat, tally["frames"], tally["boxes"], f"{100 * tally['boxes'] / tally['frames']:.1f}")


@app.command()
def visibility(data: Path, trials: int = 4) -> None:
    """Whether frames state the truth: the recall of objects of half, once and twice the size that each one states."""
    rng = np.random.default_rng(0)
    detector = Detector(None, Settings())
    sync = StereoSync(Settings())
    dive = open_dive(data / "camera/geotiff_strip", Settings())
    stream = records(dive, Faults(), silent, "")
    stereo_frames = [stereo_frame for record in stream for stereo_frame in sync.add(record)] + sync.flush()
    for transmission, blur_px in CONDITIONS:
        found = {multiple: list[bool]() for multiple in MULTIPLES}
        stated = []
        for stereo_frame in stereo_frames:
            pixels = cv2.resize(stereo_frame.left.decode().pixels, (640, 480)).astype(np.float32)
            pixels = cv2.GaussianBlur(pixels, (0, 0), max(blur_px, 0.1))
            pixels += (pixels.mean(axis=(0, 1)) - pixels) * (1 - transmission) + rng.normal(0, 1, pixels.shape)
            picture = Picture(cv2.convertScaleAbs(pixels), (640, 480))
            left = replace(stereo_frame.left, decode=lambda *_, picture=picture: picture)
            frame, decoded, _, seen = detector.process(replace(stereo_frame, left=left, lens=None, has_pose=False))
            stated.append(frame.smallest_px / 640)
            for multiple, _ in product(MULTIPLES, range(trials)):
                found[multiple].append(inserted.is_found(rng, detector, decoded, seen, multiple * stated[-1], 0.4))
        print_row(transmission, blur_px, f"{np.median(stated):.2f}", *(f"{np.mean(own):.2f}" for own in found.values()))


if __name__ == "__main__":
    tune_process()
    app()
