"""Steiniger and Schröder's chain: an ORB homography, one of five fine alignments, and a difference image."""

from pathlib import Path

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ModelError
from seafind_ros.core.settings import Settings
from seafind_ros.inference import folder
from seafind_ros.inference.session import Session
from seafind_ros.papers import difference
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import Chain, DefaultChain
from seafind_ros.sidescan.networks import run_padded
from seafind_ros.sidescan.objects import RasterObject
from seafind_ros.sidescan.registration.alignment import Alignment

MULTIPLES_PX = {"voxelmorph": 64, "lku": 32, "pix2pix": 256}  # that each network needs of a side
GRAPHS = {name: f"paper_{name}.onnx" for name in (*MULTIPLES_PX, "snippets")}
FEATURES, MIN_MATCHES = 2000, 8


class PaperChain(Chain):
    def __init__(self, model: Path | None, settings: Settings) -> None:
        self._default = DefaultChain(model, settings)
        self.networks = self._default.networks
        self._settings = settings
        self._steps = settings.sidescan.alignment.split("_")
        needed = [step for step in self._steps if step in GRAPHS]
        if settings.sidescan.detector == "difference":
            needed.append("snippets")
        self._sessions = {name: _session(name, model, settings) for name in needed}

    def align(self, fixed: Array, moving: Array, *, fine: bool = True) -> tuple[Alignment, Array]:
        if self._steps == ["seafind"]:
            return self._default.align(fixed, moving, fine=fine)
        flow = orb_flow(fixed, moving)
        here = levels.grid(fixed.shape)
        aligned = levels.moved(moving, flow)
        for step in self._steps:
            ours, theirs = (difference.normalised(raster) for raster in (fixed, aligned))
            if step == "pix2pix":  # it paints the aligned picture itself, and gives no flow
                painted = run_padded(self._sessions[step], [theirs], MULTIPLES_PX[step])[0]
                shown = levels.MIDDLE + 25 * painted[: fixed.shape[0], : fixed.shape[1]]
                aligned = shown.clip(1, 255).astype(np.uint8) * (aligned > 0)
            elif step != "orb":
                more = self._flow(step, ours, theirs)
                flow = more + cv2.remap(flow, here + more, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                aligned = levels.moved(moving, flow)
        return Alignment(flow, 1.0), aligned  # the paper's chain never doubts its alignment

    def changes(self, first: Array, second: Array) -> tuple[list[RasterObject], list[RasterObject]]:
        if self._settings.sidescan.detector == "seafind":
            return self._default.changes(first, second)
        classifier = self._sessions["snippets"]
        return difference.changes(
            first,
            second,
            self._settings.paper.difference_threshold,
            lambda snippet: classifier(image=snippet[None, None])[0].item(),
        )

    def _flow(self, step: str, fixed: Array, moving: Array) -> Array:
        if step == "tvl1":
            from skimage.registration import optical_flow_tvl1  # noqa: PLC0415 (no vehicle needs it)

            return np.dstack(optical_flow_tvl1(fixed, moving)[::-1])
        flow = run_padded(self._sessions[step], [fixed, moving], MULTIPLES_PX[step]).transpose(1, 2, 0)
        return np.ascontiguousarray(flow[: fixed.shape[0], : fixed.shape[1]])


def _session(name: str, model: Path | None, settings: Settings) -> Session:
    path = (model or folder.SIDESCAN_MODEL) / GRAPHS[name]
    if not path.is_file():
        raise ModelError(
            f"the paper's {name} network is not shipped: make a sidescan model with "
            "seafind train-sidescan --paper, and give that"
        )
    return Session(path, settings.inference, any_size=True)


def orb_flow(fixed: Array, moving: Array) -> Array:
    """The flow of the homography between matched features. One that navigation rules out gives way to none."""
    here = levels.grid(fixed.shape)
    margin_px = levels.margin_px(fixed, moving)
    points_px = _matched_features(fixed, moving)
    if len(points_px) < MIN_MATCHES:
        return np.zeros_like(here)
    homography, _ = cv2.findHomography(points_px[:, 0], points_px[:, 1] - margin_px, cv2.RANSAC, 5.0)
    if homography is None:
        return np.zeros_like(here)
    flow = cv2.perspectiveTransform(here, homography) - here
    return flow if np.abs(flow).max() <= margin_px else np.zeros_like(here)


def _matched_features(fixed: Array, moving: Array) -> Array:
    """Each match's x and y in the two rasters."""
    orb = cv2.ORB.create(FEATURES)
    (ours, our_descriptors), (theirs, their_descriptors) = (
        orb.detectAndCompute(levels.for_display(raster), cv2.erode(raster, np.ones((9, 9), np.uint8)))
        for raster in (fixed, moving)
    )
    if not ours or not theirs:
        return np.zeros((0, 2, 2))
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(our_descriptors, their_descriptors)
    return np.array([(ours[match.queryIdx].pt, theirs[match.trainIdx].pt) for match in matches])
