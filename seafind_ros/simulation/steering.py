"""A simulated vehicle that goes where it is told, and the seabed of the example mission."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.geometry import transforms
from seafind_ros.simulation.sonar import Echoer, Sonar
from seafind_ros.simulation.survey import Survey, Target

MAX_SLOPE = 0.5  # metres of climb or dive for each metre ahead


class Course:
    """Waypoints in odometry, each with the time at which the vehicle is there. Past the last, it hovers."""

    def __init__(self, start_m: tuple[float, float, float]) -> None:
        self._times_s = np.zeros(1)
        self._points_m = np.array([start_m], float)
        self._yaw_rad = 0.0

    def follow(self, path_m: Array, time_s: float, speed_m_s: float) -> None:
        """Leave the present path at this time."""
        points_m = np.vstack([self.place_m(time_s), path_m])
        steps_m = np.linalg.norm(np.diff(points_m[:, :2], axis=0), axis=1)
        for index, step_m in enumerate(steps_m):
            rise_m = points_m[index + 1, 2] - points_m[index, 2]
            points_m[index + 1, 2] = points_m[index, 2] + np.clip(rise_m, -MAX_SLOPE * step_m, MAX_SLOPE * step_m)
        # Interpolation needs times that rise, even where two waypoints coincide.
        times_s = time_s + np.cumsum([0, *steps_m + 1e-6]) / speed_m_s
        past = self._times_s < time_s
        self._times_s = np.concatenate([self._times_s[past], times_s])
        self._points_m = np.vstack([self._points_m[past], points_m])

    def place_m(self, time_s: float) -> Array:
        return np.array([np.interp(time_s, self._times_s, column) for column in self._points_m.T])

    def yaw_rad(self, time_s: float) -> float:
        """Along the course. A vehicle that hovers keeps its last heading."""
        east_m, north_m, _ = self.place_m(time_s + 0.4) - self.place_m(time_s - 0.4)
        if east_m or north_m:
            self._yaw_rad = float(np.arctan2(north_m, east_m))
        return self._yaw_rad


@dataclass(frozen=True)
class Steered(Survey):
    """It steers by its own navigation, so the truth is its course less that navigation's error."""

    course: Course = field(default_factory=lambda: Course((0.0, 0.0, -15.0)))

    @property
    def duration_s(self) -> float:
        return 3600.0

    def map_from_body(self, time_s: float) -> Array:
        roll_rad, pitch_rad = 0.04 * np.sin(1.9 * time_s), 0.03 * np.sin(1.2 * time_s)
        attitude = Rotation.from_euler("xyz", [roll_rad, pitch_rad, self.course.yaw_rad(time_s)])
        position_m = self.course.place_m(time_s) - self.drift_m(time_s) - [*self.bias_m, 0]
        return transforms.rigid(attitude.as_matrix(), position_m)


_KNOWN = (Echoer("box", 8, 14), Echoer("disc", 33, -17), Echoer("cylinder", 40, 18, 1.6))
NEW = Target("cylinder", 20.0, 12.0, 1.0, (0.3, 0.45, 0.55), fouled=0.15)
EARLIER = Survey(
    sonar=Sonar(_KNOWN), camera=False, lines=1, line_length_m=50, speed_m_s=1.5, altitude_m=5, start_m=(-6.4, 0), seed=1
)


def repeat() -> Steered:
    """Its navigation is 8 m from the earlier dive's, drifts by 0.5%, and has a fix only at the start."""
    sonar = Sonar(objects=(*_KNOWN, Echoer(NEW.shape, NEW.east_m, NEW.north_m, NEW.length_m, 0.4)))
    return Steered(
        targets=(NEW,),
        habitats=("sand",),
        lines=1,
        line_length_m=1,
        patch_m=(NEW.east_m, NEW.north_m),
        speed_m_s=1.5,
        drift=0.005,
        fixes=False,
        bias_m=(6.4, -4.8),
        sonar=sonar,
    )
