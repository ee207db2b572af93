"""The target network at run time: from levels to candidates, through ONNX Runtime."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import InferenceSettings
from seafind_ros.inference import folder
from seafind_ros.inference.session import Session
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.targets import maps
from seafind_ros.sidescan.targets.maps import Map

MIN_SCORE = -4.0  # weaker peaks do not count even as clutter
SECOND_LOOK_SCORE = -1.0  # ground with no stronger peak is not worth the time
COVER_PX, MIN_COVER = 17, 0.3  # a peak needs data in this share of the square round it


@dataclass(frozen=True)
class Candidate:
    """A peak of the network's score."""

    centre_px: Array  # of the body
    score: float
    length_px: float
    width_px: float
    extent_px: Array  # of the body: along the look, and across it
    shadow_px: float
    look: Array  # the unit vector along which the shadow falls

    def enlarged(self, scale: int) -> "Candidate":
        """From a level of the pyramid to the pixels of its base."""
        return replace(
            self,
            centre_px=(self.centre_px + 0.5) * scale - 0.5,
            length_px=self.length_px * scale,
            width_px=self.width_px * scale,
            extent_px=self.extent_px * scale,
            shadow_px=self.shadow_px * scale,
        )

    def outline_px(self) -> Array:
        """The four corners round the body and its shadow."""
        half_along, half_across = self.extent_px / 2
        corners = [(x, y) for x in (-half_along, half_along + self.shadow_px) for y in (-half_across, half_across)]
        return self.centre_px + np.array(corners) @ self._axes()

    def covers(self, points_px: Array, margin_px: float) -> Array:
        """Which points lie on the body or in its shadow."""
        along, across = self._axes() @ (points_px - self.centre_px).T
        half_along, half_across = self.extent_px / 2 + margin_px
        return (along > -half_along) & (along < half_along + self.shadow_px) & (np.abs(across) < half_across)

    def _axes(self) -> Array:
        return np.array([self.look, [-self.look[1], self.look[0]]])


def target_model(sidescan_model: Path | None) -> Path:
    """A sidescan model's own target network if it was taught one, else the shipped one."""
    if sidescan_model is None:
        return folder.TARGET_MODEL
    folder.read_manifest(sidescan_model, folder.SonarManifest)
    own = sidescan_model / folder.TARGET_MODEL.name
    return own if own.exists() else folder.TARGET_MODEL


class TargetNetwork:
    def __init__(self, sidescan_model: Path | None, settings: InferenceSettings) -> None:
        model = target_model(sidescan_model)
        folder.read_manifest(model, folder.TargetManifest)
        self.session = Session(
            model / folder.TARGETS, settings, quantised=model / folder.QUANTISED_TARGETS, any_size=True
        )

    def candidates(self, raster: Array, look_rad: float) -> list[Candidate]:
        """`look_rad` is the way that shadows fall, from the raster's x towards its y."""
        to_facing, shape = _facing(raster.shape, look_rad)
        facing = levels.warped(raster, to_facing, shape)
        found = self._maps(maps.planes(facing))
        cover = cv2.blur((facing > 0).astype(np.float32), (COVER_PX, COVER_PX))[:: maps.STRIDE_PX, :: maps.STRIDE_PX]
        rows, columns = maps.peaks(np.where(cover > MIN_COVER, found[Map.SCORE], MIN_SCORE), MIN_SCORE)
        if not len(rows):
            return []
        values = found[:, rows, columns].astype(float)
        cells_px = (np.column_stack([columns, rows]) + 0.5) * maps.STRIDE_PX - 0.5
        centres_px = cells_px + maps.OFFSET_UNIT_PX * values[[Map.OFFSET_X, Map.OFFSET_Y]].T
        centres_px = cv2.transform(centres_px[None], cv2.invertAffineTransform(to_facing))[0]
        sizes_px = maps.SIZE_UNIT_PX * np.exp(values.clip(-5, 5))
        return [
            Candidate(
                centre_px=centre_px,
                score=float(score),
                length_px=float(size_px[Map.LENGTH]),
                width_px=float(min(size_px[Map.WIDTH], size_px[Map.LENGTH])),
                extent_px=size_px[[Map.EXTENT_X, Map.EXTENT_Y]],
                shadow_px=float(size_px[Map.SHADOW]),
                look=to_facing[0, :2],
            )
            for centre_px, score, size_px in zip(centres_px, values[Map.SCORE], sizes_px.T, strict=True)
        ]

    def _maps(self, planes: Array) -> Array:
        """The mean of the pass as it was flown and as if flown the other way, whose errors partly cancel."""
        ahead = self.session(image=planes[None])[0][0]
        if ahead[Map.SCORE].max() < SECOND_LOOK_SCORE:
            return ahead
        astern = self.session(image=planes[None, :, ::-1].copy())[0][0][:, ::-1]
        astern[Map.OFFSET_Y] *= -1
        return (ahead + astern) / 2


def _facing(shape: tuple[int, ...], look_rad: float) -> tuple[Array, tuple[int, int]]:
    """The transform that turns the look to the right, and a shape that holds the result and suits the network."""
    cos, sin = np.cos(look_rad), np.sin(look_rad)
    rotation = np.array([[cos, sin], [-sin, cos]]).round(12)
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (np.array(shape[::-1]) - 1) @ rotation.T
    width, height = (np.ptp(corners, axis=0) // maps.MULTIPLE_PX + 1).astype(int) * maps.MULTIPLE_PX
    return np.column_stack([rotation, -corners.min(axis=0)]), (int(height), int(width))
