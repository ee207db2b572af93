"""The sidescan networks at run time, through ONNX Runtime."""

from pathlib import Path

import cv2
import numpy as np
from scipy.special import expit

from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import InferenceSettings, SidescanSettings
from seafind_ros.inference import folder
from seafind_ros.inference.session import Session
from seafind_ros.sidescan import levels

STRIDE_PX = 4  # of the detectors' maps
MULTIPLE_PX = 32  # that LKU-Net needs of each side
FAINTEST = -2.5  # log odds below which a peak is not even a hint of an object
EDGE_PX = 6
OWN_WEIGHT = 0.3


class Networks:
    def __init__(self, model: Path | None, settings: InferenceSettings) -> None:
        model = model or folder.SIDESCAN_MODEL
        folder.read_manifest(model, folder.SonarManifest)
        self._aligner = Session(model / folder.ALIGNER, settings, any_size=True)
        self._changes, self._objects = (
            Session(model / name, settings, quantised=model / quantised, any_size=True)
            for name, quantised in folder.QUANTISED_SONAR.items()
        )
        self.provider = self._aligner.provider

    @property
    def trouble(self) -> str:
        return self._aligner.trouble or self._changes.trouble or self._objects.trouble

    def residual_flow(self, fixed: Array, moving: Array) -> Array:
        """What LKU-Net finds left to do between two textures."""
        flow = cv2.resize(run_padded(self._aligner, [fixed, moving]).transpose(1, 2, 0), None, fx=2, fy=2)
        return flow[: fixed.shape[0], : fixed.shape[1]]

    def changes(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Objects that only the first of two aligned rasters holds, and those that only the second does."""
        planes, both = levels.contrasts(first, second), inner((first > 0) & (second > 0))
        maps = np.split(run_padded(self._changes, planes), 2)
        alone = [run_padded(self._objects, [plane])[0] for plane in planes]
        # A change should look like an object by itself, and have none across from it, however differently lit.
        for own, ours, theirs in zip(maps, alone, alone[::-1], strict=True):
            own[0] += OWN_WEIGHT * cv2.dilate(ours, np.ones((3, 3))).clip(-5, 2)
            own[0] -= cv2.dilate(theirs, np.ones((5, 5))).clip(0, 5)
        return _spots(maps[0], both), _spots(maps[1], both)

    def objects(self, raster: Array) -> Array:
        return _spots(run_padded(self._objects, [levels.contrast(raster)]), inner(raster > 0))


def is_reportable(log_odds: float, length_m: float, settings: SidescanSettings) -> bool:
    return bool(expit(log_odds) >= settings.min_confidence and settings.min_size_m <= length_m <= settings.max_size_m)


def inner(valid: Array) -> Array:
    """Where an object can be judged: in from the swath's edge, but across a lost ping or two."""
    bridged = cv2.morphologyEx(valid.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    return cv2.erode(bridged, np.ones((2 * EDGE_PX + 1,) * 2, np.uint8), borderValue=(0,)) > 0


def run_padded(session: Session, planes: list[Array], multiple_px: int = MULTIPLE_PX) -> Array:
    padding = [(0, 0), *((0, -side % multiple_px) for side in planes[0].shape)]
    return session(image=np.pad(np.array(planes, np.float32), padding)[None])[0][0]


def _spots(maps: Array, allowed: Array) -> Array:
    """Peaks, strongest first and one for each object, as rows of x, y, log odds and length in pixels."""
    odds = cv2.GaussianBlur(maps[0], (3, 3), 0.6)
    rows, columns = np.nonzero((odds >= cv2.dilate(odds, np.ones((5, 5), np.uint8))) & (odds > FAINTEST))
    spots = np.zeros((0, 4))
    for row, column in sorted(zip(rows, columns, strict=True), key=lambda cell: -odds[cell]):
        near = np.s_[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
        weights = np.exp((odds[near] - odds[row, column]) / 2)
        cell = np.tensordot(weights, levels.grid(weights.shape), 2) / weights.sum() + (near[1].start, near[0].start)
        at_px, length_px = (cell + 0.5) * STRIDE_PX - 0.5, 10 * np.exp(maps[1, row, column])
        x, y = at_px.round().astype(int)
        apart = np.linalg.norm(spots[:, :2] - at_px, axis=1) > 8 + np.maximum(spots[:, 3], length_px) / 2
        if apart.all() and y < allowed.shape[0] and x < allowed.shape[1] and allowed[y, x]:
            spots = np.vstack([spots, [*at_px, odds[row, column], length_px]])
    return spots
