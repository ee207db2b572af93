"""Fits what a camera model knows of a site: its density, its median score, and the user's examples.

The networks stay as they are, so this needs only to run them once over each frame.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.camera.density import Density
from seafind_ros.camera.learning import learnable_seabed, plain_seabed
from seafind_ros.camera.mask import ValidityMask, resized
from seafind_ros.camera.model import Code, Model
from seafind_ros.camera.scorer import Scores
from seafind_ros.camera.views import Views
from seafind_ros.core.arrays import Array
from seafind_ros.core.progress import Progress
from seafind_ros.inference.session import cores
from seafind_ros.training.examples import Example, box_mask

MAX_WORKERS = 8


@dataclass(frozen=True)
class Fitter:
    model: Model
    mask: ValidityMask
    progress: Progress

    def encoded(self, pictures: Sequence[Array], label: str) -> Iterator[Code]:
        """Each thread takes whole frames. Threads that shared a frame would all wait for the slowest."""
        with ThreadPoolExecutor(min(cores(), MAX_WORKERS)) as pool:
            codes = pool.map(lambda picture: self.model.encode([picture])[0], pictures)
            for _ in self.progress(range(len(pictures)), label):
                yield next(codes)

    def peak(self, code: Code, density: Density) -> float:
        """The frame's highest score."""
        views, valid = self._scored(code, density)
        return _peak(views.scores, valid)

    def learned(self, codes: Iterable[Code], density: Density, memory_frames: int) -> tuple[Density, Array]:
        """The density after these frames, and each frame's highest score before it was learned, as on a dive."""
        peaks = []
        for code in codes:
            views, valid = self._scored(code, density)
            peaks.append(_peak(views.scores, valid))
            seabed = learnable_seabed(views.scores.made > 0, valid)
            if seabed is not None:
                density = density.learned(views.vectors(seabed), memory_frames)
        return density, np.array(peaks)

    def seabed_features(self, code: Code, density: Density, threshold: float, boxes: Sequence[Array] = ()) -> Array:
        """The features of every third patch outside the boxes.

        What the model finds is left out too, since labels may have missed it.
        """
        views, valid = self._scored(code, density)
        suspect = views.scores.anomaly > threshold
        for box in boxes:
            suspect |= box_mask(box, suspect.shape)
        features = code.laid(code.deep)
        return features[resized(plain_seabed(suspect, valid), features.shape)][::3]

    def example(self, code: Code, density: Density, box: Array) -> Example:
        features = code.laid(code.deep)
        anomaly = cv2.resize(self._scored(code, density)[0].scores.anomaly, features.shape[1::-1])
        return Example(features, anomaly, box_mask(box, features.shape))

    def _scored(self, code: Code, density: Density) -> tuple[Views, Array]:
        known = self.mask.so_far(code.grid)
        views = Views(self.model, [code], 1, density, known)
        return views, known & ~views.scores.overlay


def _peak(scores: Scores, valid: Array) -> float:
    return float(scores.anomaly.max(where=valid, initial=scores.anomaly.min()))
