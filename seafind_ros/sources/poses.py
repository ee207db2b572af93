"""Where each picture of a folder was taken: from an ACFR pose file, a navigation table, or the picture's own tags."""

import re
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path, PureWindowsPath

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import read_text
from seafind_ros.core.records import LOGGED_BODY, SECOND_NS, Altitude, Record
from seafind_ros.navigation import frames
from seafind_ros.sources.logged import LoggedTrack, attitude
from seafind_ros.sources.table import Row, read_table

ACFR_POSES, ACFR_FIELDS = "stereo_pose_est.data", 13
_STAMP = re.compile(r"(\d{8})[_T-](\d{6})[_.](\d{3})")
_PLACES = (("latitude", "longitude"), ("easting", "northing"))


@dataclass(frozen=True)
class Pose:
    """Of the vehicle. It belongs to the pictures that it names, or else to a time."""

    names: tuple[str, ...]  # without their suffixes: left, and perhaps right
    stamp_ns: int | None
    at_m: Array
    depth_m: float
    turn: Rotation
    altitude_m: float | None  # straight down

    def records(self, stamp_ns: int, plane: LoggedTrack) -> list[Record]:
        beam_m = (self.altitude_m or 0) / max(self.turn.as_matrix()[2, 2], 0.2)
        records = plane.records(stamp_ns, self.at_m, self.depth_m, self.turn)
        if 0 < beam_m < np.inf:
            records.append(Altitude(stamp_ns, LOGGED_BODY, beam_m))
        return records


def stem(name: str) -> str:
    """A picture is often converted after its name was logged, so neither its suffix nor its case counts."""
    return re.sub(r"\.[a-z]{3,4}$", "", PureWindowsPath(name).name.lower())


def stamp_in_name(name: str) -> int | None:
    if not (found := _STAMP.search(name)):
        return None
    try:
        moment = datetime.strptime(f"{found[1]}{found[2]}+0000", "%Y%m%d%H%M%S%z")
    except ValueError:
        return None
    return int(moment.timestamp()) * SECOND_NS + int(found[3]) * 1_000_000


def acfr_poses(path: Path, plane: LoggedTrack) -> list[Pose]:
    """They are the left camera's, in north, east and down; so the vehicle is taken to be where the camera is."""
    poses = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (fields := line.split()) and not fields[0].startswith(("%", "ORIGIN")):
            try:
                numbers = np.array([*fields[1:10], fields[ACFR_FIELDS - 1]], float)
            except (ValueError, IndexError):
                raise DiveError(f"{path}, line {number}: a pose needs {ACFR_FIELDS} fields, as in version 2") from None
            time_s, latitude, longitude, _, _, depth_m, *angles, altitude_m = numbers.tolist()
            if not (np.abs(numbers[:-1]).max() < 2**31 and abs(latitude) <= 90 and time_s >= 0):  # noqa: PLR2004
                raise DiveError(f"{path}, line {number}: the pose is impossible")
            ned_from_camera = Rotation.from_euler("xyz", angles).as_matrix()
            turn = Rotation.from_matrix(frames.ENU_FROM_NED[:3, :3] @ ned_from_camera @ frames.CAMERA_DOWN[:3, :3].T)
            names, stamp_ns = (stem(fields[10]), stem(fields[11])), round(time_s * 1e6) * 1000
            poses.append(Pose(names, stamp_ns, plane.metres(latitude, longitude), depth_m, turn, altitude_m))
    if not poses:
        raise DiveError(f"{path} holds no pose")
    return poses


def table_poses(path: Path, plane: LoggedTrack) -> list[Pose]:
    """Rows without a position or a heading are left out."""
    columns, rows = read_table(path, *((key, *place) for key in ("frame", "time") for place in _PLACES))
    if "heading" not in columns:
        raise DiveError(f"{path} has positions but no heading column, without which no box can be placed")
    place, poses = _PLACES[not {"latitude", "longitude"} <= columns], []
    for row in rows:
        first, second, heading_deg = map(row.optional, (*place, "heading"))
        if first is None or second is None or heading_deg is None or not (first or second):
            continue
        numbers = tuple(map(row.number, place))
        at_m = plane.metres(*(numbers if place == _PLACES[0] else plane.geodetic(numbers[0], numbers[1], path)))
        turn = attitude(heading_deg, row.optional("pitch") or 0, row.optional("roll") or 0)
        # Spreadsheets round times, so they are used only where there are no names to go by.
        names, stamp_ns = ((stem(row.cells.get("frame", "")),), None) if "frame" in columns else ((), _time_ns(row))
        poses.append(Pose(names, stamp_ns, at_m, abs(row.optional("depth") or 0), turn, row.optional("altitude")))
    return poses


def _time_ns(row: Row) -> int:
    text = row.cells.get("time", "")
    if not re.match(r"\d{4}-", text):
        return round(row.number("time") * 1e6) * 1000
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        raise DiveError(
            f"{row.place}: time is {text!r}; give seconds since 1970, or 2021-04-30T01:02:03.400Z"
        ) from None
    return round(moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() * 1e6) * 1000


def tagged_pose(path: Path, plane: LoggedTrack) -> tuple[Pose, tuple[int, int], Array] | None:
    """For a GeoTIFF: pose, size and matrix of a camera that would have taken it, from as high up as it is wide."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return None
    from seafind_ros.sources.raster import Raster  # noqa: PLC0415 (no vehicle needs rasterio)

    try:
        raster = Raster(path)
    except DiveError:
        return None  # it is reported when it is decoded
    with closing(raster):
        if not raster.georeferenced:
            return None
        size_px = np.array(raster.shape[::-1])
        middle = (size_px - 1) / 2
        centre, right, down = (
            plane.metres(*at) for at in raster.geodetic(middle + np.array([[0, 0], [1, 0], [0, 1]]) * size_px)
        )
    across, along = complex(*(right - centre)), complex(*(down - centre))
    if not (aspect := (along / (across or 1) * 1j).real) > 0:
        raise DiveError(f"{path} has a transform that mirrors or flattens the picture")
    matrix = np.array([[size_px[0], 0, middle[0]], [0, size_px[1] / aspect, middle[1]], [0, 0, 1]])
    turn = Rotation.from_euler("z", np.angle(across * 1j))
    return Pose((), None, centre, -abs(across), turn, abs(across)), (int(size_px[0]), int(size_px[1])), matrix
