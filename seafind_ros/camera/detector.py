"""The camera method, from an exposure to boxes on the seabed."""

from math import dist, log
from pathlib import Path
from threading import Lock

import cv2
import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.camera import pictures
from seafind_ros.camera.density import Density
from seafind_ros.camera.exposure import Exposure
from seafind_ros.camera.ground import Footprint, Ground
from seafind_ros.camera.regions import Region, find_regions
from seafind_ros.camera.vae import LEAST_SEABED, Vae, anomaly_map
from seafind_ros.errors import MessageError
from seafind_ros.findings import NO_SCORE, Detection, FrameResult
from seafind_ros.inference import folder
from seafind_ros.records import Picture
from seafind_ros.settings import Settings

SKIRT = 1.0  # the score down to which a region extends
SUSPECT = 1.0  # log odds
HYSTERESIS = 1.5  # over a large object, whose plain inside scores less than its edge
SAME_VIEW = 0.7  # correlation of two sketches
_HALO = np.ones((5, 5), np.uint8)


class Detector:
    def __init__(self, model: Path | None, settings: Settings) -> None:
        model = model or folder.GENERAL_MODEL
        manifest = folder.read_manifest(model, folder.CameraManifest)
        self._settings, self._tail_scale = settings, manifest.tail_scale
        self._lock = Lock()  # a service may replace the density while a frame is being learned
        self._over_object = False
        self._learned_at: Array | None = None
        self._learned_view: Array | None = None
        self.vae = Vae(model, manifest.input_px, settings.inference)
        self.frozen = settings.density.frozen
        self.density = self._prior = Density.load(model / folder.DENSITY, self.vae.digest)
        if settings.density.restore:
            self.restore(Path(settings.density.restore).expanduser())
        self.vae(np.zeros((*manifest.input_px[::-1], 3), np.uint8))  # the first run is slow, above all on a GPU

    def process(self, exposure: Exposure) -> tuple[FrameResult, MessageError | None]:
        """The frame's result, and what was wrong with either image, if anything."""
        frame, camera = exposure.left, self._settings.camera
        if (exposure.altitude_m or 0) > camera.max_range_m:
            return FrameResult(frame.stamp_ns, frame.name, "too_far"), None
        try:
            picture = frame.decode()
        except MessageError as error:
            return FrameResult(frame.stamp_ns, frame.name, "unreadable"), MessageError(f"frame {frame.name}: {error}")
        # A view of nothing is water or a strobe misfire, unless we have just flown onto an object.
        featureless = pictures.is_featureless(picture.pixels)
        if featureless and (not self._over_object or pictures.is_dark(picture.pixels)):
            return FrameResult(frame.stamp_ns, frame.name, "blank"), None

        # Score each patch by how badly the VAE rebuilds it, and how unlike this dive's seabed it is.
        patches = self.vae(picture.pixels)
        vectors, threshold = patches.vectors, self.threshold - HYSTERESIS * self._over_object
        anomaly = anomaly_map(patches.error, vectors, self.density)

        # Put each region on the seabed, and keep those of the size that is looked for.
        ground = Ground(exposure, picture.pixels, self._settings.navigation.attitude_sigma_deg)
        detections, found, misfit = [], np.zeros(anomaly.shape, bool), np.zeros(anomaly.shape, bool)
        for region in find_regions(anomaly, threshold, min(SKIRT, threshold)):
            found |= region.patches
            footprint = ground.footprint(region.outline)
            if footprint is None or self._fits(footprint.box.size_m[0], cut=region.cut):
                detections.append(self._detection(region, footprint, threshold, picture, exposure))
            else:
                misfit |= region.patches
        self._over_object = bool(found.mean() > 0.25)  # noqa: PLR2004

        # Learn the seabed, but never what may be an object, and never the same ground over and over.
        seabed = cv2.dilate((found | (patches.error > 0)).astype(np.uint8), _HALO) == 0
        if not (self.frozen or featureless) and seabed.mean() > LEAST_SEABED and self._has_moved(exposure, picture):
            # A field of debris must not raise the threshold until it vanishes.
            peak = float(anomaly.max()) if patches.error.max() < SUSPECT else None
            memory = self._settings.density.memory_frames
            with self._lock:
                self.density = self.density.learned(vectors[seabed.ravel()][::2], peak, memory)

        score = float(anomaly[~misfit].max(initial=NO_SCORE + 1))
        return FrameResult(frame.stamp_ns, frame.name, "searched", score, threshold, tuple(detections)), ground.fault

    @property
    def threshold(self) -> float:
        """Seabed passes its usual peak ln 2 times a frame, and e times more rarely for each tail scale above that."""
        rate = self._settings.camera.false_alarms_per_1000_frames / 1000
        return self.density.usual_peak + self._tail_scale * log(log(2) / rate)

    def save(self, path: Path) -> None:
        self.density.save(path, self.vae.digest)

    def restore(self, path: Path | None) -> None:
        """Go back to a saved density, or with None, to the model's own."""
        density = Density.load(path, self.vae.digest) if path else self._prior
        with self._lock:
            self.density = density

    def _fits(self, length_m: float, *, cut: bool) -> bool:
        camera = self._settings.camera
        return length_m <= camera.max_size_m and (cut or length_m >= camera.min_size_m)

    def _has_moved(self, exposure: Exposure, picture: Picture) -> bool:
        """Whether this is other ground than was last learned: by odometry, or failing that by the picture."""
        if exposure.has_pose:
            here = exposure.map_from_camera[:2, 3]
            if self._learned_at is not None and dist(here, self._learned_at) < self._settings.density.step_m:
                return False
            self._learned_at = here
            return True
        view, last = pictures.sketch(picture.pixels), self._learned_view
        if last is not None and cv2.matchTemplate(view, last[8:-8, 8:-8], cv2.TM_CCOEFF_NORMED).max() > SAME_VIEW:
            return False
        self._learned_view = view
        return True

    def _detection(
        self, region: Region, footprint: Footprint | None, threshold: float, picture: Picture, exposure: Exposure
    ) -> Detection:
        low, high = region.outline.min(axis=0), region.outline.max(axis=0)
        x0, y0, x1, y1 = (np.array([low, high]) * picture.size_px).ravel().tolist()
        box = footprint.box if footprint and exposure.has_pose else None
        return Detection(
            box_px=(x0, y0, x1, y1),
            score=region.score,
            margin=(region.score - threshold) / self._tail_scale,
            cut=region.cut,
            thumbnail=pictures.thumbnail(picture.pixels, low, high),
            range_source=footprint.range_source if footprint else "",
            range_m=footprint.range_m if footprint else None,
            size_m=footprint.box.size_m if footprint else None,
            box=box,
            earth=exposure.anchor.locate(box) if box and exposure.anchor else None,
        )
