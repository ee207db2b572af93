"""seafind, both papers' methods and anomalib's models on the same data. Prints the tables of docs/accuracy.md.

Whatever WORK already holds is used again, so a run that was stopped carries on.
"""

import shutil
import time
from collections import Counter
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from common import PEERS, landmark_errors_px, print_row, read_rows, run_peer

from seafind_ros.core.process import tune_process
from seafind_ros.core.progress import silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.evaluation import labelled
from seafind_ros.evaluation.evaluate import evaluate_dive, evaluate_pair
from seafind_ros.evaluation.labelled import Evaluation
from seafind_ros.replay import replay
from seafind_ros.training.camera import train_site
from seafind_ros.training.paper_camera import train_pixel_vae
from seafind_ros.training.paper_sonar import train_paper_sonar

PREVALENCE = 0.022  # the camera paper's share of anomalous frames
SITES = ("australia", "pulley")
LATENT_SIZES = [2**power for power in range(3, 12)]
PAPER_METHODS = ("l2", "region", "dbscan", "kde", "joint")
ALIGNMENTS = ("orb", "tvl1", "voxelmorph", "lku", "pix2pix", "tvl1_lku", "seafind")
app = typer.Typer(help=__doc__)


def on_site(site: Path, model: Path | None, **overrides: object) -> Evaluation:
    settings = changed(Settings(), {name.replace("__", "."): value for name, value in overrides.items()})
    with TemporaryDirectory() as scratch:
        return evaluate_dive(site / "test", Path(scratch), site / "labels.csv", model, settings, prevalence=PREVALENCE)


def values(found: Evaluation) -> dict[str, float]:
    return {figure.name: figure.value for figure in found.figures}


def cells(found: Evaluation) -> list[str]:
    """Average precision, recall, and false boxes in 100 frames. A peer gives no boxes, so it has only the first."""
    average, named = found.figures[0], values(found)
    precision = f"{average.value:.3f} ({average.low:.2f} to {average.high:.2f})"
    if "recall" not in named:
        return [precision, "", ""]
    return [precision, f"{named['recall']:.2f}", f"{named['false alarms in 1,000 frames'] / 10:.1f}"]


def peer_on_site(python: Path, peer: str, site: Path, output: Path) -> Evaluation:
    if not output.exists():
        run_peer(python, peer, site, output)
    _, labels = labelled.read_labels(site / "labels.csv", pair=False)
    return labelled.of_frames(output, labels, PREVALENCE)


@app.command()
def camera(data: Path, work: Path) -> None:
    """seafind with a site model, with one from 8 frames, and with none; then on the unlabelled sets."""
    for site in (data / "camera" / name for name in SITES):
        frames = sorted((site / "train").iterdir())
        few = work / site.name / "few-frames"
        few.mkdir(parents=True, exist_ok=True)
        for frame in frames[:: len(frames) // 8][:8]:
            shutil.copyfile(frame, few / frame.name)
        for name, dive in (("site", site / "train"), ("8 frames", few)):
            model = work / site.name / name
            started_s = time.perf_counter()
            if not model.exists():
                train_site([dive], model, Settings(), silent)
            print_row(site.name, name, f"{time.perf_counter() - started_s:.0f} s", *cells(on_site(site, model)))
        print_row(site.name, "none", "", *cells(on_site(site, None)))
        print_row(site.name, "none, not quantised", "", *cells(on_site(site, None, inference__quantised=False)))
    for name in ("geotiff_strip", "amphorae", "animals"):
        replay(data / "camera" / name, work / name)
        boxes = [int(frame["boxes"]) for frame in read_rows(work / name / "frames.csv")]
        print_row(name, f"boxes in {np.count_nonzero(boxes)} of {len(boxes)} frames")


@app.command()
def peers(data: Path, work: Path, python: Path) -> None:
    """PYTHON is that of a venv with anomalib."""
    for name, peer in product(SITES, PEERS):
        print_row(name, peer, *cells(peer_on_site(python, peer, data / "camera" / name, work / name / peer)))


@app.command()
def camera_paper(data: Path, work: Path) -> None:
    """Average precision of each of the paper's scores by latent size, and the joint rule's precision and recall."""
    for name, size in product(SITES, LATENT_SIZES):
        site, model = data / "camera" / name, work / name / f"pixels-{size}"
        if not model.exists():
            train_pixel_vae([site / "train"], model, changed(Settings(), {"paper.latent_size": size}), None, silent)
        found = {method: values(on_site(site, model, camera__method=method)) for method in PAPER_METHODS}
        averages = [figures["average precision"] for figures in found.values()]
        print_row(name, size, *averages, f"{found['joint']['precision']:.2f}, {found['joint']['recall']:.2f}")


@app.command()
def sidescan(data: Path, work: Path, threshold: float = Settings().paper.difference_threshold, every: int = 1) -> None:
    """The paper's two tables: hits and false alarms, and Q. Then the landmark error, which Q does not show."""
    model = work / "paper-sidescan"
    if not model.exists():
        train_paper_sonar([data / "sidescan/backgrounds"], model, None, silent)
    listed = read_rows(data / "sidescan/pairs/pairs.csv")[::every]
    for alignment, detector in (*((name, "difference") for name in ALIGNMENTS), ("seafind", "seafind")):
        chosen = {"sidescan.alignment": alignment, "sidescan.detector": detector}
        settings = changed(Settings(), chosen | {"paper.difference_threshold": threshold})
        shown = []
        for name in ("real", "warped"):
            pairs = [data / "sidescan/pairs" / pair["pair"] for pair in listed if pair["set"] == name]
            shown += on_pairs(pairs, model, settings)
        print_row(alignment, detector, *shown)


def on_pairs(pairs: list[Path], model: Path, settings: Settings) -> list[object]:
    """Hits, false alarms, F1, Q and the median landmark error."""
    totals = Counter[str]()
    errors_px = []
    for pair in pairs:
        with TemporaryDirectory() as scratch:
            images = pair / "before.png", pair / "after.png"
            found = evaluate_pair(*images, Path(scratch), pair / "changes.csv", None, model, settings)
            errors_px += landmark_errors_px(pair, np.load(Path(scratch, "run/flow.npy")))
        totals.update(values(found))
        totals["changes"] += int(found.ranking.right.sum()) + found.ranking.missed
    hits, false, changes = totals["hits"], totals["false alarms"], totals["changes"]
    f1 = 2 * hits / (changes + hits + false)
    quality = totals["Q, % of pixels"] / len(pairs)
    return [f"{hits} of {changes}", false, f1, f"{quality:.2f}", f"{np.median(errors_px):.1f}"]


if __name__ == "__main__":
    tune_process()
    app()
