"""With no labels: which simulated objects would have been found, had they lain in the user's own dive."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.detector import Detector
from seafind_ros.camera.projection import Projection
from seafind_ros.camera.sync import StereoFrame, StereoSync
from seafind_ros.camera.visibility import VIEW_PX, Visibility
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.progress import Progress
from seafind_ros.core.records import WORKING_PX, Picture
from seafind_ros.core.settings import Settings
from seafind_ros.evaluation.figures import Figure, rate, share
from seafind_ros.evaluation.labelled import Evaluation
from seafind_ros.halves import Faults
from seafind_ros.replay import records, suited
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
    detector = Detector(model, suited(settings, dive))
    rng, cells = np.random.default_rng(0), list(product(range(4), CONTRASTS))
    trials, searched, boxes, in_metres, sizes = list[tuple[str, str, bool]](), 0, 0, None, list[float]()
    for index, taken in enumerate(_decoded_frames(dive, detector, settings, progress), 1):
        frame, decoded, _, visibility = detector.search(detector.encode([taken])[0])
        if visibility is None:
            continue
        searched, boxes = searched + 1, boxes + len(frame.detections)
        length_m = Projection(decoded, settings).length_m(detector.height.metres(decoded.stereo_frame))
        in_metres = length_m is not None if in_metres is None else in_metres
        if in_metres and not length_m:
            continue
        sizes.append((frame.smallest_m if in_metres else frame.smallest_px) or 0)
        while len(trials) < TRIALS * len(cells) * index / dive.frame_count:
            size, contrast = cells[len(trials) % len(cells)]
            if in_metres and length_m:
                label, length = f"{LENGTHS_M[size]:.2f} m", LENGTHS_M[size] / length_m
            else:
                label, length = f"{SHARES[size]:.2f} of the width", SHARES[size]
            found = is_found(rng, detector, decoded, visibility, length, contrast)
            trials.append((label, f"contrast {contrast:.2f}", found))
    grid, overall = recalls(trials)
    stated = Figure(f"median smallest object that the frames state, {'m' if in_metres else 'px'}", median(sizes))
    return Evaluation([overall, rate("boxes in 1,000 untouched frames", boxes, searched / 1000), stated], grid=grid)


def with_object(
    rng: Generator, picture: Array, visibility: Visibility, centre: Array, length: float, contrast: float
) -> Array:
    """The picture with a shape that training never saw, under its own haze and blur.

    `centre` is in shares of the picture's width and height, and `length` is a share of its longer side.
    """
    hazy, length_px = picture.astype(np.float32) / 255, length * max(picture.shape)
    x, y = centre * picture.shape[1::-1]
    around = hazy[max(int(y - length_px), 0) : int(y + length_px), max(int(x - length_px), 0) : int(x + length_px)]
    ambient, transmission = np.array(cv2.mean(around)[:3], np.float32), max(visibility.transmission, 0.01)

    # Paint on the seabed as clear water would show it, and put the difference back under the haze.
    clear = ambient + (hazy - ambient) / transmission
    painted, colour = clear.copy(), ambient * float((1 + contrast) ** rng.choice([-1, 1]))
    finish = Finish(colour, colour * 0.7, fouled=rng.uniform(0, 0.3), light=any_light(rng))
    paint(rng, painted, pick(rng, list(UNSEEN.values())), (x, y), length_px, rng.uniform(0, 7), finish)
    blur_px = max(visibility.blur_px * max(picture.shape) / VIEW_PX, 0.1)
    change = cv2.GaussianBlur(painted - clear, (0, 0), blur_px)
    return cv2.convertScaleAbs((hazy + transmission * change).clip(0), alpha=255)


def is_found(
    rng: Generator, detector: Detector, decoded: DecodedFrame, visibility: Visibility, length: float, contrast: float
) -> bool:
    centre, seed = rng.uniform(0.15, 0.85, 2), rng.integers(2**32)

    def decode(longest_px: int = WORKING_PX) -> Picture:
        picture = decoded.stereo_frame.left.decode(longest_px) if longest_px != WORKING_PX else decoded.picture
        pixels = with_object(np.random.default_rng(seed), picture.pixels, visibility, centre, length, contrast)
        return Picture(pixels, picture.size_px)

    trial = detector.frozen_copy()
    # The other views do not hold the object, so they are not asked.
    stereo_frame = replace(decoded.stereo_frame, left=replace(decoded.stereo_frame.left, decode=decode), rig=None)
    boxes = [found.box_px for found in trial.process(stereo_frame).frame.detections]
    gaps = np.reshape(boxes, (-1, 2, 2)).mean(axis=1) - centre * decoded.picture.size_px
    return bool((np.abs(gaps).max(axis=1) < (length / 2 + 0.015) * max(decoded.picture.size_px)).any())


def _decoded_frames(dive: Dive, detector: Detector, settings: Settings, progress: Progress) -> Iterator[DecodedFrame]:
    for stereo_frame in _stereo_frames(dive, settings, progress):
        yield from detector.selector.add(stereo_frame)
    yield from detector.selector.flush()


def _stereo_frames(dive: Dive, settings: Settings, progress: Progress) -> Iterator[StereoFrame]:
    queue, faults = StereoSync(settings), Faults()
    for record in records(dive, faults, progress, "Inserting"):
        yield from queue.add(record)
    yield from queue.flush()
