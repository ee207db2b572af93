"""The camera method, from a stereo frame to boxes on the seabed. `Detector._detect` lists its steps."""

from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from seafind_ros.camera.agreement import SecondViews
from seafind_ros.camera.candidates import Findings, find_candidates
from seafind_ros.camera.coverage import unsearched_result, with_coverage
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.height import Height
from seafind_ros.camera.learning import MotionGate, learnable_seabed
from seafind_ros.camera.mask import ValidityMask
from seafind_ros.camera.model import Model
from seafind_ros.camera.overflight import Overflight
from seafind_ros.camera.projection import Projection
from seafind_ros.camera.scorer import Scorer
from seafind_ros.camera.selection import FrameSelector
from seafind_ros.camera.sync import StereoFrame
from seafind_ros.camera.threshold import Thresholds
from seafind_ros.camera.tracking import Tracker
from seafind_ros.camera.views import Views
from seafind_ros.camera.visibility import Visibility
from seafind_ros.core.arrays import Array
from seafind_ros.core.results import FrameResult
from seafind_ros.core.settings import Settings
from seafind_ros.inference import folder

GPU_WARM_UP_RUNS = 3  # A GPU tunes its kernels and then captures its graph.
WARM_UP_SHAPE = (384, 512, 3)


class SearchResult(NamedTuple):
    frame: FrameResult
    decoded: DecodedFrame
    heat: Array | None = None  # the anomaly map from 0 to 1, with the threshold at one half
    visibility: Visibility | None = None


class Detector:
    """`model` is a model's folder, None for the general model, or any other scorer."""

    def __init__(self, model: Path | Scorer[Any] | None, settings: Settings, gpu_batch: int = 1) -> None:
        if not isinstance(model, Scorer):
            model = Model(model or folder.GENERAL_MODEL, settings.inference, gpu_batch)
        on_gpu = model.provider != "cpu"
        self.model: Scorer[Any] = model
        self.settings = settings
        self.frozen = settings.density.frozen
        self.height = Height()
        self.mask = ValidityMask(settings.camera.mask)
        self.selector = FrameSelector(settings, self.height, on_gpu=on_gpu)
        self.density = self._prior = model.prior_density()
        self._lock = Lock()  # A service may replace the density while a frame is being learned.
        self._overflight = Overflight()
        self._tracker = Tracker()
        self._motion = MotionGate()
        self._last_searched: DecodedFrame | None = None
        if settings.density.restore:
            self.restore(Path(settings.density.restore).expanduser())
        if on_gpu:
            for _ in range(GPU_WARM_UP_RUNS):
                self.rehearse()

    def process(self, stereo_frame: StereoFrame) -> SearchResult:
        """Search this frame, whether or not it brings new ground."""
        return self.search(self.encode([self.selector.taken(stereo_frame)])[0])

    def encode(self, decoded_frames: Sequence[DecodedFrame]) -> list[DecodedFrame]:
        """This depends on nothing learned, so a replay does it ahead, on other threads."""
        views = [decoded.views() for decoded in decoded_frames]
        codes = iter(self.model.encode([view for own in views for view in own]))
        return [
            replace(decoded, codes=tuple(next(codes) for _ in own))
            for decoded, own in zip(decoded_frames, views, strict=True)
        ]

    def search(self, decoded: DecodedFrame) -> SearchResult:
        """The result for an encoded frame. One that cannot be searched says why."""
        if not decoded.codes:
            return SearchResult(unsearched_result(decoded, self.height.metres(decoded.stereo_frame)), decoded)
        # A featureless view is open water, unless the camera has just flown onto an object.
        if decoded.featureless and not self._overflight.is_over_object(decoded, self.settings.camera):
            return SearchResult(decoded.result("blank"), decoded)
        return self._detect(decoded)

    def _detect(self, decoded: DecodedFrame) -> SearchResult:
        camera = self.settings.camera

        # Score each patch by how made it looks, and by how unlike this dive's seabed it is.
        views = Views(self.model, decoded.codes, decoded.tiles, self.density, self.mask.so_far(decoded.codes[0].grid))
        thresholds = Thresholds.of(self.density.threshold, camera)

        # Ask less of the plain inside of an object that is larger than the view.
        scores, thresholds = self._overflight.relaxed(decoded, views.scores, thresholds, camera)

        # Mask what is not seabed.
        valid = self.mask.update(decoded.detail, scores.anomaly > thresholds.low, scores.overlay)

        # Find regions by hysteresis, project them onto the seabed, and check them by size and in second views.
        projection = Projection(decoded, self.settings)
        height_m = self.height.update(decoded.stereo_frame, projection)
        second_views = SecondViews(decoded, self._last_searched, height_m, camera)
        candidates = find_candidates(scores, valid, thresholds, projection, height_m, second_views)
        findings = Findings(scores, valid, thresholds, candidates)

        # Follow each detection from the frame before.
        observations = self._tracker.follow(decoded, findings.detections(projection, self.density.threshold))

        # Report them, and what ground was searched down to what size.
        frame = replace(
            decoded.result(),
            score=findings.score,
            threshold=thresholds.report,
            observations=observations,
            latent=tuple(decoded.codes[0].latent.tolist()),
            moved=self.mask.moved_frames > 0,
        )
        frame = with_coverage(frame, decoded, findings, projection, height_m)

        # Learn this frame's seabed, and keep what the next frame needs.
        self._learn(decoded, views, findings)
        self._overflight.update(decoded, findings)
        self._last_searched = decoded
        return SearchResult(frame, decoded, findings.heat, scores.visibility)

    def _learn(self, decoded: DecodedFrame, views: Views, findings: Findings) -> None:
        """Learn the seabed, but never what may be an object, and never the same ground over and over."""
        if self.frozen or decoded.featureless:
            return
        suspect = findings.strong_patches | (findings.valid & (views.scores.made > 0))
        seabed = learnable_seabed(suspect, findings.valid)
        if seabed is None or not self._motion.admits(decoded, self.settings.density.step_m):
            return
        with self._lock:
            threshold = self.density.threshold.learned(
                findings.score, self._prior.threshold, suspect=bool(suspect.any())
            )
            density = self.density.learned(views.vectors(seabed), self.settings.density.memory_frames)
            self.density = replace(density, threshold=threshold)

    @property
    def threshold(self) -> float:
        return Thresholds.of(self.density.threshold, self.settings.camera).report

    def rehearse(self) -> None:
        """Run the networks on an empty picture."""
        (code,) = self.model.encode([np.zeros(WARM_UP_SHAPE, np.uint8)])
        self.model.score(code, self.density)

    def retune(self, settings: Settings) -> None:
        self.settings = self.selector.settings = settings

    def restore(self, path: Path | None) -> None:
        """Go back to a saved density, or with None, to the model's own."""
        density = self._prior.restored(path) if path else self._prior
        with self._lock:
            self.density = density

    def frozen_copy(self) -> "Detector":
        """A detector in the same state, which learns nothing and whose searches leave this one as it is."""
        other = copy(self)
        other.frozen = True
        other.height = deepcopy(self.height)
        other.mask = copy(self.mask)
        other.selector = copy(self.selector)
        other._overflight = copy(self._overflight)  # noqa: SLF001
        other._tracker = copy(self._tracker)  # noqa: SLF001
        return other
