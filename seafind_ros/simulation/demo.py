"""The demo's two dives: a sidescan survey, and a repeat of it with the camera too."""

from dataclasses import replace
from pathlib import Path

from seafind_ros.simulation.recording import true_position, write_bag
from seafind_ros.simulation.sonar import Echoer, Sonar
from seafind_ros.simulation.survey import Survey, Target

STAYS = Echoer("disc", 5.5, 9.0, 1.0, 0.3)
GOES = Echoer("box", 2.5, 7.0, 1.0, 0.3)
COMES = Echoer("cylinder", 4.0, -5.0, 1.4, 0.3)
_SONAR = Sonar((STAYS, GOES), range_m=14, samples=400, extent_m=50)
EARLIER = Survey(sonar=_SONAR, camera=False, seed=8)
REPEAT = Survey(sonar=replace(_SONAR, objects=(STAYS, COMES)))


def truths() -> list[tuple[str, str, float, float]]:
    """Kind, shape, latitude and longitude of every object that the demo should find."""
    things: list[tuple[str, Target | Echoer]] = [("anomaly", target) for target in REPEAT.targets]
    return [
        (kind, thing.shape, *true_position(REPEAT, thing.east_m, thing.north_m))
        for kind, thing in (*things, ("appeared", COMES), ("disappeared", GOES))
    ]


def write_dives(folder: Path) -> tuple[Path, Path]:
    write_bag(EARLIER, folder / "earlier")
    write_bag(REPEAT, folder / "dive")
    return folder / "earlier", folder / "dive"
