"""Bijjahalli, Pizarro and Williams's method: a VAE on pixels, its error's regions, and the density of its latents."""

from dataclasses import dataclass, replace
from math import log
from pathlib import Path

import cv2
import numpy as np

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.projection import FRAME, Projection
from seafind_ros.camera.regions import Region
from seafind_ros.camera.sync import StereoFrame, StereoSync
from seafind_ros.camera.threshold import object_log_odds
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError, ModelError
from seafind_ros.core.observations import Observation
from seafind_ros.core.pipeline import Health, Report
from seafind_ros.core.records import Record
from seafind_ros.core.results import FrameResult
from seafind_ros.core.settings import Settings
from seafind_ros.inference import folder
from seafind_ros.inference.session import Session

INPUT_PX = (80, 64)
MIN_AREA, MAX_AREA = 0.003, 0.1  # as fractions of a frame that has no calibration or range


@dataclass(frozen=True)
class Errors:
    """A frame before the dive's percentiles are known."""

    frame: FrameResult
    l2: float
    best: Observation | None  # the region with the highest mean error, of those within the size bounds
    whole: Observation  # what is reported for a method that points at no region
    latent: Array


def pixels(picture: Array) -> Array:
    return cv2.resize(picture, INPUT_PX, interpolation=cv2.INTER_AREA).transpose(2, 0, 1).astype(np.float32) / 255


def heatmap(image: Array, rebuilt: Array) -> Array:
    return cv2.medianBlur(np.square(image - rebuilt).mean(axis=0), 3)


class PixelDetector:
    def __init__(self, model: Path | None, settings: Settings) -> None:
        if model is None:
            raise ModelError(
                f"camera.method {settings.camera.method} needs --model: make one with seafind train and that setting"
            )
        self._level = folder.read_manifest(model, folder.PixelManifest).error_level
        self._session = Session(model / folder.PIXEL_VAE, settings.inference)
        self._settings = settings
        self.provider = self._session.provider

    def errors(self, stereo_frame: StereoFrame) -> tuple[Errors | FrameResult, DecodedFrame]:
        """A frame that cannot be searched has its result at once."""
        decoded = DecodedFrame.of(stereo_frame, self._settings.camera)
        if decoded.status != "searched":
            return decoded.result(), decoded
        image = pixels(decoded.picture.pixels)
        rebuilt, latent = self._session(image=image[None])
        errors = heatmap(image, rebuilt[0])
        l2 = float(np.square(image - rebuilt).mean())
        heat = (errors / (2 * self._level)).clip(0, 1)
        projection = Projection(decoded, self._settings)
        best = self._best_region(errors, projection, heat)
        whole = projection.detection(Region(FRAME, np.ones(errors.shape, bool), l2, cut=True), None, 0, heat)
        return Errors(decoded.result(), l2, best, whole, latent[0]), decoded

    def judged(self, dive: list[Errors]) -> list[FrameResult]:
        """Each frame's score by the chosen method, with a box where it passes the dive's percentile."""
        scores, threshold = self._scores(dive)
        ranks = np.searchsorted(np.sort(-scores), -scores, "right")  # how many frames score at least as high
        frames = []
        for errors, score, rank in zip(dive, scores.tolist(), ranks, strict=True):
            rarity = -log(rank / len(dive))
            found = replace(errors.best or errors.whole, score=score, rarity=rarity, log_odds=object_log_odds(rarity))
            detections = (found,) if score > threshold else ()
            frames.append(replace(errors.frame, score=score, threshold=float(threshold), observations=detections))
        return frames

    def _scores(self, dive: list[Errors]) -> tuple[Array, float]:
        """Each frame's score, and the threshold."""
        from seafind_ros.papers import latents  # noqa: PLC0415 (no vehicle needs scikit-learn)

        method, paper = self._settings.camera.method, self._settings.paper
        if len(dive) < latents.MIN_FRAMES:
            raise DiveError(f"camera.method {method} needs at least {latents.MIN_FRAMES} frames to rank")
        if method == "l2":
            scores = np.array([errors.l2 for errors in dive])
        else:
            scores = np.array([errors.best.score if errors.best else 0 for errors in dive])
        threshold = float(np.percentile(scores, paper.error_percentile))
        if method in ("l2", "region"):
            return scores, threshold

        points = latents.embedded(np.array([errors.latent for errors in dive]))
        if method == "dbscan":
            return latents.dbscan_noise(points).astype(float), 0.5
        rarity = latents.kde_rarity(points)
        rarity_threshold = float(np.percentile(rarity, paper.density_percentile))
        if method == "kde":
            return rarity, rarity_threshold
        return np.where(rarity > rarity_threshold, scores, 0), threshold  # the joint rule

    def _best_region(self, errors: Array, projection: Projection, heat: Array) -> Observation | None:
        for region in self._regions(errors):
            footprint = projection.footprint(region.outline)
            if footprint:
                fits = projection.fits(region, footprint.box)
            else:
                fits = MIN_AREA <= region.patches.mean() <= MAX_AREA
            if fits:
                return projection.detection(region, footprint, 0, heat)
        return None

    def _regions(self, errors: Array) -> list[Region]:
        """Those above the error level, the highest mean error first."""
        kernel = np.ones((2, 2), np.uint8)
        mask = cv2.dilate(cv2.erode((errors > self._level).astype(np.uint8), kernel), kernel, iterations=2)
        regions = []
        for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            inside = cv2.drawContours(np.zeros_like(mask), [contour], -1, (1,), cv2.FILLED) > 0
            outline = (cv2.convexHull(contour).reshape(-1, 2) + 0.5) / INPUT_PX
            cut = bool(inside.sum() > inside[1:-1, 1:-1].sum())
            regions.append(Region(outline, inside, float(errors[inside].mean()), cut))
        return sorted(regions, key=lambda region: -region.score)


class PaperPipeline:
    """The paper's thresholds are percentiles of the dive, so nothing is known before its end."""

    def __init__(self, model: Path | None, settings: Settings, report: Report) -> None:
        self._detector, self._sync, self._report = PixelDetector(model, settings), StereoSync(settings), report
        self._frames: list[Errors | FrameResult] = []
        self.provider = self._detector.provider

    def add(self, record: Record) -> list[StereoFrame]:
        return self._sync.add(record)

    def flush(self) -> list[StereoFrame]:
        return self._sync.flush()

    def process(self, work: StereoFrame, waited_s: float = 0.0) -> list[FrameResult]:  # noqa: ARG002
        frame, decoded = self._detector.errors(work)
        self._frames.append(frame)
        for fault in decoded.faults:
            self._report(str(fault))
        return []

    def finish(self) -> list[FrameResult]:
        judged = iter(self._detector.judged([frame for frame in self._frames if isinstance(frame, Errors)]))
        return [next(judged) if isinstance(frame, Errors) else frame for frame in self._frames]

    def end(self) -> str:
        return ""

    def remarks(self) -> list[str]:
        return [*self._sync.navigator.clocks.remarks(), *self._sync.remarks()]

    def health(self) -> Health:
        return Health(self.remarks(), figures={"provider": self.provider})

    def close(self) -> None:
        self._frames.clear()
