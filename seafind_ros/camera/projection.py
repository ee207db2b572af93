"""From a region of the image to its box on the seabed."""

from dataclasses import dataclass
from functools import cached_property
from math import dist

import numpy as np

from seafind_ros.camera import lens, pictures
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.regions import Region
from seafind_ros.camera.stereo import StereoRange
from seafind_ros.core.arrays import Array
from seafind_ros.core.results import Detection
from seafind_ros.core.settings import Settings
from seafind_ros.geometry.boxes import Point, SeabedBox
from seafind_ros.geometry.coverage import CELL_M
from seafind_ros.navigation import frames

SEABED_SLOPE = 0.15  # one sigma: how far the seabed departs from level, away from the altimeter's spot
OUTLINE_SIGMA = 0.01  # of the range
ASSUMED_MOUNT_SIGMA_M = 0.7
LOWEST_RAY = 0.15  # sine of the shallowest angle at which a ray is followed to the seabed
FRAME = np.array([[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1], [0.5, 1], [0, 1], [0, 0.5]])
_CROSS = np.array([[0.45, 0.5], [0.55, 0.5], [0.5, 0.45], [0.5, 0.55]])


@dataclass(frozen=True)
class Footprint:
    box: SeabedBox
    range_m: float
    range_source: str


class Projection:
    """The seabed under one shot. Stereo is matched only if it is asked for."""

    def __init__(self, decoded: DecodedFrame, settings: Settings) -> None:
        self._decoded, self._stereo_frame, self._settings = decoded, decoded.stereo_frame, settings

    def on_level(self, places: Array, height_m: float | None) -> Array | None:
        """Where these places lie on a level seabed this far below the camera."""
        reach = self._reach(places)
        return None if reach is None or not height_m else self._stereo_frame.map_from_camera[:3, 3] + reach * height_m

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
        places_m = self.on_level((np.column_stack([columns, rows]) + 1) / valid.shape[::-1], height_m)
        if places_m is None:
            return ()
        cells, own = np.unique((places_m[:, :2] // CELL_M) @ [1, 1j], return_inverse=True)
        hidden = cells[np.bincount(own, ~valid[rows, columns]) > np.bincount(own) / 2]
        middles_m = (hidden + 0.5 + 0.5j) * CELL_M
        return tuple((middle.real, middle.imag, float(places_m[0, 2])) for middle in middles_m.tolist())

    def stereo_height_m(self, outline: Array) -> tuple[float, float] | None:
        """How far below the camera the surface within an outline lies, and the sigma of that."""
        stereo_frame = self._stereo_frame
        if not (
            stereo_frame.lens and self._stereo and (found := self._stereo.at(lens.rays(stereo_frame.lens, outline)))
        ):
            return None
        return float(
            stereo_frame.map_from_camera[2, 3] - frames.apply(stereo_frame.map_from_camera, found[0])[2]
        ), found[1]

    def footprint(self, outline: Array) -> Footprint | None:
        """None without a calibration or a range."""
        stereo_frame, camera_m = self._stereo_frame, self._stereo_frame.map_from_camera[:3, 3]
        if (reach := self._reach(outline)) is None:
            return None
        if found := self.stereo_height_m(outline):
            source, (height_m, height_sigma_m) = "stereo", found
        elif stereo_frame.seabed_m is not None:
            source, height_m = "altimeter", stereo_frame.altitude_m or 0.0
            from_spot_m = np.linalg.norm(camera_m + reach.mean(axis=0) * height_m - stereo_frame.seabed_m)
            height_sigma_m = np.hypot(0.03 * height_m, SEABED_SLOPE * from_spot_m)
        else:
            return None
        if height_m <= 0:
            return None

        off_nadir = np.linalg.norm(reach.mean(axis=0)[:2])
        attitude_sigma_rad = np.radians(self._settings.navigation.attitude_sigma_deg)
        errors_m = (
            height_sigma_m * off_nadir,
            height_m * (1 + off_nadir**2) * np.hypot(attitude_sigma_rad, OUTLINE_SIGMA),
            ASSUMED_MOUNT_SIGMA_M * stereo_frame.mount_assumed,
        )
        box = SeabedBox.around(camera_m + reach * height_m, float(np.linalg.norm(errors_m)))
        return Footprint(box, float(height_m * np.hypot(1, off_nadir)), source)

    def fits(self, region: Region, box: SeabedBox | None) -> bool:
        """Whether it may be of the size that is looked for. One that the frame's edge cuts is never too small."""
        camera, length_m = self._settings.camera, box.size_m[0] if box else None
        return length_m is None or (length_m <= camera.max_size_m and (region.cut or length_m >= camera.min_size_m))

    def detection(self, region: Region, footprint: Footprint | None, rarity: float, heat: Array) -> Detection:
        """`heat` is the frame's anomaly map, from 0 to 1."""
        stereo_frame, picture = self._stereo_frame, self._decoded.picture
        low, high = region.outline.min(axis=0), region.outline.max(axis=0)
        x0, y0, x1, y1 = (np.array([low, high]) * picture.size_px).ravel().tolist()
        box = footprint.box if footprint and stereo_frame.has_pose else None
        thumbnail, heatmap = pictures.thumbnails(picture.pixels, heat, low, high)
        return Detection(
            box_px=(x0, y0, x1, y1),
            score=region.score,
            rarity=rarity,
            cut=region.cut,
            thumbnail=thumbnail,
            heatmap=heatmap,
            range_source=footprint.range_source if footprint else "",
            range_m=footprint.range_m if footprint else None,
            size_m=footprint.box.size_m if footprint else None,
            box=box,
            earth=stereo_frame.anchor.locate(box) if box and stereo_frame.anchor else None,
        )

    def _reach(self, places: Array) -> Array | None:
        """Along each place's ray, for a metre of descent."""
        if self._stereo_frame.lens is None:
            return None
        directions = lens.rays(self._stereo_frame.lens, places) @ self._stereo_frame.map_from_camera[:3, :3].T
        if not (-directions[:, 2] > LOWEST_RAY * np.linalg.norm(directions, axis=1)).all():
            return None
        return directions / -directions[:, 2:]

    @cached_property
    def _stereo(self) -> StereoRange | None:
        rig, right = self._stereo_frame.rig, self._decoded.partner
        return StereoRange(rig, self._decoded.picture.pixels, right.picture.pixels) if rig and right else None
