"""A folder of images, with whatever navigation and calibration lie beside them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from heapq import merge
from pathlib import Path

import numpy as np

from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import LOGGED_BODY, SECOND_NS, Frame, Mount, Record, Side
from seafind_ros.core.settings import Settings
from seafind_ros.navigation.mounts import CAMERA_DOWN
from seafind_ros.sources import acfr
from seafind_ros.sources.calibration import is_calibration
from seafind_ros.sources.channels import ALTITUDE, CAMERA_INFO, CAMERAS, COMPRESSED, FIX, MOUNTS, ODOMETRY, Channel
from seafind_ros.sources.geotags import Geotagger, Geotags
from seafind_ros.sources.images import ImageFile, stated_size_px
from seafind_ros.sources.logged import LoggedTrack
from seafind_ros.sources.names import beside, fitting_names, listed, named_file, natural_order, pattern, printable
from seafind_ros.sources.pairs import ACFR_NAME, stereo_pairs
from seafind_ros.sources.poses import Pose, check_reach
from seafind_ros.sources.rig import Rig, find_rig, named_rig
from seafind_ros.sources.schedule import schedule

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")

Stamped = tuple[int, Record]  # with its time on navigation's clock


class Folder:
    ping_count = 0

    def __init__(self, root: Path, images: list[Path], others: list[Path], settings: Settings) -> None:
        self._root = root
        self._settings = settings
        self._offset_ns = settings.clocks.camera_ns

        # Part the left camera's pictures from the right's.
        pose_file = _acfr_pose_file(others, settings)
        stereo_poses = acfr.read_stereo_poses(pose_file, settings.navigation.fix_sigma_m) if pose_file else []
        tolerance_ns = round(settings.camera.pair_tolerance_s * SECOND_NS)
        pairs = stereo_pairs(root, images, tolerance_ns, _stated_pairs(stereo_poses, images))
        self._rights = pairs.rights

        # Find when and where each was taken.
        geotagger = Geotagger(root, pairs.lefts, settings)
        self._geotags = geotagger.from_acfr(pose_file, stereo_poses) if pose_file else geotagger.from_files(others)
        strays = _strays(pairs.lefts, self._geotags, self._offset_ns)
        lefts = sorted(set(pairs.lefts) - set(strays), key=natural_order)
        self._stamps_ns = schedule(lefts, self._geotags, self._offset_ns)
        check_reach(self._poses(), self._geotags.source)

        self._rig = self._find_rig(others, lefts, pairs.side)
        self._names = _frame_names(lefts)
        self.frame_count = len(lefts)
        self.is_timed = all(left in self._geotags.stamps_ns for left in lefts)
        self.sources = self._sources()
        self.unused = [printable(name) for name in geotagger.unused]
        self.remarks = [printable(remark) for remark in (*geotagger.remarks, *self._lacks())]
        if strays:
            self.remarks.append(f"not searched, as unlike the frames and without a position: {listed(strays, root)}")
        if pairs.unpaired:
            self.remarks.append(f"not searched, as right pictures without a left one: {listed(pairs.unpaired, root)}")

    def records(self, report: Callable[[str], None]) -> Iterator[Record]:
        yield from self._mounts()
        for side, lens in self._rig.lenses.items():
            try:
                # The mounts carry the baseline, once it has been checked.
                intrinsics = replace(lens.intrinsics, rig_from_camera=None)
                yield intrinsics.record(side, min(self._stamps_ns.values()), side)
            except MessageError as error:
                report(printable(f"{lens.path.name}: {error}"))
        track = LoggedTrack(self._settings.navigation.crs)
        navigation = (
            (timed.stamp_ns, record)
            for timed in self._geotags.track
            for record in self._pose_records(timed.pose, timed.stamp_ns, track)
        )
        for _, record in merge(navigation, self._frames(track), key=lambda stamped: stamped[0]):
            yield record

    def _frames(self, track: LoggedTrack) -> Iterator[Stamped]:
        """A frame keeps the camera's stamp, to which clocks.camera_s is added later. Its pose is stamped to suit."""
        for left, stamp_ns in self._stamps_ns.items():
            shifted_ns = stamp_ns + self._offset_ns
            if intrinsics := self._geotags.intrinsics.get(left):
                yield shifted_ns, intrinsics.record("left", stamp_ns, "left")
            if pose := self._geotags.poses.get(left):
                yield from ((shifted_ns, record) for record in self._pose_records(pose, shifted_ns, track))
            if right := self._rights.get(left):
                yield shifted_ns, Frame("right", stamp_ns, "right", printable(right.name), _image_file(right))
            yield shifted_ns, Frame("left", stamp_ns, "left", self._names[left], _image_file(left))

    def _pose_records(self, pose: Pose, stamp_ns: int, track: LoggedTrack) -> list[Record]:
        return pose.or_at(self._settings.navigation.altitude_m).records(stamp_ns, track)

    def _mounts(self) -> Iterator[Mount]:
        if self._geotags.is_of_camera:
            yield Mount(LOGGED_BODY, "left", CAMERA_DOWN)
        if (left_from_right := self._rig.left_from_right()) is not None:
            yield Mount("left", "right", left_from_right)

    def _poses(self) -> list[Pose]:
        own = [self._geotags.poses[left] for left in self._stamps_ns if left in self._geotags.poses]
        return own or [timed.pose for timed in self._geotags.track]

    def _find_rig(self, others: list[Path], lefts: list[Path], side: Side) -> Rig:
        if self._geotags.intrinsics:
            return Rig({})
        image_px = stated_size_px(lefts[len(lefts) // 2])
        if name := self._settings.camera.calibration:
            return named_rig(named_file(name, self._root, "camera.calibration"), image_px)
        files = [path for path in others if is_calibration(path)]
        return find_rig(self._root, beside(files, [*lefts, *self._rights.values()]) or files, image_px, side)

    def _sources(self) -> dict[Channel, str]:
        sources = dict[Channel, str]()
        if source := self._geotags.source:
            sources |= dict.fromkeys((ODOMETRY, FIX, ALTITUDE), source)
        if self._geotags.is_of_camera:
            sources[MOUNTS] = source
        sources[CAMERAS["left", COMPRESSED]] = f"{self.frame_count} images"
        if self._rights:
            sources[CAMERAS["right", COMPRESSED]] = f"{len(self._rights)} images"
        if self._geotags.intrinsics:
            sources[CAMERAS["left", CAMERA_INFO]] = source
        for side, lens in self._rig.lenses.items():
            sources[CAMERAS[side, CAMERA_INFO]] = printable(lens.path.name)
        return sources

    def _lacks(self) -> Iterator[str]:
        """Why some pictures will have no position, or no stereo range."""
        has_stereo = bool(self._rights) and self._rig.left_from_right() is not None
        if self._rights and not has_stereo:
            yield (
                f"the right camera's {len(self._rights)} pictures were not used: "
                "stereo range takes a calibration of both cameras, with the baseline in metres"
            )
        if not (source := self._geotags.source):
            return
        if self._geotags.track:
            if unplaced := self._between_rows():
                yield (
                    f"{listed(unplaced, self._root)} got no position, for want of rows in {source} either side "
                    f"and within navigation.max_gap_s ({self._settings.navigation.max_gap_s:g} s) of each other"
                )
        elif unplaced := [left for left in self._stamps_ns if left not in self._geotags.poses]:
            yield f"there is no position and heading for {listed(unplaced, self._root)} in {source}"
        has_altitude = self._settings.navigation.altitude_m or any((pose.altitude_m or 0) > 0 for pose in self._poses())
        if not has_altitude and not has_stereo:
            yield f"there is no height above the seabed in {source}: if it was steady, set navigation.altitude_m"

    def _between_rows(self) -> list[Path]:
        """The pictures for which no pose can be interpolated."""
        rows_ns = np.array([timed.stamp_ns for timed in self._geotags.track])
        stamps_ns = np.array(list(self._stamps_ns.values())) + self._offset_ns
        before, after = np.searchsorted(rows_ns, stamps_ns, "right") - 1, np.searchsorted(rows_ns, stamps_ns)
        gaps_ns = rows_ns.take(after, mode="clip") - rows_ns.take(before, mode="clip")
        lacks = (before < 0) | (after == len(rows_ns)) | (gaps_ns > self._settings.navigation.max_gap_s * SECOND_NS)
        return [left for left, lack in zip(self._stamps_ns, lacks, strict=True) if lack]


def _acfr_pose_file(files: list[Path], settings: Settings) -> Path | None:
    """Of several renavigations, the last."""
    found = [path for path in files if path.name.lower() == acfr.POSE_FILE]
    return found[-1] if found and not settings.navigation.table else None


def _stated_pairs(stereo_poses: list[acfr.StereoPose], images: list[Path]) -> dict[Path, Path]:
    if not stereo_poses:
        return {}
    lefts = fitting_names([own.left_name for own in stereo_poses], images)
    rights = fitting_names([own.right_name for own in stereo_poses], images)
    right_of_line = {indices[-1]: image for image, indices in rights.items() if image not in lefts}
    return {left: right_of_line[indices[-1]] for left, indices in lefts.items() if indices[-1] in right_of_line}


def _strays(images: list[Path], geotags: Geotags, offset_ns: int) -> list[Path]:
    """A chart or a snapshot from the deck has no navigation, and is neither named nor sized like the frames."""
    placed = set(geotags.poses)
    if geotags.track:
        span_ns = range(geotags.track[0].stamp_ns - offset_ns, geotags.track[-1].stamp_ns - offset_ns + 1)
        placed = {image for image, stamp_ns in geotags.stamps_ns.items() if stamp_ns in span_ns}
    patterns = {pattern(image) for image in placed}
    odd = [image for image in images if image not in placed and pattern(image) not in patterns]
    if not 0 < len(odd) <= len(placed):
        return []
    sizes_px = {stated_size_px(image) for image in placed}
    return [image for image in odd if stated_size_px(image) not in sizes_px]


def _frame_names(images: list[Path]) -> dict[Path, str]:
    """With their folders, if some of them share a name."""
    if len({image.name.lower() for image in images}) == len(images):
        return {image: printable(image.name) for image in images}
    common = os.path.commonpath([image.parent for image in images])
    return {image: printable(image.relative_to(common).as_posix()) for image in images}


def _image_file(path: Path) -> ImageFile:
    # ACFR's colour frames hold a Bayer mosaic, until they are converted.
    found = ACFR_NAME.fullmatch(path.stem)
    encoding = "bayer_rggb16; " if found and found["kind"].lower() == "c" else ""
    return ImageFile(path, encoding + path.suffix[1:].lower())
