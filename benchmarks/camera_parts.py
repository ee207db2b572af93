"""What the VAE and the density each add: average precision on a labelled site, with each left out."""

import csv
from pathlib import Path

import numpy as np
import typer
from sklearn.metrics import average_precision_score

from seafind_ros.arrays import Array
from seafind_ros.camera.density import Density
from seafind_ros.camera.detector import Detector
from seafind_ros.camera.exposure import ExposureQueue
from seafind_ros.settings import Settings
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.messages import decode
from seafind_ros.training.frames import read_frames

PREVALENCE = 0.022  # the camera paper's share of anomalous frames


def main(site: Path, model: Path | None = None) -> None:
    """SITE holds train/, test/ and labels.csv."""
    settings = Settings()
    full, frozen, queue = Detector(model, settings), Detector(model, settings), ExposureQueue(settings)
    frozen.frozen = True

    def features(picture: Array) -> Array:
        grid = full.vae(picture).features
        return grid.reshape(-1, grid.shape[2])

    # With no VAE, the density stands on the backbone's features, and learns from all but each frame's oddest.
    plain = Density.of(
        np.concatenate([features(frame)[::4] for frame in read_frames(site / "train", 448, settings.topics)])
    ).as_prior(0)
    records = (
        record for _, message in open_dive(site / "test", settings.topics).messages() for record in decode(message)
    )
    exposures = [exposure for record in records for exposure in queue.add(record)] + queue.flush()
    scores = []
    for exposure in exposures:
        picture = exposure.left.decode().pixels
        surprise = plain.surprise(patches := features(picture))
        plain = plain.learned(patches[surprise < np.quantile(surprise, 0.9)], None, settings.density.memory_frames)
        scores.append(
            {
                "VAE and density": full.process(exposure)[0].score,
                "the density frozen": frozen.process(exposure)[0].score,
                "without the density": full.vae(picture).error.max(),
                "without the VAE": surprise.max() - np.median(surprise),
            }
        )

    with (site / "labels.csv").open(encoding="utf-8") as file:
        labelled = np.isin(
            [exposure.left.name for exposure in exposures], [row["frame"] for row in csv.DictReader(file)]
        )
    weights = np.where(labelled, PREVALENCE / labelled.sum(), (1 - PREVALENCE) / (~labelled).sum())
    for name in scores[0]:
        print(
            f"{name:20} {average_precision_score(labelled, [row[name] for row in scores], sample_weight=weights):.3f}"
        )


if __name__ == "__main__":
    typer.run(main)
