"""A video, or the chapters of one, with whatever navigation table and calibration lie beside it."""

from collections.abc import Callable, Iterator
from functools import partial
from heapq import merge
from pathlib import Path

import cv2

from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.records import SECOND_NS, Frame, Record
from seafind_ros.core.settings import Settings
from seafind_ros.sources.calibration import is_calibration
from seafind_ros.sources.channels import ALTITUDE, CAMERA_INFO, CAMERAS, COMPRESSED, FIX, ODOMETRY
from seafind_ros.sources.clips import Clip
from seafind_ros.sources.geotags import Geotagger
from seafind_ros.sources.images import compressed_picture
from seafind_ros.sources.keyframes import VideoFrame, keyframes
from seafind_ros.sources.logged import LoggedTrack
from seafind_ros.sources.names import listed, named_file, printable
from seafind_ros.sources.poses import check_reach
from seafind_ros.sources.rig import find_rig, named_rig

USUAL_KEYFRAME_NS = SECOND_NS // 2
CHAPTER_SLACK_NS = 2 * SECOND_NS  # a file's time is only to the second
JPEG_QUALITY = 97  # of a keyframe, which may be held a while

Stamped = tuple[int, Record]  # with its time on navigation's clock


class Video:
    ping_count = 0
    is_timed = False  # its frames are chosen here, so the gaps between them are no fault and all are searched

    def __init__(self, root: Path, videos: list[Path], others: list[Path], settings: Settings) -> None:
        self._root = root
        self._settings = settings
        self._unreadable: list[str] = []
        self._starts_ns = _starts_ns(self._clips(videos))
        # Only an estimate, since the frames are chosen as they are decoded.
        self.frame_count = sum(
            clip.duration_ns // max(clip.period_ns, USUAL_KEYFRAME_NS) + 1 for clip in self._starts_ns
        )

        geotagger = Geotagger(root, videos, settings)
        each_second_ns = [
            stamp_ns
            for clip, start_ns in self._starts_ns.items()
            for stamp_ns in range(start_ns, start_ns + clip.duration_ns + 1, SECOND_NS)
        ]
        geotags = geotagger.over_times(others, each_second_ns)
        self._track = geotags.track
        check_reach((timed.pose for timed in self._track), geotags.source)

        size_px = next(iter(self._starts_ns)).size_px
        if name := settings.camera.calibration:
            rig = named_rig(named_file(name, root, "camera.calibration"), size_px)
        else:
            rig = find_rig(root, [path for path in others if is_calibration(path)], size_px, "left")
        self._lens = rig.lenses.get("left")

        self.sources = {CAMERAS["left", COMPRESSED]: listed(videos, root)}
        if self._track:
            self.sources |= dict.fromkeys((ODOMETRY, FIX, ALTITUDE), geotags.source)
        if self._lens:
            self.sources[CAMERAS["left", CAMERA_INFO]] = printable(self._lens.path.name)
        self.unused = [printable(name) for name in geotagger.unused]
        self.remarks = [printable(remark) for remark in geotagger.remarks]
        if self._track and not (settings.navigation.altitude_m or any(timed.pose.altitude_m for timed in self._track)):
            self.remarks.append(
                f"there is no height above the seabed in {geotags.source}: if it was steady, set navigation.altitude_m"
            )

    def records(self, report: Callable[[str], None]) -> Iterator[Record]:
        for fault in self._unreadable:
            report(fault)
        if self._lens:
            try:
                yield self._lens.intrinsics.record("left", min(self._starts_ns.values()), "left")
            except MessageError as error:
                report(printable(f"{self._lens.path.name}: {error}"))
        for _, record in merge(self._navigation(), self._frames(report), key=lambda stamped: stamped[0]):
            yield record

    def _clips(self, videos: list[Path]) -> list[Clip]:
        clips = []
        for path in videos:
            try:
                clips.append(Clip.of(path))
            except DiveError as error:
                self._unreadable.append(str(error))
        if not clips:
            raise DiveError(self._unreadable[0])
        return clips

    def _navigation(self) -> Iterator[Stamped]:
        track = LoggedTrack(self._settings.navigation.crs)
        for timed in self._track:
            for record in timed.pose.or_at(self._settings.navigation.altitude_m).records(timed.stamp_ns, track):
                yield timed.stamp_ns, record

    def _frames(self, report: Callable[[str], None]) -> Iterator[Stamped]:
        remarks: list[str] = []
        decoded_count = searched_count = 0

        def decoded() -> Iterator[VideoFrame]:
            nonlocal decoded_count
            for frame in self._decoded(report, remarks):
                decoded_count += 1
                yield frame

        interval_ns = round(self._settings.camera.search_interval_s * SECOND_NS)
        for frame in keyframes(decoded(), interval_ns) if interval_ns else decoded():
            searched_count += 1
            jpeg = cv2.imencode(".jpg", frame.pixels(), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].ravel()
            record = Frame("left", frame.stamp_ns, "left", frame.name, partial(compressed_picture, jpeg, "jpeg"))
            yield frame.stamp_ns + self._settings.clocks.camera_ns, record
        if searched_count < decoded_count:
            remarks.append(f"{searched_count} of the video's {decoded_count} frames were used; the rest add no ground")
        self.remarks += [remark for remark in remarks if remark not in self.remarks]

    def _decoded(self, report: Callable[[str], None], remarks: list[str]) -> Iterator[VideoFrame]:
        free_ns = 0  # a file may be longer than it says
        for clip, start_ns in self._starts_ns.items():
            try:
                for frame in clip.frames(max(start_ns, free_ns), listed([clip.path], self._root), remarks):
                    free_ns = frame.stamp_ns + clip.period_ns
                    yield frame
            except DiveError as error:
                report(str(error))


def _starts_ns(clips: list[Clip]) -> dict[Clip, int]:
    """In order. A chapter follows the one before, whether it states its own time, the whole recording's or none."""
    if all(clip.stated_start_ns for clip in clips):
        clips = sorted(clips, key=lambda clip: clip.stated_start_ns or 0)
    starts_ns = {}
    end_ns = SECOND_NS  # in ROS, a stamp of 0 means that there is none
    for clip in clips:
        stated_ns = clip.stated_start_ns or 0
        starts_ns[clip] = stated_ns if stated_ns > end_ns + CHAPTER_SLACK_NS else end_ns
        end_ns = starts_ns[clip] + clip.duration_ns
    return starts_ns
