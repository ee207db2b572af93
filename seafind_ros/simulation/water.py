"""What a camera sees between itself and the seabed."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.animals import fish, ray, squid
from seafind_ros.simulation.artefacts import disc
from seafind_ros.simulation.noise import any_colour
from seafind_ros.simulation.painting import Finish, paint

_SHAPES = {"fish": fish, "ray": ray, "squid": squid, "jellyfish": disc}


@dataclass(frozen=True)
class Swimmer:
    """It passes its place at `time_s`, on a straight course."""

    shape: str
    east_m: float
    north_m: float
    time_s: float
    length_m: float = 0.35
    above_m: float = 0.2
    speed_m_s: float = 0.4
    course_rad: float = 1.0

    @property
    def direction(self) -> Array:
        return np.array([np.cos(self.course_rad), np.sin(self.course_rad), 0])

    def place_m(self, time_s: float) -> Array:
        """East, north, and height above the seabed."""
        swum_m = self.speed_m_s * (time_s - self.time_s)
        return np.array([self.east_m, self.north_m, self.above_m]) + swum_m * self.direction

    def draw(self, picture: Array, centre_px: tuple[float, float], length_px: float, angle_rad: float) -> None:
        rng = np.random.default_rng(round(1000 * self.time_s))  # so that it is the same animal in every picture
        colour = 0.45 + 0.5 * any_colour(rng, 0.5)
        paint(rng, picture, _SHAPES[self.shape], centre_px, length_px, angle_rad, Finish(colour, colour * 0.5))


def add_backscatter(rng: Generator, picture: Array, count: float) -> None:
    """Specks close to the port, which the strobe turns into bright, blurred discs. No two pictures share one."""
    for _ in range(rng.poisson(count)):
        centre = (rng.uniform(0, 1, 2) * picture.shape[1::-1]).astype(int).tolist()
        radius = int(picture.shape[1] * rng.uniform(0.01, 0.06))
        glow = np.zeros(picture.shape[:2], np.float32)
        cv2.circle(glow, centre, radius, (rng.uniform(0.15, 0.5),), cv2.FILLED)
        picture += cv2.GaussianBlur(glow, (0, 0), 1.2)[..., None]
