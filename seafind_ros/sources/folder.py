"""A folder of images, with whatever navigation and calibration lie beside them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from heapq import merge
from operator import attrgetter
from pathlib import Path

import numpy as np

from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.records import LOGGED_BODY, SECOND_NS, SIDES, Frame, Mount, Record, Side
from seafind_ros.core.settings import Settings
from seafind_ros.navigation.frames import CAMERA_DOWN
from seafind_ros.sources import poses
from seafind_ros.sources.calibration import is_calibration, read_calibration
from seafind_ros.sources.channels import (
    ALTITUDE,
    CAMERA_INFO,
    CAMERAS,
    COMPRESSED,
    FIX,
    MOUNTS,
    ODOMETRY,
)
from seafind_ros.sources.images import ImageFile
from seafind_ros.sources.lenses import Intrinsics
from seafind_ros.sources.logged import LoggedTrack
from seafind_ros.sources.table import MissingColumnsError

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")
FRAME_PERIOD_NS = SECOND_NS // 5  # files without stamps are numbered at a camera's usual rate
RESULTS = ("detections.csv", "contacts.csv")
_ACFR = re.compile(r"(.*)_([lr])([cm])16$")


class Folder:
    ping_count = 0

    def __init__(self, images: list[Path], others: list[Path], settings: Settings) -> None:
        self._plane = LoggedTrack(settings.navigation.crs)
        self.sources, self.unused, self.remarks = {}, list[str](), list[str]()
        self._poses, self._camera_posed = self._read_poses(others)
        self._by_name = {pose.names[0]: pose for pose in self._poses if pose.names}

        # A right picture is one that the poses say is, or that is named as ACFR's are.
        stems = {poses.stem(path.name): path for path in images}
        partners = {pose.names[0]: pose.names[1] for pose in self._poses if pose.names[1:]}
        partners |= {f"{m[1]}_l{kind}16": m[0] for m in map(_ACFR.match, stems) if m and m[2] == "r" for kind in "cm"}
        rights = set(partners.values())
        lefts = [path for path in images if poses.stem(path.name) not in rights] or images
        self._pairs = [(left, stems.get(partners.get(poses.stem(left.name), ""))) for left in lefts]
        self.is_timed = True
        self.frame_count, self._stamps = len(lefts), self._stamped(lefts)
        self.sources[CAMERAS["left", COMPRESSED]] = f"{len(lefts)} images"
        if count := sum(bool(right) for _, right in self._pairs):
            self.sources[CAMERAS["right", COMPRESSED]] = f"{count} images"

        named = Path(settings.camera.calibration).expanduser() if settings.camera.calibration else None
        files = (
            [named] if named else [path for path in others if is_calibration(path) and "right" not in path.name.lower()]
        )
        if len(files) > 1:
            raise DiveError(
                f"several calibrations fit: {', '.join(map(str, files))}; choose with --set camera.calibration=FILE"
            )
        self._lenses = dict(zip(SIDES, read_calibration(files[0]) if files else (), strict=False))
        self.sources |= {CAMERAS[side, CAMERA_INFO]: files[0].name for side in self._lenses}
        self._tagged = not self._poses and poses.tagged_pose(lefts[0], self._plane) is not None
        if self._tagged:
            self.sources |= dict.fromkeys(
                (MOUNTS, ODOMETRY, FIX, ALTITUDE, CAMERAS["left", CAMERA_INFO]), "the GeoTIFF tags"
            )
            self.remarks.append("GeoTIFF frames state no depth, so their seabed is put at 0 m")

    def records(self, report: Callable[[str], None]) -> Iterator[Record]:
        start_ns = self._stamps[0]
        for side, lens in self._lenses.items() if self._camera_posed else ():
            yield Mount(LOGGED_BODY, side, CAMERA_DOWN @ lens.left_from_camera)
        if self._tagged:
            yield Mount(LOGGED_BODY, "left", CAMERA_DOWN)
        for side, lens in self._lenses.items() if not self._tagged else ():
            try:
                yield Intrinsics(lens.size_px, lens.matrix, lens.distortion, lens.model).record(side, start_ns, side)
            except MessageError as error:
                report(f"{self.sources[CAMERAS[side, CAMERA_INFO]]}: {error}")
        timed = sorted((pose for pose in self._poses if not pose.names), key=lambda pose: pose.stamp_ns or 0)
        navigation = (record for pose in timed for record in pose.records(pose.stamp_ns or 0, self._plane))
        yield from merge(navigation, self._frames(), key=attrgetter("stamp_ns"))

    def _frames(self) -> Iterator[Record]:
        for stamp_ns, pair in zip(self._stamps, self._pairs, strict=True):
            pose = self._by_name.get(poses.stem(pair[0].name))
            if self._tagged and (tags := poses.tagged_pose(pair[0], self._plane)):
                pose = tags[0]
                yield Intrinsics(*tags[1:], np.zeros(0)).record("left", stamp_ns, "left")
            if pose:
                yield from pose.records(stamp_ns, self._plane)
            for side, path in zip(SIDES[::-1], pair[::-1], strict=True):
                if path:
                    yield _frame(side, stamp_ns, path)

    def _read_poses(self, files: list[Path]) -> tuple[list[poses.Pose], bool]:
        """And whether they are the camera's own."""
        found = {}
        for path in files:
            if path.name.lower() == poses.ACFR_POSES:
                found = {path: poses.acfr_poses(path, self._plane)}  # of several renavigations, the last
        acfr = bool(found)
        for path in () if acfr else files:
            if path.suffix.lower() in (".csv", ".tsv") and path.name not in RESULTS:
                self.unused.append(f"{path.name}, which has no columns for frame or time, latitude and longitude")
                with suppress(MissingColumnsError):
                    found[path] = poses.table_poses(path, self._plane)
                    self.unused.pop()
        if len(found) > 1:
            raise DiveError(f"several navigation files fit: {', '.join(map(str, found))}; keep one beside the images")
        for path in found:
            self.sources |= dict.fromkeys((ODOMETRY, FIX, ALTITUDE, *[MOUNTS] * acfr), path.name)
        self.remarks += [] if found else [f"there is no navigation in {name}" for name in self.unused]
        return next(iter(found.values()), []), acfr

    def _stamped(self, lefts: list[Path]) -> list[int]:
        """From the poses or the names. Files that are merely numbered are kept too far apart to share a pose."""
        own = [self._by_name.get(poses.stem(path.name)) for path in lefts]
        stamps = [
            (pose and pose.stamp_ns) or poses.stamp_in_name(path.name) for pose, path in zip(own, lefts, strict=True)
        ]
        if self._by_name and not any(own):
            raise DiveError(f"{self.sources[ODOMETRY]} names none of the images, such as {lefts[0].name}")
        if all(stamps) and (not self._by_name or all(own) or self._camera_posed):
            return [stamp or 0 for stamp in stamps]
        if self._poses and not self._by_name:
            raise DiveError(
                f"{self.sources[ODOMETRY]} goes by time, but the images' names hold none: add a column of their names"
            )
        self.is_timed = False
        # A picture with no pose of its own must not be given one from its neighbours.
        gaps = [
            bool(self._by_name) and not (pose and before) for pose, before in zip(own, [own[0], *own], strict=False)
        ]
        return np.cumsum([FRAME_PERIOD_NS + 30 * SECOND_NS * gap for gap in gaps]).tolist()


def _frame(side: Side, stamp_ns: int, path: Path) -> Frame:
    # ACFR's colour frames hold a Bayer mosaic, until they are converted.
    mosaic = (found := _ACFR.match(poses.stem(path.name))) and found[3] == "c"
    kind = "bayer_rggb16; " * bool(mosaic) + path.suffix[1:].lower()
    return Frame(side, stamp_ns, side, path.name, ImageFile(path, kind))
