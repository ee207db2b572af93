"""Which of the calibration files beside a folder's images are its cameras'."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import SIDES, Side
from seafind_ros.sources.calibration import Lens, read_calibration
from seafind_ros.sources.names import listed, words

# OpenCV states a baseline in the units of the chessboard's squares. Outside these, they were not metres.
MIN_BASELINE_M, MAX_BASELINE_M = 0.005, 2.0


@dataclass(frozen=True)
class Rig:
    lenses: dict[Side, Lens]

    def left_from_right(self) -> Array | None:
        """None unless both cameras are placed, a likely distance apart."""
        poses = [lens.intrinsics.rig_from_camera for lens in self.lenses.values()]
        if len(poses) < len(SIDES) or poses[0] is None or poses[1] is None:
            return None
        left_from_right = np.linalg.inv(poses[0]) @ poses[1]
        return left_from_right if MIN_BASELINE_M < np.linalg.norm(left_from_right[:3, 3]) < MAX_BASELINE_M else None


def find_rig(root: Path, files: list[Path], image_px: tuple[int, int] | None, searched_side: Side) -> Rig:
    """`searched_side` is the right in a folder of nothing but the right camera's pictures."""
    rights = _distinct([path for path in files if _is_of_right_camera(path, root)])
    lefts = _distinct([path for path in files if not _is_of_right_camera(path, root)])
    if rights and (not lefts or searched_side == "right"):
        lefts = rights
        rights = []
    if len(lefts) > 1 or len(rights) > 1:
        raise DiveError(
            f"several calibrations fit: {listed(lefts + rights, root)}; choose with --set camera.calibration=FILE"
        )
    lenses = [lens for path in (*lefts, *rights) for lens in read_calibration(path, image_px)]
    if searched_side == "right":
        lenses = lenses[-1:]
    return Rig(dict(zip(SIDES, lenses, strict=False)))


def named_rig(path: Path, image_px: tuple[int, int] | None) -> Rig:
    """A left camera's file brings the right camera's with it, if that lies beside it."""
    lenses = read_calibration(path, image_px)
    right_name = path.name.replace("left", "right").replace("Left", "Right").replace("LEFT", "RIGHT")
    if right_name != path.name and path.with_name(right_name).is_file():
        lenses += read_calibration(path.with_name(right_name), image_px)
    return Rig(dict(zip(SIDES, lenses, strict=False)))


def _is_of_right_camera(path: Path, root: Path) -> bool:
    own = words(str(path.relative_to(root)) if path.is_relative_to(root) else path.name)
    return path.suffix.lower() != ".calib" and "left" not in own and not {"right", "r"}.isdisjoint(own)


def _distinct(paths: list[Path]) -> list[Path]:
    """Each leg's folder may hold a copy of the one calibration."""
    return list({path.read_bytes(): path for path in reversed(paths)}.values())[::-1]
