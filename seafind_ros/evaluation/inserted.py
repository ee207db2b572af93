"""With no labels: which simulated objects would have been found, had they lain in the user's own dive."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy, deepcopy
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.arrays import Array
from seafind_ros.camera.detector import Detector
from seafind_ros.camera.exposure import Exposure, ExposureQueue
from seafind_ros.camera.ground import Ground
from seafind_ros.camera.shot import Shot
from seafind_ros.errors import DiveError
from seafind_ros.evaluation.figures import Figure, rate, share
from seafind_ros.evaluation.labelled import Evaluation
from seafind_ros.halves import Faults
from seafind_ros.progress import Progress
from seafind_ros.records import Picture
from seafind_ros.replay import records
from seafind_ros.settings import Settings
from seafind_ros.simulation.noise import pick
from seafind_ros.simulation.painting import Finish, any_light, paint
from seafind_ros.simulation.unseen import UNSEEN
from seafind_ros.sources.channels import Dive

LENGTHS_M, SHARES = (0.08, 0.15, 0.3, 0.6), (0.04, 0.08, 0.15, 0.3)  # the second, of the frame's width
CONTRASTS = (0.0, 0.15, 0.4, 0.8)  # against the seabed's brightness. At 0, only shading and shadow show it.
TRIALS = 25  # for each size and contrast


def recalls(trials: Iterable[tuple[str, str, bool]]) -> tuple[dict[tuple[str, str], Figure], Figure]:
    """By size and contrast, and over all."""
    cells = defaultdict[tuple[str, str], list[bool]](list)
    for size, contrast, found in trials:
        cells[size, contrast].append(found)
    every = [found for cell in cells.values() for found in cell]
    if not every:
        raise DiveError("no ground was searched, so there is nowhere to put an object")
    grid = {
        cell: share(f"recall at {', '.join(cell)}", sum(found), len(found)) for cell, found in sorted(cells.items())
    }
    return grid, share("recall of all inserted objects", sum(every), len(every))


def in_frames(dive: Dive, model: Path | None, settings: Settings, progress: Progress) -> Evaluation:
    """The detector follows the untouched dive. Each object is shown to a copy of it, which is then thrown away."""
    rng, detector, cells = np.random.default_rng(0), Detector(model, settings), list(product(range(4), CONTRASTS))
    trials, searched, boxes, in_metres = list[tuple[str, str, bool]](), 0, 0, None
    for index, exposure in enumerate(_exposures(dive, settings, progress), 1):
        frame, shot, _ = detector.process(exposure)
        if frame.status != "searched":
            continue
        searched, boxes = searched + 1, boxes + len(frame.detections)
        ends_m = Ground(shot, settings).on_level(np.array([[0.45, 0.5], [0.55, 0.5]]), detector.height.metres(exposure))
        in_metres = ends_m is not None if in_metres is None else in_metres
        while len(trials) < TRIALS * len(cells) * index / dive.frame_count and (ends_m is not None or not in_metres):
            size, contrast = cells[len(trials) % len(cells)]
            if ends_m is not None and in_metres:
                label = f"{LENGTHS_M[size]:.2f} m"
                length = 0.1 * LENGTHS_M[size] / np.linalg.norm(np.diff(ends_m, axis=0))
            else:
                label, length = f"{SHARES[size]:.2f} of the width", SHARES[size]
            trials.append((label, f"contrast {contrast:.2f}", _is_found(rng, detector, shot, float(length), contrast)))
    grid, overall = recalls(trials)
    return Evaluation([overall, rate("boxes in 1,000 untouched frames", boxes, searched / 1000)], grid=grid)


def with_object(rng: Generator, picture: Array, length_px: float, contrast: float) -> tuple[Array, Array]:
    """The picture with a shape that training never saw, and where its centre is, as shares of the picture's size."""
    canvas, centre = picture.astype(np.float32) / 255, rng.uniform(0.15, 0.85, 2)
    x, y = centre * picture.shape[1::-1]
    around = canvas[max(int(y - length_px), 0) : int(y + length_px), max(int(x - length_px), 0) : int(x + length_px)]
    colour = np.array(cv2.mean(around)[:3], np.float32) * float((1 + contrast) ** rng.choice([-1, 1]))
    finish = Finish(colour, colour * 0.7, fouled=rng.uniform(0, 0.3), light=any_light(rng))
    paint(rng, canvas, pick(rng, list(UNSEEN.values())), (x, y), length_px, rng.uniform(0, 7), finish)
    return cv2.convertScaleAbs(canvas.clip(0), alpha=255), centre


def _is_found(rng: Generator, detector: Detector, shot: Shot, length: float, contrast: float) -> bool:
    picture, trial = shot.picture, copy(detector)
    pixels, centre = with_object(rng, picture.pixels, length * picture.pixels.shape[1], contrast)
    # The other views do not hold the object, so they are not asked.
    trial.frozen, trial.height, trial.fixtures = True, deepcopy(detector.height), deepcopy(detector.fixtures)
    trial.overflight = copy(detector.overflight)
    left = replace(shot.exposure.left, decode=lambda: Picture(pixels, picture.size_px))
    boxes = [found.box_px for found in trial.process(replace(shot.exposure, left=left, rig=None)).frame.detections]
    gaps = np.reshape(boxes, (-1, 2, 2)).mean(axis=1) - centre * picture.size_px
    return bool((np.abs(gaps).max(axis=1) < (length / 2 + 0.015) * picture.size_px[0]).any())


def _exposures(dive: Dive, settings: Settings, progress: Progress) -> Iterator[Exposure]:
    queue, faults = ExposureQueue(settings), Faults()
    for record in records(dive, faults, progress, "Inserting", with_pings=False):
        yield from queue.add(record)
    yield from queue.flush()
