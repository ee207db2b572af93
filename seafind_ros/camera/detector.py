"""The camera method, from an exposure to boxes on the seabed."""

from collections.abc import Sequence
from dataclasses import replace
from math import dist
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import cv2
import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.camera import pictures
from seafind_ros.camera.agreement import contradicts
from seafind_ros.camera.density import Density
from seafind_ros.camera.exposure import Exposure
from seafind_ros.camera.fixtures import Fixtures
from seafind_ros.camera.ground import FRAME, Footprint, Ground
from seafind_ros.camera.height import Height
from seafind_ros.camera.overflight import LARGE, Overflight
from seafind_ros.camera.regions import Region, find_regions
from seafind_ros.camera.shot import Shot
from seafind_ros.camera.vae import LEAST_SEABED, Patches, Vae
from seafind_ros.findings import NO_SCORE, FrameResult
from seafind_ros.inference import folder
from seafind_ros.navigation.boxes import SeabedBox, points
from seafind_ros.records import SECOND_NS
from seafind_ros.settings import Settings

HINT_RATE = 0.15  # a frame. Ground that scores above this level is never taken as clear.
SKIRT = 1.0  # how far below that level a region extends
SAME_VIEW = 0.7  # correlation of two sketches
RECENT_NS = 2 * SECOND_NS
_HALO = np.ones((5, 5), np.uint8)


class Look(NamedTuple):
    frame: FrameResult
    shot: Shot
    heat: Array | None = None  # the anomaly map from 0 to 1, with the threshold at one half


class Detector:
    def __init__(self, model: Path | None, settings: Settings, gpu_batch: int = 1) -> None:
        model = model or folder.GENERAL_MODEL
        manifest = folder.read_manifest(model, folder.CameraManifest)
        self.settings, self.frozen = settings, settings.density.frozen
        self.vae = Vae(model, manifest.input_px, settings.inference, gpu_batch)
        self.density = self._prior = Density.load(model / folder.DENSITY, self.vae.digest)
        self.height, self.fixtures, self.overflight = Height(), Fixtures(), Overflight()
        self._lock = Lock()  # a service may replace the density while a frame is being learned
        self._last: Shot | None = None
        self._learned_at: Array | None = None
        self._learned_view: Array | None = None
        if settings.density.restore:
            self.restore(Path(settings.density.restore).expanduser())
        for _ in range(1 if self.vae.provider == "cpu" else 3):  # a GPU tunes its kernels, then captures its graph
            self.rehearse()

    def rehearse(self) -> None:
        """Run the networks on an empty picture."""
        self.vae(np.zeros((*self.vae.input_px[::-1], 3), np.uint8), self.density)

    def process(self, exposure: Exposure) -> Look:
        return self.search(self.prepare([exposure])[0])

    def prepare(self, exposures: Sequence[Exposure]) -> list[Shot]:
        """Decode and encode. This depends on nothing learned, so a replay does it ahead, on other threads."""
        shots = [Shot.of(exposure, self.settings.camera) for exposure in exposures]
        codes = iter(self.vae.encode([shot.picture.pixels for shot in shots if shot.status == "searched"]))
        return [replace(shot, code=next(codes)) if shot.status == "searched" else shot for shot in shots]

    def search(self, shot: Shot) -> Look:
        # A view of nothing is water, unless we have just flown onto an object.
        over_object = bool(shot.code) and self.overflight.goes_on(shot, self.settings.camera.max_size_m)
        if shot.code is None or (shot.featureless and not over_object):
            return Look(shot.result("blank" if shot.code else shot.status), shot)

        # Score each patch by how badly the VAE rebuilds it, and how unlike this dive's seabed it is.
        patches, peaks = self.vae.score(shot.code, self.density), self.density.peaks
        anomaly, threshold = patches.anomaly, self.threshold
        hint = min(peaks.level(HINT_RATE), threshold) - 2 * SKIRT * over_object
        heat = (0.5 + (anomaly - threshold) / 8).clip(0, 1)
        fixed = self.fixtures.update(shot.detail, anomaly > hint - SKIRT)
        anomaly[fixed] = NO_SCORE + 1

        # Put each region on the seabed. Keep those of the size that is looked for, which a second view bears out.
        ground = Ground(shot, self.settings)
        height_m = self.height.update(shot.exposure, ground)
        detections, doubts, found = [], [], np.zeros(anomaly.shape, bool)
        for region in find_regions(anomaly, hint, hint - SKIRT):
            # The plain inside of a large object scores less than the edge by which it was found.
            reported = region.score >= threshold or (over_object and region.patches.mean() > LARGE)
            outline_m = ground.on_level(region.outline, height_m)
            footprint = ground.footprint(region.outline) if reported else None
            box = footprint.box if footprint else None if outline_m is None else SeabedBox.around(outline_m, 0)
            found |= region.patches & reported
            transient = self._is_transient(shot, region, footprint, height_m)
            if transient or not ground.fits(region, box):
                anomaly[region.patches] = NO_SCORE + 1
            elif reported:
                detections.append(ground.detection(region, footprint, peaks.rarity(region.score), heat))
            doubts += [box] if box and not transient else []
        hidden = (ground.on_level(part.outline, height_m) for part in find_regions(fixed.astype(np.float32), 1, 0.5))
        doubts += [SeabedBox.around(outline_m, 0) for outline_m in hidden if outline_m is not None]

        # Remember what was seen.
        score, searched = float(anomaly.max()), ground.on_level(FRAME, height_m) if shot.exposure.has_pose else None
        self.overflight.note(shot, float(found.mean()), sure=score >= threshold)
        self._last = shot
        self._learn(shot, patches, found, fixed, score)
        frame = replace(
            shot.result(),
            score=score,
            threshold=threshold,
            detections=tuple(detections),
            ground=() if searched is None else points(searched),
            doubts=tuple((*box.centre_m[:2], box.size_m[0] / 2) for box in doubts if searched is not None),
            latent=tuple(shot.code.latent.mean(axis=(0, 2, 3)).tolist()),
            moved=self.fixtures.frames > 0,
        )
        return Look(frame, shot, heat)

    @property
    def threshold(self) -> float:
        return self.density.peaks.level(self.settings.camera.false_alarms_per_1000_frames / 1000)

    def save(self, path: Path) -> None:
        self.density.save(path, self.vae.digest)

    def restore(self, path: Path | None) -> None:
        """Go back to a saved density, or with None, to the model's own."""
        density = Density.load(path, self.vae.digest) if path else self._prior
        with self._lock:
            self.density = density

    def _is_transient(self, shot: Shot, region: Region, footprint: Footprint | None, height_m: float | None) -> bool:
        if not (self.settings.camera.drop_transients and footprint and height_m):
            return False
        last, now = self._last, shot.exposure
        recent = last and last.exposure.has_pose and 0 < now.left.stamp_ns - last.exposure.left.stamp_ns < RECENT_NS
        # Nothing that stands on the seabed is far taller than it is long. Stereo may tell how tall this is.
        tallest_m = max(0.5, 2.5 * footprint.box.size_m[0])
        if shot.partner and contradicts(shot.partner, shot, region.outline, height_m, tallest_m):
            return True
        if footprint.range_source == "stereo":
            tallest_m = max(footprint.box.centre_m[2] - now.map_from_camera[2, 3] + height_m, 0) + 0.3
        return bool(last and recent and now.has_pose and contradicts(last, shot, region.outline, height_m, tallest_m))

    def _learn(self, shot: Shot, patches: Patches, found: Array, fixed: Array, score: float) -> None:
        """Learn the seabed, but never what may be an object, and never the same ground over and over."""
        seabed = cv2.dilate((found | fixed | (patches.error > 0)).astype(np.uint8), _HALO) == 0
        if self.frozen or shot.featureless or seabed.mean() < LEAST_SEABED or not self._has_moved(shot):
            return
        seabed[::2, ::2] = seabed[1::2, 1::2] = False  # neighbours say much the same
        with self._lock:
            peaks = self.density.peaks.learned(score, self._prior.peaks, suspect=bool(patches.error[~fixed].max() > 0))
            learned = self.density.learned(patches.vectors[seabed], self.settings.density.memory_frames)
            self.density = replace(learned, peaks=peaks)

    def _has_moved(self, shot: Shot) -> bool:
        """Whether this is other ground than was last learned: by odometry, or failing that by the picture."""
        if shot.exposure.has_pose:
            here = shot.exposure.map_from_camera[:2, 3]
            if self._learned_at is not None and dist(here, self._learned_at) < self.settings.density.step_m:
                return False
            self._learned_at = here
            return True
        view, last = pictures.sketch(shot.picture.pixels), self._learned_view
        if last is not None and cv2.matchTemplate(view, last[8:-8, 8:-8], cv2.TM_CCOEFF_NORMED).max() > SAME_VIEW:
            return False
        self._learned_view = view
        return True
