"""Pings in, swaths out."""

from seafind_ros.core.records import SIDES, Ping
from seafind_ros.core.settings import Settings
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sidescan.preprocessing.ground_range import GroundRangePing, SlantRangeCorrector
from seafind_ros.sidescan.preprocessing.swaths import Swath, SwathWindow


class SwathBuilder:
    """`live` swaths are for comparing, and overlap much. The others are for storing as a baseline."""

    def __init__(self, settings: Settings, navigator: Navigator, *, live: bool) -> None:
        self.corrector = SlantRangeCorrector(settings, navigator)
        self._sides = {side: SwathWindow(navigator, settings.sidescan.resolution_m, live=live) for side in SIDES}

    def add(self, ping: Ping) -> list[Swath]:
        return self._gathered(self.corrector.add(ping))

    def flush(self) -> list[Swath]:
        swaths = self._gathered(self.corrector.flush())
        for side in self._sides.values():
            swaths += side.flush()
        return swaths

    def remarks(self) -> list[str]:
        """What was left out or repaired."""
        remarks = []
        if count := self.corrector.unplaced:
            remarks.append(f"{count} half pings had no pose or no bottom, and were left out")
        if count := self.corrector.bottom.repicked:
            remarks.append(f"the echoes contradict the altitude of {count} half pings, so it was picked again")
        return remarks

    def _gathered(self, pings: list[GroundRangePing]) -> list[Swath]:
        return [swath for ping in pings for swath in self._sides[ping.side].add(ping)]
