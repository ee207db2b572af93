"""A folder's camera calibration: ACFR's .calib, or the YAML that ROS's calibration tools write."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import read_text
from seafind_ros.navigation.frames import rigid

CALIB_NUMBERS = 27  # for each camera: its size, matrix, four terms of distortion, rotation and translation


@dataclass(frozen=True)
class Lens:
    size_px: tuple[int, int]
    matrix: Array
    distortion: Array
    model: str
    left_from_camera: Array


def is_calibration(path: Path) -> bool:
    return path.suffix.lower() == ".calib" or (
        path.suffix.lower() in (".yaml", ".yml") and "camera_matrix" in read_text(path)
    )


def read_calibration(path: Path) -> list[Lens]:
    """The left or only camera's lens, then perhaps the right's."""
    if not (text := read_text(path)).strip():
        raise DiveError(f"the calibration {path} is empty")
    try:
        lenses = _acfr(text) if path.suffix.lower() == ".calib" else [_ros(yaml.safe_load(text))]
    except (ValueError, KeyError, TypeError, IndexError, OverflowError, RecursionError, yaml.YAMLError) as error:
        raise DiveError(f"{path} is not a readable calibration: {' '.join(str(error).split())}") from None
    for lens in lenses:
        finite = np.isfinite([*lens.matrix.flat, *lens.distortion, *lens.left_from_camera.flat]).all()
        turned = finite and np.isclose(np.linalg.det(lens.left_from_camera), 1, atol=0.01)
        if not (turned and min(*lens.size_px, *lens.matrix.diagonal()) > 0):
            raise DiveError(f"{path} holds an impossible size, focal length or rotation")
    return lenses


def _acfr(text: str) -> list[Lens]:
    count, *numbers = map(float, text.split())
    if count not in (1, 2) or len(numbers) != count * CALIB_NUMBERS:
        raise ValueError(f"it should hold a count of cameras, then {CALIB_NUMBERS} numbers for each")
    lenses = []
    for size, matrix, distortion, turn, shift in (
        np.split(row, [2, 11, 15, 24]) for row in np.reshape(numbers, (int(count), -1))
    ):
        camera_from_left = turn.reshape(3, 3)
        left_from_camera = rigid(camera_from_left.T, -camera_from_left.T @ shift)
        lenses.append(
            Lens((int(size[0]), int(size[1])), matrix.reshape(3, 3), distortion, "plumb_bob", left_from_camera)
        )
    return lenses


def _ros(tree: dict[str, dict[str, list[float]]]) -> Lens:
    matrix, distortion = (
        np.array(list(map(float, tree[name]["data"]))) for name in ("camera_matrix", "distortion_coefficients")
    )
    size_px = int(tree["image_width"]), int(tree["image_height"])  # type: ignore[call-overload]
    return Lens(size_px, matrix.reshape(3, 3), distortion, str(tree.get("distortion_model") or "plumb_bob"), np.eye(4))
