"""The crab angle of a sonar whose heading is only its course, as the baseline shows it.

An error in heading swings each ping about its own foot. That shears a straight swath and rotates a turning one, so
no one transform of the picture undoes it: the pings are laid on the ground again at each angle that is tried.
"""

from dataclasses import dataclass
from math import radians

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.registration.references import Reference, best_fit_first, rigid_fit
from seafind_ros.sidescan.registration.rigid import EVEN_LEAD, RigidFit

MAX_CRAB_DEG = 25
ANGLES_DEG = range(-MAX_CRAB_DEG, MAX_CRAB_DEG + 1, 5)  # the rigid search covers those between
MAX_PASSES = 3
TURN_ERROR = 0.2  # of a swath's turn, by which a compass and the stamps of its readings may lag
SWINGS_DEG = (-14, -7, 7, 14)  # of the angle over one swath, as in a turn


@dataclass(frozen=True)
class _Trial:
    crab_deg: int
    swath: Swath
    reference: Reference
    fit: RigidFit

    @property
    def found(self) -> bool:
        return self.fit.lead >= EVEN_LEAD


class CrabAngle:
    def __init__(self) -> None:
        self._crab_deg = 0  # as last measured

    def corrected(
        self, swath: Swath, passes: list[Reference], shift_m: Array, reach_m: float
    ) -> tuple[Swath, list[Reference]]:
        """The swath at the angle that fits an earlier pass best, and the passes with that one first.

        A swath with a heading of its own stays as it is.
        """
        if (regridded := swath.regridded) is None:
            return swath, best_fit_first(swath.tile, passes, shift_m, reach_m)

        def trials(crab_deg: int, swing_deg: int, against: list[Reference]) -> list[_Trial]:
            yawed = regridded(radians(crab_deg - swing_deg / 2), radians(crab_deg + swing_deg / 2))
            return [_Trial(crab_deg, yawed, other, rigid_fit(yawed.tile, other, shift_m, reach_m)) for other in against]

        # Outwards from the last angle until one fits, and its neighbours have been tried too.
        alike = [reference for reference in passes if reference.alike][:MAX_PASSES]
        tried: list[_Trial] = []
        for crab_deg in sorted(ANGLES_DEG, key=lambda angle_deg: abs(angle_deg - self._crab_deg)):
            if tried and _best(tried).found and abs(crab_deg - _best(tried).crab_deg) > ANGLES_DEG.step:
                continue
            tried += trials(crab_deg, 0, alike)
        if tried:
            steady = _best(tried)
            for swing_deg in SWINGS_DEG:
                tried += trials(steady.crab_deg, swing_deg, [steady.reference])
        if not tried or not (best := _best(tried)).found:
            return regridded(radians(self._crab_deg), radians(self._crab_deg)), passes
        self._crab_deg = best.crab_deg
        return best.swath, sorted(passes, key=lambda reference: reference is not best.reference)


def distortion_m(swath: Swath) -> float:
    """How far a wrong heading may have moved an object at half the range."""
    error_rad = radians(MAX_CRAB_DEG) if swath.regridded else TURN_ERROR * swath.turn_rad
    grid = swath.tile.grid
    return error_rad * grid.shape[1] * grid.resolution_m / 2


def _best(tried: list[_Trial]) -> _Trial:
    return max(tried, key=lambda trial: trial.fit.sigmas)
