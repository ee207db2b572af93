"""The seabed around an object, from straight above, by which another pass can know it again."""

import cv2
import numpy as np

from seafind_ros.camera import lens
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.core.observations import Patch
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.geometry.transforms import apply

SIDE_PX, KNOTS = 64, 9  # the lens is smooth, so only a few points go through it
LENGTHS, MIN_SIDE_M = 3.5, 0.6  # a patch's side, in lengths of its object


def seabed_patch(decoded: DecodedFrame, box: SeabedBox) -> Patch | None:
    stereo_frame, pixels = decoded.stereo_frame, decoded.picture.pixels
    if stereo_frame.lens is None:
        return None
    side_m = max(LENGTHS * box.size_m[0], MIN_SIDE_M)
    steps_m = np.linspace(-0.5, 0.5, KNOTS) * side_m * (SIDE_PX - 1) / SIDE_PX
    east_m, north_m = np.meshgrid(steps_m, -steps_m)
    ground_m = np.column_stack([east_m.ravel(), north_m.ravel(), np.zeros(KNOTS**2)]) + box.centre_m
    rays = apply(np.linalg.inv(stereo_frame.local_from_camera), ground_m)
    if (rays[:, 2] <= 0).any():
        return None
    knots_px = lens.project(stereo_frame.lens, rays).reshape(KNOTS, KNOTS, 2) * pixels.shape[1::-1] - 0.5
    spread = np.array([[(SIDE_PX - 1) / (KNOTS - 1), 0, 0], [0, (SIDE_PX - 1) / (KNOTS - 1), 0]])
    points_px = cv2.warpAffine(knots_px.astype(np.float32), spread, (SIDE_PX,) * 2, borderMode=cv2.BORDER_REPLICATE)

    step_px = float(np.linalg.norm(points_px[SIDE_PX // 2, SIDE_PX // 2] - points_px[SIDE_PX // 2, SIDE_PX // 2 + 1]))
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), (0, 0), min(max(step_px / 2, 0.5), 8))
    is_inside = ((points_px > 0) & (points_px < np.subtract(pixels.shape[1::-1], 1))).all(axis=2)
    patch = np.where(is_inside, cv2.remap(grey, points_px, None, cv2.INTER_LINEAR).clip(1), 0)
    return Patch(cv2.imencode(".png", patch.astype(np.uint8))[1].tobytes(), side_m)
