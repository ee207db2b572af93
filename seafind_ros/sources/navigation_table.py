"""A table of the vehicle's positions, by picture or by time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from seafind_ros.core.errors import DiveError
from seafind_ros.core.settings import NavigationSettings
from seafind_ros.sources import times
from seafind_ros.sources.logged import LoggedTrack, attitude
from seafind_ros.sources.names import check_one_image_each, fitting_names
from seafind_ros.sources.poses import Pose
from seafind_ros.sources.table import Row, read_header, read_rows

GEODETIC, PROJECTED = ("latitude", "longitude"), ("easting", "northing")
MAX_ANGLE_DEG = 720


@dataclass(frozen=True)
class TimedPose:
    stamp_ns: int
    pose: Pose


class NavigationTable:
    """Only its header is read at first, and numbers are parsed only in the rows that are asked for."""

    def __init__(self, path: Path, settings: NavigationSettings) -> None:
        self.path = path
        self._settings = settings
        choices = [(key, *place) for key in ("frame", "time", "date") for place in (GEODETIC, PROJECTED)]
        self._header = read_header(path, *choices)
        self.columns = self._header.names
        self.has_times = bool(self.columns & {"time", "date"})

    @cached_property
    def rows(self) -> list[Row]:
        return read_rows(self.path, self._header)

    def check_heading(self) -> None:
        if "heading" not in self.columns:
            raise DiveError(f"{self.path} has positions but no heading column, without which no box can be placed")

    def only_lacks_heading(self, images: list[Path]) -> bool:
        """Whether it gives these images' positions, and not those of objects in them."""
        with suppress(DiveError):
            return "frame" in self.columns and self.columns.isdisjoint({"x0", "kind"}) and bool(self.named_rows(images))
        return False

    def named_rows(self, images: list[Path]) -> dict[Path, Row]:
        fitting = fitting_names([row.cells["frame"] for row in self.rows], images)
        check_one_image_each(fitting, [row.place for row in self.rows])
        for image, indices in fitting.items():
            for earlier, later in pairwise(self.rows[index] for index in indices):
                if earlier.cells | {"frame": ""} != later.cells | {"frame": ""}:
                    raise DiveError(
                        f"two rows fit the image {image.name}: {earlier.place} ({earlier.cells['frame']}) and "
                        f"{later.place.removeprefix(f'{self.path}, ')} ({later.cells['frame']}); "
                        "remove one, or keep the images in the folders that the rows name"
                    )
        return {image: self.rows[indices[0]] for image, indices in fitting.items()}

    def poses(self, rows: Sequence[Row]) -> list[Pose | None]:
        """None for a row without a position or a heading."""
        return [self._pose(row, depth_m) for row, depth_m in zip(rows, _depths_m(rows), strict=True)]

    def stamps_ns(self, rows: Sequence[Row]) -> list[int | None]:
        """None for a row without a time."""
        texts = [_time_text(row) for row in rows]
        date_format, *rivals = times.date_formats(texts)
        stamps_ns = []
        for row, text in zip(rows, texts, strict=True):
            zone_ns = times.zone_in_note_ns(row.units.get("time", ""))
            stamp_ns = times.stamp_in_text(text, date_format, zone_ns)
            if text and stamp_ns is None:
                raise DiveError(f"{row.place}: time is {text!r}; give {times.EXAMPLES}")
            if text and any(times.stamp_in_text(text, rival, zone_ns) != stamp_ns for rival in rivals):
                raise DiveError(f"{row.place}: {text!r} may start with the day or the month; give {times.EXAMPLES}")
            stamps_ns.append(stamp_ns)
        if times.are_day_numbers([stamp_ns for stamp_ns in stamps_ns if stamp_ns]):
            raise DiveError(f"{self.path} has times that look like a spreadsheet's day numbers; give {times.EXAMPLES}")
        return stamps_ns

    def track(self) -> list[TimedPose]:
        """The rows that have a time and a pose, in order of time."""
        usable = [
            TimedPose(stamp_ns, pose)
            for stamp_ns, pose in zip(self.stamps_ns(self.rows), self.poses(self.rows), strict=True)
            if stamp_ns is not None and pose
        ]
        if not usable:
            raise DiveError(f"{self.path} has no row with a time, a position and a heading")
        usable.sort(key=lambda timed: timed.stamp_ns)
        stamps_ns = [timed.stamp_ns for timed in usable]
        if len(set(stamps_ns)) < len(stamps_ns) and not any(stamp_ns % times.MINUTE_NS for stamp_ns in stamps_ns):
            raise DiveError(f"{self.path} has times without seconds, as a spreadsheet may save them: export it again")
        spread_ns = times.spread_within_seconds(stamps_ns)
        return [TimedPose(stamp_ns, timed.pose) for stamp_ns, timed in zip(spread_ns, usable, strict=True)]

    def _pose(self, row: Row, depth_m: float) -> Pose | None:
        place = GEODETIC if self.columns.issuperset(GEODETIC) else PROJECTED
        first, second = map(row.optional, place)
        heading_deg = _angle_deg(row, "heading")
        if first is None or second is None or heading_deg is None or not (first or second):
            return None
        if place == PROJECTED:
            first, second = LoggedTrack(self._settings.crs).geodetic(first, second, self.path)
        enu_from_body = attitude(heading_deg, _angle_deg(row, "pitch") or 0, _angle_deg(row, "roll") or 0)
        return Pose(first, second, depth_m, enu_from_body, row.optional("altitude"), self._sigma_m(row))

    def _sigma_m(self, row: Row) -> float | None:
        """Only a measured position comes with an uncertainty."""
        if "uncertainty" not in self.columns:
            return None
        with suppress(DiveError):  # it may be a grade, such as "good"
            if (sigma_m := row.optional("uncertainty") or 0) > 0:
                return sigma_m
        return self._settings.fix_sigma_m


def _angle_deg(row: Row, name: str) -> float | None:
    angle_deg = row.optional(name)
    if abs(angle_deg or 0) > MAX_ANGLE_DEG:
        raise DiveError(f"{row.place}: {name} is {row.cells[name]}, which is out of range")
    return angle_deg


def _depths_m(rows: Sequence[Row]) -> list[float]:
    """A row without a depth lies between its neighbours, and not at the surface."""
    stated = {index: abs(depth_m) for index, row in enumerate(rows) if (depth_m := row.optional("depth")) is not None}
    if not stated:
        return [0.0 for _ in rows]
    return np.interp(range(len(rows)), list(stated), list(stated.values())).tolist()


def _time_text(row: Row) -> str:
    """With the date, where that has a column of its own."""
    if "time" not in row.cells:
        return "" if row.is_blank("date") else row.cells["date"]
    if row.is_blank("time"):
        return ""
    if row.is_blank("date") or not times.TIME_OF_DAY.match(row.cells["time"]):
        return row.cells["time"]
    return f"{row.cells['date']} {row.cells['time']}"
