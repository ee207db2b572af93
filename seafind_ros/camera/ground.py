"""From a region of the image to its box on the seabed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.camera import lens
from seafind_ros.camera.exposure import Exposure
from seafind_ros.camera.stereo import StereoRange
from seafind_ros.errors import MessageError
from seafind_ros.navigation import frames
from seafind_ros.navigation.boxes import SeabedBox

SEABED_SLOPE = 0.15  # one sigma: how far the seabed departs from level, away from the altimeter's spot
OUTLINE_SIGMA = 0.01  # of the range
ASSUMED_MOUNT_SIGMA_M = 0.7
LOWEST_RAY = 0.15  # sine of the shallowest angle at which a ray is followed to the seabed


@dataclass(frozen=True)
class Footprint:
    box: SeabedBox
    range_m: float
    range_source: str


class Ground:
    """The seabed under one exposure. Stereo is matched only if a region is asked about."""

    def __init__(self, exposure: Exposure, picture: Array, attitude_sigma_deg: float) -> None:
        self._exposure, self._picture = exposure, picture
        self._attitude_sigma_rad = np.radians(attitude_sigma_deg)
        self.fault: MessageError | None = None

    def footprint(self, outline: Array) -> Footprint | None:
        """None without a calibration or a range."""
        exposure = self._exposure
        if exposure.lens is None:
            return None
        rays = lens.rays(exposure.lens, outline)
        camera_m, directions = exposure.map_from_camera[:3, 3], rays @ exposure.map_from_camera[:3, :3].T
        if not (-directions[:, 2] > LOWEST_RAY * np.linalg.norm(directions, axis=1)).all():
            return None
        reach = directions / -directions[:, 2:]  # along each ray, for a metre of descent

        if self._stereo and (found := self._stereo.at(rays)):
            source, height_sigma_m = "stereo", found[1]
            height_m = camera_m[2] - frames.apply(exposure.map_from_camera, found[0])[2]
        elif exposure.seabed_m is not None:
            source, height_m = "altimeter", exposure.altitude_m or 0.0
            from_spot_m = np.linalg.norm(camera_m + reach.mean(axis=0) * height_m - exposure.seabed_m)
            height_sigma_m = np.hypot(0.03 * height_m, SEABED_SLOPE * from_spot_m)
        else:
            return None
        if height_m <= 0:
            return None

        off_nadir = np.linalg.norm(reach.mean(axis=0)[:2])
        errors_m = (
            height_sigma_m * off_nadir,
            height_m * (1 + off_nadir**2) * np.hypot(self._attitude_sigma_rad, OUTLINE_SIGMA),
            ASSUMED_MOUNT_SIGMA_M * exposure.mount_assumed,
        )
        box = SeabedBox.around(camera_m + reach * height_m, float(np.linalg.norm(errors_m)))
        return Footprint(box, float(height_m * np.hypot(1, off_nadir)), source)

    @cached_property
    def _stereo(self) -> StereoRange | None:
        rig, right = self._exposure.rig, self._exposure.right
        try:
            return StereoRange(rig, self._picture, right.decode().pixels) if rig and right else None
        except MessageError as error:  # the left frame is still worth having
            self.fault = MessageError(f"right frame {right.name if right else ''}: {error}")
            return None
