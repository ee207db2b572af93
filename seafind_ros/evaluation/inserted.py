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
from seafind_ros.core.pipeline import Faults
from seafind_ros.core.progress import Progress
from seafind_ros.core.records import WORKING_PX, Picture
from seafind_ros.core.results import FrameResult
from seafind_ros.core.settings import Settings
from seafind_ros.evaluation.figures import Figure, proportion, rate
from seafind_ros.evaluation.labelled import Evaluation
from seafind_ros.replay import records, suited
from seafind_ros.simulation.noise import pick
from seafind_ros.simulation.painting import Finish, any_light, paint
from seafind_ros.simulation.unseen import UNSEEN
from seafind_ros.sources.channels import Dive

LENGTHS_M = (0.08, 0.15, 0.3, 0.6)
FRACTIONS = (0.04, 0.08, 0.15, 0.3)  # of the frame's width, for a dive that has no scale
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
        cell: proportion(f"recall at {', '.join(cell)}", sum(found), len(found))
        for cell, found in sorted(cells.items())
    }
    return grid, proportion("recall of all inserted objects", sum(every), len(every))


def in_frames(dive: Dive, model: Path | None, settings: Settings, progress: Progress) -> Evaluation:
    """The detector follows the untouched dive. Each object is shown to a copy of it, which is then thrown away."""
    detector = Detector(model, suited(settings, dive))
    faults = Faults()
    trials = _Trials(detector)
    searched, boxes = 0, 0
    for index, taken in enumerate(_decoded_frames(dive, detector, settings, faults, progress), 1):
        frame, decoded, _, visibility = detector.search(detector.encode([taken])[0])
        for fault in decoded.faults:
            faults.add(str(fault))
        if visibility is not None:
            searched += 1
            boxes += len(frame.observations)
            frame_length_m = Projection(decoded, settings).length_m(detector.height.metres(decoded.stereo_frame))
            trials.add(frame, decoded, visibility, frame_length_m, index / dive.frame_count)
    grid, overall = recalls(trials.outcomes)
    figures = [overall, rate("boxes in 1,000 untouched frames", boxes, searched / 1000), trials.stated_size()]
    return Evaluation(figures, grid=grid, remarks=[*dive.remarks, *filter(None, [str(faults)])])


class _Trials:
    """Spreads the trials of every size and contrast evenly over a dive."""

    def __init__(self, detector: Detector) -> None:
        self.outcomes: list[tuple[str, str, bool]] = []  # size, contrast, and whether it was found
        self._detector = detector
        self._rng = np.random.default_rng(0)
        self._in_metres: bool | None = None  # the first frame decides
        self._stated: list[float] = []

    def add(
        self, frame: FrameResult, decoded: DecodedFrame, visibility: Visibility, length_m: float | None, done: float
    ) -> None:
        """`length_m` is the frame's own on the seabed, and `done` the fraction of the dive that has passed."""
        if self._in_metres is None:
            self._in_metres = length_m is not None
        if not self._in_metres:
            sizes = [(f"{fraction:.2f} of the width", fraction) for fraction in FRACTIONS]
            self._stated.append(frame.smallest_px or 0)
        elif length_m:
            sizes = [(f"{size_m:.2f} m", size_m / length_m) for size_m in LENGTHS_M]
            self._stated.append(frame.smallest_m or 0)
        else:
            return
        cells = list(product(sizes, CONTRASTS))
        while len(self.outcomes) < TRIALS * len(cells) * done:
            (label, length), contrast = cells[len(self.outcomes) % len(cells)]
            found = is_found(self._rng, self._detector, decoded, visibility, length, contrast)
            self.outcomes.append((label, f"contrast {contrast:.2f}", found))

    def stated_size(self) -> Figure:
        unit = "m" if self._in_metres else "px"
        return Figure(f"median smallest object that the frames state, {unit}", median(self._stated))


def with_object(
    rng: Generator, picture: Array, visibility: Visibility, centre: Array, length: float, contrast: float
) -> Array:
    """The picture with a shape that training never saw, under its own haze and blur.

    `centre` is in normalised coordinates, and `length` is a fraction of the picture's longer side.
    """
    hazy = picture.astype(np.float32) / 255
    length_px = length * max(picture.shape)
    x, y = centre * picture.shape[1::-1]
    around = hazy[max(int(y - length_px), 0) : int(y + length_px), max(int(x - length_px), 0) : int(x + length_px)]
    ambient = np.array(cv2.mean(around)[:3], np.float32)
    transmission = max(visibility.transmission, 0.01)

    # Paint on the seabed as clear water would show it, and put the difference back under the haze.
    clear = ambient + (hazy - ambient) / transmission
    painted = clear.copy()
    colour = ambient * float((1 + contrast) ** rng.choice([-1, 1]))
    finish = Finish(colour, colour * 0.7, fouled=rng.uniform(0, 0.3), light=any_light(rng))
    paint(rng, painted, pick(rng, list(UNSEEN.values())), (x, y), length_px, rng.uniform(0, 7), finish)
    blur_px = max(visibility.blur_px * max(picture.shape) / VIEW_PX, 0.1)
    change = cv2.GaussianBlur(painted - clear, (0, 0), blur_px)
    return cv2.convertScaleAbs((hazy + transmission * change).clip(0), alpha=255)


def is_found(
    rng: Generator, detector: Detector, decoded: DecodedFrame, visibility: Visibility, length: float, contrast: float
) -> bool:
    """Whether an object, painted anywhere in this frame, gets a box."""
    centre = rng.uniform(0.15, 0.85, 2)
    seed = rng.integers(2**32)

    def decode(longest_px: int = WORKING_PX) -> Picture:
        picture = decoded.stereo_frame.left.decode(longest_px) if longest_px != WORKING_PX else decoded.picture
        pixels = with_object(np.random.default_rng(seed), picture.pixels, visibility, centre, length, contrast)
        return Picture(pixels, picture.size_px)

    trial = detector.frozen_copy()
    # The other views do not hold the object, so they are not asked.
    stereo_frame = replace(decoded.stereo_frame, left=replace(decoded.stereo_frame.left, decode=decode), rig=None)
    boxes = [found.box_px for found in trial.process(stereo_frame).frame.observations]
    gaps = np.reshape(boxes, (-1, 2, 2)).mean(axis=1) - centre * decoded.picture.size_px
    return bool((np.abs(gaps).max(axis=1) < (length / 2 + 0.015) * max(decoded.picture.size_px)).any())


def _decoded_frames(
    dive: Dive, detector: Detector, settings: Settings, faults: Faults, progress: Progress
) -> Iterator[DecodedFrame]:
    for stereo_frame in _stereo_frames(dive, settings, faults, progress):
        yield from detector.selector.add(stereo_frame)
    yield from detector.selector.flush()


def _stereo_frames(dive: Dive, settings: Settings, faults: Faults, progress: Progress) -> Iterator[StereoFrame]:
    sync = StereoSync(settings)
    for record in records(dive, faults, progress, "Inserting"):
        yield from sync.add(record)
    yield from sync.flush()
