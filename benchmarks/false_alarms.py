"""The false-alarm rate that is asked for against the one obtained, on clean simulated dives that change habitat."""

from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer
import yaml
from common import print_row

from seafind_ros.core.process import tune_process
from seafind_ros.core.settings import Settings, changed
from seafind_ros.evaluation.figures import rate
from seafind_ros.replay import replay
from seafind_ros.simulation.seabed import HABITATS
from seafind_ros.simulation.survey import Survey

DIVES = (("sand", "reef"), ("mud", "gravel"), ("reef", "mud"), ("gravel", "sand"))
STEP_DEG = 2 / 111_000  # frames do not overlap, or one stone would count many times


def write_dive(folder: Path, habitats: tuple[str, ...], frames: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    survey = Survey()
    width, height = survey.size_px
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, width), np.linspace(-0.5, 0.5, height))
    strobe = 255 * (1 - 0.4 * (x**2 + y**2))
    folder.mkdir(parents=True)
    rows = ["image,latitude,longitude,depth,altitude,heading"]
    for number in range(frames):
        seabed = HABITATS[habitats[number * len(habitats) // frames]](rng, (height, width))
        picture = seabed * strobe[..., None] + 1.5 * rng.standard_normal((height, width, 1))
        cv2.imwrite(str(folder / f"{number}.jpg"), picture.clip(0, 255).astype(np.uint8))
        rows.append(f"{number}.jpg,{-35 + number * STEP_DEG:.8f},150,18,{survey.altitude_m},0")
    (folder / "navigation.csv").write_text("\n".join(rows), encoding="utf-8")
    calibration = {
        "image_width": width,
        "image_height": height,
        "camera_matrix": {"data": survey.camera_matrix.ravel().tolist()},
        "distortion_coefficients": {"data": []},
    }
    (folder / "camera.yaml").write_text(yaml.safe_dump(calibration), encoding="utf-8")


def main(work: Path, frames: int = 800, seed: int = 0, asked: list[float] = (10, 50)) -> None:
    """WORK keeps the dives."""
    folders = [work / f"{'-'.join(habitats)}-{seed}" for habitats in DIVES]
    for index, (folder, habitats) in enumerate(zip(folders, DIVES, strict=True)):
        if not folder.exists():
            write_dive(folder, habitats, frames, len(DIVES) * seed + index)
    for wanted in asked:
        settings = changed(Settings(), {"camera.false_alarms_per_1000_frames": wanted})
        with TemporaryDirectory() as scratch:
            tallies = [replay(folder, Path(scratch), settings=settings).tally for folder in folders]
        boxes, searched = (sum(tally[key] for tally in tallies) for key in ("boxes", "searched"))
        got = rate("", boxes, searched / 1000)
        by_dive = ", ".join(f"{1000 * tally['boxes'] / tally['searched']:.0f}" for tally in tallies)
        print_row(f"{wanted:g}", f"{got.value:.1f} ({got.low:.1f} to {got.high:.1f})", by_dive)


if __name__ == "__main__":
    tune_process()
    typer.run(main)
