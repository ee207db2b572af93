"""A georeferenced frame, as the picture that a level camera would have taken from as high up as the frame is wide."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.errors import DiveError
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.sources.lenses import Intrinsics
from seafind_ros.sources.poses import Pose


@dataclass(frozen=True)
class VirtualCamera:
    pose: Pose
    intrinsics: Intrinsics


def virtual_camera(path: Path, sigma_m: float) -> VirtualCamera | None:
    """None for any picture that is not a GeoTIFF."""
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
        height, width = raster.shape
        middle_px = np.array([width - 1, height - 1]) / 2
        centre, *ends = raster.geodetic(middle_px + np.array([[0, 0], [width, 0], [0, height]]))

    # The frame's top and left edges on the ground, in metres east and north.
    across_m, down_m = LocalPlane(*centre).metres(np.array(ends))
    width_m = float(np.linalg.norm(across_m))
    area_m2 = across_m[1] * down_m[0] - across_m[0] * down_m[1]
    if not area_m2 > 0:
        raise DiveError(f"{path} has a transform that mirrors or flattens the picture")
    matrix = np.array([[width, 0, middle_px[0]], [0, height * width_m**2 / area_m2, middle_px[1]], [0, 0, 1]])
    enu_from_body = Rotation.from_euler("z", np.arctan2(across_m[0], -across_m[1]))
    pose = Pose(float(centre[0]), float(centre[1]), -width_m, enu_from_body, width_m, sigma_m)
    return VirtualCamera(pose, Intrinsics((width, height), matrix, np.zeros(0)))
