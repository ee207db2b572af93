"""The camera method, from an exposure to boxes on the seabed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import dist
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import cv2
import numpy as np

from seafind_ros.camera import pictures
from seafind_ros.camera.agreement import contradicts
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.height import Height
from seafind_ros.camera.mask import ValidityMask
from seafind_ros.camera.model import MIN_SEABED, Model, Scores, plain_seabed
from seafind_ros.camera.overflight import LARGE, Overflight
from seafind_ros.camera.projection import FRAME, Footprint, Projection
from seafind_ros.camera.regions import Region, find_regions
from seafind_ros.camera.selection import FrameSelector
from seafind_ros.camera.sync import StereoFrame
from seafind_ros.camera.views import Views, zoom
from seafind_ros.camera.visibility import VIEW_PX, Visibility
from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.results import NO_SCORE, Detection, FrameResult
from seafind_ros.core.settings import Settings
from seafind_ros.geometry.boxes import SeabedBox, points
from seafind_ros.inference import folder

HINT_RATE = 0.15  # a frame. Ground that scores above this level is never taken as clear.
SKIRT = 1.0  # how far below that level a region extends
NOVEL = 1.0  # log odds from the density, from which it counts as a reason
SAME_VIEW = 0.7  # correlation of two sketches
RECENT_NS = 2 * SECOND_NS


class SearchResult(NamedTuple):
    frame: FrameResult
    decoded: DecodedFrame
    heat: Array | None = None  # the anomaly map from 0 to 1, with the threshold at one half
    visibility: Visibility | None = None


@dataclass
class _Found:
    anomaly: Array  # without what is masked or was dropped
    heat: Array
    patches: Array  # of the regions that passed the threshold
    share: float = 0.0  # of the frame, that their outlines take in
    detections: list[Detection] = field(default_factory=list)
    doubts: list[SeabedBox] = field(default_factory=list)


class Detector:
    def __init__(self, model: Path | None, settings: Settings, gpu_batch: int = 1) -> None:
        model = model or folder.GENERAL_MODEL
        self.settings, self.frozen = settings, settings.density.frozen
        self.height, self.mask, self.overflight = Height(), ValidityMask(settings.camera.mask), Overflight()
        self.model = Model(model, settings.inference, gpu_batch)
        self.selector = FrameSelector(settings, self.height, on_gpu=self.model.provider != "cpu")
        self.density = self._prior = self.model.empty_density().restored(model / folder.DENSITY)
        self._lock = Lock()  # a service may replace the density while a frame is being learned
        self._last: DecodedFrame | None = None
        self._learned_at: Array | None = None
        self._learned_view: Array | None = None
        if settings.density.restore:
            self.restore(Path(settings.density.restore).expanduser())
        for _ in range(0 if self.model.provider == "cpu" else 3):  # a GPU tunes its kernels, then captures its graph
            self.rehearse()

    def rehearse(self) -> None:
        """Run the networks on an empty picture."""
        (code,) = self.model.encode([np.zeros((*self.model.manifest.input_px[::-1], 3), np.uint8)])
        self.model.score(code, self.density)

    def retune(self, settings: Settings) -> None:
        self.settings = self.selector.settings = settings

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
        ground = Projection(decoded, self.settings)
        if not decoded.codes:
            return SearchResult(self._passed_over(decoded, ground), decoded)
        # A view of nothing is water, unless we have just flown onto an object.
        over_object = self.overflight.goes_on(decoded, self.settings.camera.max_size_m)
        if decoded.featureless and not over_object:
            return SearchResult(decoded.result("blank"), decoded)

        # Score each patch by how made it looks, and by how unlike this dive's seabed it is.
        grid = decoded.codes[0].laid(decoded.codes[0].bars).shape
        views = Views(self.model, decoded.codes, decoded.tiles, self.density, self.mask.so_far(grid))
        scores, threshold = views.scores.on_an_object() if over_object else views.scores, self.threshold
        hint = min(self.density.peaks.level(HINT_RATE), threshold) - 2 * SKIRT * over_object

        # Leave out what is not seabed.
        valid = self.mask.update(decoded.detail, scores.anomaly > hint - SKIRT, scores.overlay)

        # Put each region on the seabed. Keep those of the size that is looked for, which a second view bears out.
        height_m = self.height.update(decoded.stereo_frame, ground)
        found = self._find(decoded, ground, height_m, scores, valid, hint, over_object=over_object)
        score = float(found.anomaly.max())

        # Remember what was seen.
        share = float(found.patches.mean()) if over_object else found.share  # a small object's skirt can be wide
        self.overflight.note(decoded, share, sure=score >= threshold)
        self._last = decoded
        self._learn(decoded, views, found.patches, valid, score)

        # Say what ground was searched, and down to what size.
        frame = replace(
            decoded.result(),
            score=score,
            threshold=threshold,
            detections=tuple(found.detections),
            latent=tuple(decoded.codes[0].fine.latent.mean(axis=(0, 2, 3)).tolist()),
            moved=self.mask.moved_frames > 0,
        )
        frame = _with_smallest(frame, decoded, scores.visibility, ground.length_m(height_m))
        if decoded.stereo_frame.has_pose:
            frame = _with_ground(frame, ground, height_m, valid, found.doubts)
        return SearchResult(frame, decoded, found.heat, scores.visibility)

    @property
    def threshold(self) -> float:
        return self.density.peaks.level(self.settings.camera.false_alarms_per_1000_frames / 1000)

    def restore(self, path: Path | None) -> None:
        """Go back to a saved density, or with None, to the model's own."""
        density = self._prior.restored(path) if path else self._prior
        with self._lock:
            self.density = density

    def _passed_over(self, decoded: DecodedFrame, ground: Projection) -> FrameResult:
        """A frame that a node had no time for still says what ground it showed."""
        if decoded.status == "dropped" and decoded.stereo_frame.has_pose:
            outline_m = ground.on_level(FRAME, self.height.metres(decoded.stereo_frame))
            return replace(decoded.result(), ground=() if outline_m is None else points(outline_m))
        return decoded.result()

    def _find(
        self,
        decoded: DecodedFrame,
        ground: Projection,
        height_m: float | None,
        scores: Scores,
        valid: Array,
        hint: float,
        *,
        over_object: bool,
    ) -> _Found:
        anomaly, threshold = np.where(valid, scores.anomaly, np.float32(NO_SCORE + 1)), self.threshold
        found = _Found(anomaly, (0.5 + (anomaly - threshold) / 8).clip(0, 1), np.zeros(anomaly.shape, bool))
        for region in find_regions(anomaly, hint, hint - SKIRT):
            # The plain inside of a large object scores less than the edge by which it was found.
            reported = region.score >= threshold or (over_object and region.patches.mean() > LARGE)
            footprint = ground.footprint(region.outline) if reported else None
            box = footprint.box if footprint else ground.level_box(region.outline, height_m)
            transient = self._is_transient(decoded, region, footprint, height_m)
            if reported:
                found.patches |= region.patches
                found.share += cv2.contourArea(region.outline.astype(np.float32))
            if box and not transient:
                found.doubts.append(box)
            if transient or not ground.fits(region, box):
                anomaly[region.patches] = NO_SCORE + 1
            elif reported:
                detection = ground.detection(region, footprint, self.density.peaks.rarity(region.score), found.heat)
                found.detections.append(replace(detection, reason=_reason(scores, region)))
        return found

    def _is_transient(
        self, decoded: DecodedFrame, region: Region, footprint: Footprint | None, height_m: float | None
    ) -> bool:
        if not (self.settings.camera.drop_transients and footprint and height_m):
            return False
        now = decoded.stereo_frame
        # Nothing that stands on the seabed is far taller than it is long. Stereo may tell how tall this is.
        tallest_m = max(0.5, 2.5 * footprint.box.size_m[0])
        if decoded.partner and contradicts(decoded.partner, decoded, region.outline, height_m, tallest_m):
            return True
        if footprint.range_source == "stereo":
            tallest_m = max(footprint.box.centre_m[2] - now.map_from_camera[2, 3] + height_m, 0) + 0.3
        return any(
            contradicts(view, decoded, region.outline, height_m, tallest_m) for view in self._earlier_views(decoded)
        )

    def _earlier_views(self, decoded: DecodedFrame) -> Iterator[DecodedFrame]:
        """The last searched frame shows what moves slowly. The frame just before shows the most of the same ground."""
        now, last = decoded.stereo_frame, self._last
        if (
            last
            and last.stereo_frame.has_pose
            and now.has_pose
            and 0 < now.left.stamp_ns - last.stereo_frame.left.stamp_ns < RECENT_NS
        ):
            yield last
        if decoded.skipped_before and now.has_pose:
            before = DecodedFrame.of(decoded.skipped_before, self.settings.camera)
            if before.status == "searched":
                yield before

    def _learn(self, decoded: DecodedFrame, views: Views, found: Array, valid: Array, score: float) -> None:
        """Learn the seabed, but never what may be an object, and never the same ground over and over."""
        suspect = found | (valid & (views.scores.made > 0))
        seabed = plain_seabed(suspect, valid)
        if self.frozen or decoded.featureless or seabed.mean() < MIN_SEABED or not self._has_moved(decoded):
            return
        with self._lock:
            peaks = self.density.peaks.learned(score, self._prior.peaks, suspect=bool(suspect.any()))
            learned = self.density.learned(views.vectors(seabed), self.settings.density.memory_frames)
            self.density = replace(learned, peaks=peaks)

    def _has_moved(self, decoded: DecodedFrame) -> bool:
        """Whether this is other ground than was last learned: by odometry, or failing that by the picture."""
        if decoded.stereo_frame.has_pose:
            here = decoded.stereo_frame.map_from_camera[:2, 3]
            if self._learned_at is not None and dist(here, self._learned_at) < self.settings.density.step_m:
                return False
            self._learned_at = here
            return True
        view, last = pictures.sketch(decoded.picture.pixels), self._learned_view
        if last is not None and cv2.matchTemplate(view, last[8:-8, 8:-8], cv2.TM_CCOEFF_NORMED).max() > SAME_VIEW:
            return False
        self._learned_view = view
        return True


def _with_smallest(
    frame: FrameResult, decoded: DecodedFrame, visibility: Visibility, length_m: float | None
) -> FrameResult:
    share = visibility.smallest_px(zoom(decoded.tiles)) / VIEW_PX  # of the frame's longer side
    return replace(
        frame,
        smallest_px=share * max(decoded.picture.size_px),
        smallest_m=share * length_m if length_m else None,
        obscured=visibility.obscured,
    )


def _with_ground(
    frame: FrameResult, ground: Projection, height_m: float | None, valid: Array, doubts: list[SeabedBox]
) -> FrameResult:
    if (outline_m := ground.on_level(FRAME, height_m)) is None:
        return frame
    masked = (ground.level_box(part.outline, height_m) for part in find_regions((~valid).astype(np.float32), 1, 0.5))
    return replace(
        frame,
        ground=points(outline_m),
        hidden=ground.hidden_cells(valid, height_m),
        doubts=tuple((*box.centre_m[:2], box.size_m[0] / 2) for box in (*doubts, *masked) if box),
    )


def _reason(scores: Scores, region: Region) -> str:
    if scores.novelty[region.patches].max() < NOVEL:
        return "made"
    return "both" if scores.made[region.patches].max() > 0 else "novel"
