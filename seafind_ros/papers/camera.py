"""Bijjahalli, Pizarro and Williams's method: a VAE on pixels, its error's regions, and the density of its latents."""

from dataclasses import dataclass, replace
from math import log
from pathlib import Path

import cv2
import numpy as np

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.projection import FRAME, Projection
from seafind_ros.camera.regions import Region
from seafind_ros.camera.sync import StereoFrame
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError, ModelError
from seafind_ros.core.results import Detection, FrameResult
from seafind_ros.core.settings import Settings
from seafind_ros.inference import folder
from seafind_ros.inference.session import Session

INPUT_PX = (80, 64)
AREA_SHARES = (0.003, 0.1)  # the size bounds, for a frame with no calibration or range


@dataclass(frozen=True)
class Errors:
    """A frame before the dive's percentiles are known."""

    frame: FrameResult
    l2: float
    best: Detection | None  # the region with the highest mean error, of those within the size bounds
    whole: Detection  # what is reported for a method that points at no region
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
        self._session, self._settings = Session(model / folder.PIXEL_VAE, settings.inference), settings
        self.provider = self._session.provider

    def errors(self, stereo_frame: StereoFrame) -> tuple[Errors | FrameResult, DecodedFrame]:
        decoded = DecodedFrame.of(stereo_frame, self._settings.camera)
        if decoded.status != "searched":
            return decoded.result(), decoded
        image, ground = pixels(decoded.picture.pixels), Projection(decoded, self._settings)
        rebuilt, latent = self._session(image=image[None])
        errors, l2 = heatmap(image, rebuilt[0]), float(np.square(image - rebuilt).mean())
        heat, best = (errors / (2 * self._level)).clip(0, 1), None
        for region in self._regions(errors):
            footprint = ground.footprint(region.outline)
            sized = AREA_SHARES[0] <= region.patches.mean() <= AREA_SHARES[1]
            if ground.fits(region, footprint.box) if footprint else sized:
                best = ground.detection(region, footprint, 0, heat)
                break
        whole = ground.detection(Region(FRAME, errors > -1, l2, cut=True), None, 0, heat)
        return Errors(decoded.result(), l2, best, whole, latent[0]), decoded

    def judged(self, dive: list[Errors]) -> list[FrameResult]:
        """Each frame's score by the chosen method, with a box where it passes the dive's percentile."""
        from seafind_ros.papers import latents  # noqa: PLC0415 (no vehicle needs scikit-learn)

        method, paper = self._settings.camera.method, self._settings.paper
        if len(dive) < latents.MIN_FRAMES:
            raise DiveError(f"camera.method {method} needs at least {latents.MIN_FRAMES} frames to rank")
        scores = np.array([one.l2 if method == "l2" else one.best.score if one.best else 0 for one in dive])
        threshold = np.percentile(scores, paper.error_percentile)
        if method in ("dbscan", "kde", "joint"):
            places = latents.embedded(np.array([one.latent for one in dive]))
            rarity = latents.dbscan_noise(places).astype(float) if method == "dbscan" else latents.kde_rarity(places)
            least = 0.5 if method == "dbscan" else np.percentile(rarity, paper.density_percentile)
            scores, threshold = (scores * (rarity > least), threshold) if method == "joint" else (rarity, least)
        frames = []
        for one, score, rank in zip(
            dive, scores.tolist(), np.searchsorted(np.sort(-scores), -scores, "right"), strict=True
        ):
            found = replace(one.best or one.whole, score=score, rarity=-log(rank / len(dive)))
            frames.append(
                replace(
                    one.frame, score=score, threshold=float(threshold), detections=(found,) * int(score > threshold)
                )
            )
        return frames

    def _regions(self, errors: Array) -> list[Region]:
        kernel = np.ones((2, 2), np.uint8)
        mask = cv2.dilate(cv2.erode((errors > self._level).astype(np.uint8), kernel), kernel, iterations=2)
        regions = []
        for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            inside = cv2.drawContours(np.zeros_like(mask), [contour], -1, (1,), cv2.FILLED) > 0
            outline = (cv2.convexHull(contour).reshape(-1, 2) + 0.5) / INPUT_PX
            cut = bool(inside.sum() > inside[1:-1, 1:-1].sum())
            regions.append(Region(outline, inside, float(errors[inside].mean()), cut))
        return sorted(regions, key=lambda region: -region.score)
