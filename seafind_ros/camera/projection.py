"""From a region of the image to its box on the seabed. Points of the image are in normalised coordinates."""

from dataclasses import dataclass
from functools import cached_property
from math import dist

import numpy as np

from seafind_ros.camera import lens, pictures
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.patches import seabed_patch
from seafind_ros.camera.regions import Region
from seafind_ros.camera.stereo import StereoRange
from seafind_ros.camera.sync import StereoFrame
from seafind_ros.camera.threshold import object_log_odds
from seafind_ros.core.arrays import Array
from seafind_ros.core.observations import Observation
from seafind_ros.core.settings import Settings
from seafind_ros.geometry import transforms
from seafind_ros.geometry.boxes import Point, SeabedBox
from seafind_ros.geometry.coverage import CELL_M
from seafind_ros.navigation.mounts import MIN_RAY_SINE

SEABED_SLOPE = 0.15  # one sigma: how far the seabed departs from level, away from the altimeter's spot
OUTLINE_SIGMA = 0.01  # of the range
ALTIMETER_SIGMA = 0.03  # of the altitude
FRAME = np.array([[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1], [0.5, 1], [0, 1], [0, 0.5]])  # its outline
_CROSS = np.array([[0.45, 0.5], [0.55, 0.5], [0.5, 0.45], [0.5, 0.55]])  # a tenth of the frame each way


@dataclass(frozen=True)
class Footprint:
    box: SeabedBox
    range_m: float
    range_source: str


def ground_outline_m(stereo_frame: StereoFrame, height_m: float | None) -> Array | None:
    """The ground that a frame shows, in the local frame. None without a pose, a calibration or a height."""
    if not stereo_frame.has_pose:
        return None
    return _on_level(stereo_frame, FRAME, height_m)


def _on_level(stereo_frame: StereoFrame, points: Array, height_m: float | None) -> Array | None:
    rays = _descending_rays(stereo_frame, points)
    if rays is None or not height_m:
        return None
    return stereo_frame.local_from_camera[:3, 3] + rays * height_m


def _descending_rays(stereo_frame: StereoFrame, points: Array) -> Array | None:
    """Each point's ray in the local frame, scaled to descend one metre. None if any is too shallow to follow."""
    if stereo_frame.lens is None:
        return None
    directions = lens.rays(stereo_frame.lens, points) @ stereo_frame.local_from_camera[:3, :3].T
    if not (-directions[:, 2] > MIN_RAY_SINE * np.linalg.norm(directions, axis=1)).all():
        return None
    return directions / -directions[:, 2:]


class Projection:
    """The seabed under one frame. Stereo is matched only if it is asked for."""

    def __init__(self, decoded: DecodedFrame, settings: Settings) -> None:
        self._decoded = decoded
        self._stereo_frame = decoded.stereo_frame
        self._settings = settings

    def on_level(self, points: Array, height_m: float | None) -> Array | None:
        """Where these points lie on a level seabed this far below the camera."""
        return _on_level(self._stereo_frame, points, height_m)

    def level_box(self, outline: Array, height_m: float | None) -> SeabedBox | None:
        outline_m = self.on_level(outline, height_m)
        return None if outline_m is None else SeabedBox.around(outline_m, 0)

    def length_m(self, height_m: float | None) -> float | None:
        """How much ground the frame's longer side takes in, at the scale of its middle."""
        ends_m = self.on_level(_CROSS, height_m)
        return None if ends_m is None else 10 * max(dist(*ends_m[:2]), dist(*ends_m[2:]))

    def hidden_cells(self, valid: Array, height_m: float | None) -> tuple[Point, ...]:
        """The middle of each cell of coverage whose ground the mask mostly hides."""
        if valid.all():
            return ()
        rows, columns = np.mgrid[: len(valid) : 2, : valid.shape[1] : 2].reshape(2, -1)
        points_m = self.on_level((np.column_stack([columns, rows]) + 1) / valid.shape[::-1], height_m)
        if points_m is None:
            return ()
        # As complex numbers, the cells' columns and rows sort together.
        cells, cell_of_point = np.unique((points_m[:, :2] // CELL_M) @ [1, 1j], return_inverse=True)
        hidden = cells[np.bincount(cell_of_point, ~valid[rows, columns]) > np.bincount(cell_of_point) / 2]
        middles_m = (hidden + 0.5 + 0.5j) * CELL_M
        return tuple((middle.real, middle.imag, float(points_m[0, 2])) for middle in middles_m.tolist())

    def stereo_height_m(self, outline: Array) -> tuple[float, float] | None:
        """How far below the camera the surface within an outline lies, and the sigma of that."""
        if self._stereo_frame.lens is None or self._stereo is None:
            return None
        measured = self._stereo.at(lens.rays(self._stereo_frame.lens, outline))
        if measured is None:
            return None
        point_m, sigma_m = measured
        local_from_camera = self._stereo_frame.local_from_camera
        return float(local_from_camera[2, 3] - transforms.apply(local_from_camera, point_m)[2]), sigma_m

    def footprint(self, outline: Array) -> Footprint | None:
        """None without a calibration or a range."""
        stereo_frame = self._stereo_frame
        camera_m = stereo_frame.local_from_camera[:3, 3]
        rays = _descending_rays(stereo_frame, outline)
        if rays is None:
            return None
        if found := self.stereo_height_m(outline):
            source = "stereo"
            height_m, height_sigma_m = found
        elif stereo_frame.seabed_m is not None:
            source = "altimeter"
            height_m = stereo_frame.altitude_m or 0.0
            from_spot_m = np.linalg.norm(camera_m + rays.mean(axis=0) * height_m - stereo_frame.seabed_m)
            height_sigma_m = np.hypot(ALTIMETER_SIGMA * height_m, SEABED_SLOPE * from_spot_m)
        else:
            return None
        if height_m <= 0:
            return None

        off_nadir = np.linalg.norm(rays.mean(axis=0)[:2])
        attitude_sigma_rad = np.radians(self._settings.navigation.attitude_sigma_deg)
        errors_m = (
            height_sigma_m * off_nadir,
            height_m * (1 + off_nadir**2) * np.hypot(attitude_sigma_rad, OUTLINE_SIGMA),
            stereo_frame.shared_sigma_m,
        )
        box = SeabedBox.around(camera_m + rays * height_m, float(np.linalg.norm(errors_m)))
        return Footprint(box, float(height_m * np.hypot(1, off_nadir)), source)

    def fits(self, region: Region, box: SeabedBox | None) -> bool:
        """Whether it may be of the size that is looked for. One that the frame's edge cuts is never too small."""
        if box is None:
            return True
        camera = self._settings.camera
        length_m = box.size_m[0]
        return length_m <= camera.max_size_m and (region.cut or length_m >= camera.min_size_m)

    def detection(self, region: Region, footprint: Footprint | None, rarity: float, heat: Array) -> Observation:
        """`heat` is the frame's anomaly map, from 0 to 1."""
        stereo_frame = self._stereo_frame
        picture = self._decoded.picture
        low, high = region.outline.min(axis=0), region.outline.max(axis=0)
        x0, y0, x1, y1 = (np.array([low, high]) * picture.size_px).ravel().tolist()
        box = footprint.box if footprint and stereo_frame.has_pose else None
        thumbnail, heatmap = pictures.thumbnails(picture.pixels, heat, low, high)
        return Observation(
            box_px=(x0, y0, x1, y1),
            score=region.score,
            rarity=rarity,
            log_odds=object_log_odds(rarity),
            cut=region.cut,
            thumbnail=thumbnail,
            heatmap=heatmap,
            range_source=footprint.range_source if footprint else "",
            range_m=footprint.range_m if footprint else None,
            size_m=footprint.box.size_m if footprint else None,
            box=box,
            shared_sigma_m=stereo_frame.shared_sigma_m,
            patch=seabed_patch(self._decoded, box) if box and not region.cut else None,
            earth=stereo_frame.earth.locate(box) if box and stereo_frame.earth else None,
        )

    @cached_property
    def _stereo(self) -> StereoRange | None:
        rig = self._stereo_frame.rig
        right = self._decoded.partner
        return StereoRange(rig, self._decoded.picture.pixels, right.picture.pixels) if rig and right else None
