"""Sensor records in, swaths out."""

from seafind_ros.core.records import SIDES, Ping, Record
from seafind_ros.core.settings import Settings
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sidescan.preprocessing.ground_range import GroundRangePing, SlantRangeCorrector
from seafind_ros.sidescan.preprocessing.swaths import Swath, SwathWindow


class SwathBuilder:
    """`live` swaths are for comparing, and overlap much. The others are for storing as a baseline."""

    def __init__(self, settings: Settings, *, live: bool) -> None:
        self.navigator, self.paused = Navigator(settings), settings.sidescan.paused
        self.corrector = SlantRangeCorrector(settings, self.navigator)
        self._sides = {side: SwathWindow(self.navigator, settings.sidescan.resolution_m, live=live) for side in SIDES}

    def add(self, record: Record) -> list[Swath]:
        if isinstance(record, Ping):
            return [] if self.paused else self._gathered(self.corrector.add(record))
        self.navigator.add(record)
        return []

    def flush(self) -> list[Swath]:
        return self._gathered(self.corrector.flush()) + [
            swath for side in self._sides.values() for swath in side.flush()
        ]

    def _gathered(self, lines: list[GroundRangePing]) -> list[Swath]:
        return [swath for line in lines for swath in self._sides[line.side].add(line)]

    def lack(self, swaths: int) -> str:
        """Why a whole dive, which gave this many swaths, shows no seabed that can be found again."""
        if not swaths:
            return "the pings cover no ground: they had no pose or no bottom, or the vehicle did not move"
        return (
            ""
            if self.navigator.tie.origin
            else "the pings cannot be placed: there was no fix, and navigation.datum is not set"
        )
