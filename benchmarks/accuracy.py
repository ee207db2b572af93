"""seafind, both papers' methods and anomalib's models on the same data. Prints the tables of docs/accuracy.md.

Whatever WORK already holds is used again, so a run that was stopped carries on.
"""

import csv
import os
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from seafind_ros.core.process import tune_process
from seafind_ros.core.progress import silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.evaluation import labelled
from seafind_ros.evaluation.evaluate import evaluate_dive, evaluate_pair
from seafind_ros.evaluation.figures import Ranking
from seafind_ros.evaluation.labelled import Evaluation
from seafind_ros.replay import replay
from seafind_ros.training.camera import train_site
from seafind_ros.training.paper_camera import train_pixel_vae
from seafind_ros.training.paper_sonar import train_paper_sonar

PREVALENCE = 0.022  # the camera paper's share of anomalous frames
SITES, PEERS = ("australia", "pulley"), ("Padim", "Patchcore", "AnomalyDINO")
LATENT_SIZES, PAPER_METHODS = [2**power for power in range(3, 12)], ("l2", "region", "dbscan", "kde", "joint")
ALIGNMENTS = ("orb", "tvl1", "voxelmorph", "lku", "pix2pix", "tvl1_lku", "seafind")
app = typer.Typer(help=__doc__)


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def on_site(site: Path, model: Path | None, **values: object) -> Evaluation:
    settings = changed(Settings(), {name.replace("__", "."): value for name, value in values.items()})
    with TemporaryDirectory() as scratch:
        return evaluate_dive(site / "test", Path(scratch), site / "labels.csv", model, settings, prevalence=PREVALENCE)


def cells(found: Evaluation) -> Iterable[str]:
    precision, *rest = found.figures
    yield f"{precision.value:.3f} ({precision.low:.2f} to {precision.high:.2f})"
    yield from (f"{rest[0].value:.2f}", f"{rest[2].value / 10:.1f}") if rest else ("", "")


@app.command()
def camera(data: Path, work: Path) -> None:
    """seafind with a site model, with one from 8 frames, and with none; then on the unlabelled sets."""
    for site in (data / "camera" / name for name in SITES):
        frames, few = sorted((site / "train").iterdir()), work / site.name / "few-frames"
        few.mkdir(parents=True, exist_ok=True)
        for frame in frames[:: len(frames) // 8][:8]:
            shutil.copyfile(frame, few / frame.name)
        for name, dive in (("site", site / "train"), ("8 frames", few)):
            model, started_s = work / site.name / name, time.perf_counter()
            if not model.exists():
                train_site([dive], model, Settings(), silent)
            row(site.name, name, f"{time.perf_counter() - started_s:.0f} s", *cells(on_site(site, model)))
        for name, values in {
            "none": {},
            "none, not quantised": {"inference__quantised": False},
        }.items():
            row(site.name, name, "", *cells(on_site(site, None, **values)))
    for name in ("geotiff_strip", "amphorae", "animals"):
        replay(data / "camera" / name, work / name)
        with (work / name / "frames.csv").open(encoding="utf-8") as file:
            boxes = [int(frame["boxes"]) for frame in csv.DictReader(file)]
        row(name, f"boxes in {np.count_nonzero(boxes)} of {len(boxes)} frames")


@app.command()
def peers(data: Path, work: Path, python: Path) -> None:
    """PYTHON is that of a venv with anomalib. Without the malloc setting, PatchCore runs out of memory."""
    for site in (data / "camera" / name for name in SITES):
        for peer in PEERS:
            if not (result := work / site.name / peer).exists():
                command = [python, Path(__file__).with_name("anomalib_peer.py"), peer, site, result]
                subprocess.run(command, env=os.environ | {"MALLOC_MMAP_THRESHOLD_": "131072"}, check=True)
            labels = labelled.read_labels(site / "labels.csv", pair=False)[1]
            row(site.name, peer, *cells(labelled.of_frames(result, labels, PREVALENCE)))


@app.command()
def camera_paper(data: Path, work: Path) -> None:
    """Average precision of each of the paper's scores by latent size, and the joint rule's precision and recall."""
    for site in (data / "camera" / name for name in SITES):
        for size in LATENT_SIZES:
            if not (model := work / site.name / f"pixels-{size}").exists():
                train_pixel_vae([site / "train"], model, changed(Settings(), {"paper.latent_size": size}), None, silent)
            found = [on_site(site, model, camera__method=method).figures for method in PAPER_METHODS]
            row(
                site.name,
                size,
                *(figures[0].value for figures in found),
                f"{found[-1][2].value:.2f}, {found[-1][1].value:.2f}",
            )


@app.command()
def sidescan(data: Path, work: Path, threshold: float = Settings().paper.difference_threshold, every: int = 1) -> None:
    """The paper's two tables: hits and false alarms, and Q. Then the landmark error, which Q does not show."""
    if not (model := work / "paper-sidescan").exists():
        train_paper_sonar([data / "sidescan/backgrounds"], model, None, silent)
    with (data / "sidescan/pairs/pairs.csv").open(encoding="utf-8") as file:
        listed = list(csv.DictReader(file))[::every]
    for alignment, detector in (*((name, "difference") for name in ALIGNMENTS), ("seafind", "seafind")):
        values = {
            "sidescan.alignment": alignment,
            "sidescan.detector": detector,
            "paper.difference_threshold": threshold,
        }
        shown = []
        for name in ("real", "warped"):
            pairs = [data / "sidescan/pairs" / pair["pair"] for pair in listed if pair["set"] == name]
            totals, errors, rankings = Counter[str](), [], []
            for pair in pairs:
                with TemporaryDirectory() as scratch:
                    images = pair / "before.png", pair / "after.png"
                    found = evaluate_pair(
                        *images, Path(scratch), pair / "changes.csv", None, model, changed(Settings(), values)
                    )
                    errors += landmark_errors(pair, np.load(Path(scratch, "run/flow.npy")))
                totals.update({figure.name: figure.value for figure in found.figures})
                rankings.append(found.ranking)
            pooled = Ranking(
                *(np.concatenate([getattr(r, part) for r in rankings]) for part in ("scores", "right")),
                sum(r.missed for r in rankings),
            )
            hits, false, changes = totals["hits"], totals["false alarms"], pooled.right.sum() + pooled.missed
            shown += [f"{hits} of {changes}", false, float(2 * hits / (changes + hits + false))]
            shown += [f"{totals['Q, % of pixels'] / len(pairs):.2f}", f"{np.median(errors):.1f}"]
        row(alignment, detector, *shown)


def landmark_errors(pair: Path, flow: np.ndarray) -> list[float]:
    marks = np.loadtxt(pair / "landmarks.csv", delimiter=",", skiprows=1, ndmin=2)
    x, y = np.minimum(marks[:, :2].round().astype(int), np.array(flow.shape[1::-1]) - 1).T
    return np.linalg.norm(marks[:, :2] + flow[y, x] - marks[:, 2:], axis=1).tolist()


if __name__ == "__main__":
    tune_process()
    app()
