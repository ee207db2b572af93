"""Sidescan pictures of plain blocks on speckle, made without the renderer that the target network was trained on."""

import cv2
import numpy as np

USUAL = 60.0
ALTITUDE_PX = 40


def seabed(shape, seed=0):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal(shape), (0, 0), 0.5)
    return (USUAL * np.exp(0.18 * grain / grain.std())).astype(np.float32)


def stand(intensity, centre_px, length_px, width_px, shadow_px):
    """A block that lies along the track, lit from the left."""
    x, y = centre_px
    rows = slice(y - length_px // 2, y + length_px // 2)
    far = x + width_px // 2
    intensity[rows, far - width_px : far] *= 3
    intensity[rows, far : far + shadow_px] *= 0.2
    return intensity


def as_waterfall(port, starboard):
    """Each side is given with x running away from the sonar."""
    sides = [np.where(np.arange(side.shape[1]) < ALTITUDE_PX, side / 30, side) for side in (port, starboard)]
    return np.hstack([sides[0][:, ::-1], sides[1]]).clip(0, 255).astype(np.uint8)


def with_one_to_port():
    """A waterfall of 400 x 160 with a target of 1.6 m at x = 79, y = 70."""
    return as_waterfall(stand(seabed((160, 200)), (120, 70), 16, 6, 20), seabed((160, 200), seed=1))
