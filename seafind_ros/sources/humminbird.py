"""Humminbird's side imaging. PINGVerter knows each model's records; they are walked here, so as to read past damage."""

from collections.abc import Iterator
from contextlib import redirect_stdout
from heapq import merge
from io import StringIO
from math import atan, degrees, tan
from pathlib import Path

import numpy as np
import pingverter

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import Side
from seafind_ros.sources.fishfinders import PINGVERTER_FAULTS, HalfPing, mercator_latitude_rad, stamp_ns, whole_pings
from seafind_ros.sources.log_entries import LoggedFix, LoggedPing
from seafind_ros.sources.names import printable
from seafind_ros.sources.packets import Damage, Framing, packets

BEAMS: dict[str, Side] = {"b002.son": "left", "b003.son": "right"}
MARKER = bytes.fromhex("c0deab21")
RADIUS_M, AXES_RATIO_SQUARED = 6_378_388.0, 1.0067642927  # positions are in a Mercator on the International ellipsoid
WATER_DEG_C = 10.0  # for the speed of sound. The recording does not hold it.


def read_humminbird(path: Path, _frequency_khz: float, damage: Damage) -> Iterator[LoggedPing]:
    """`path` is any of the recording's .SON files."""
    beams = {BEAMS[file.name.lower()]: file for file in sorted(path.parent.iterdir()) if file.name.lower() in BEAMS}
    if not beams:
        raise DiveError(f"{printable(path.parent)} holds no side imaging, which is in B002.SON and B003.SON")
    unit = _unit(_summary_file(path.resolve().parent), max(beams.values(), key=lambda file: file.stat().st_size))
    sides = (_half_pings(file, side, unit, damage) for side, file in beams.items())
    yield from whole_pings(merge(*sides, key=lambda half: half.fix.time_ns), damage)


def _summary_file(folder: Path) -> Path:
    """Beside the folder and named like it, as on the unit's card; or else in it."""
    for file in (*folder.parent.glob("*.[Dd][Aa][Tt]"), *sorted(folder.glob("[!.]*.[Dd][Aa][Tt]"))):
        if file.stem == folder.name or file.parent == folder:
            return file
    raise DiveError(f"{printable(folder)} lacks its {printable(folder.name)}.DAT: copy that from the unit's card too")


def _unit(summary: Path, beam: Path) -> pingverter.hum:
    """With the recording's start, its sample spacing and the layout of its records."""
    unit = pingverter.hum(str(summary))
    unit.tempC = WATER_DEG_C / 10
    try:
        with redirect_stdout(StringIO()):
            unit._getHumDatStruct()
            if unit.isOnix:
                unit._decodeOnix()
            else:
                unit._getHumdat()
            unit.frame_header_size = unit._cntHead(str(beam))
            unit._getHeadStruct()
        is_known = unit.son_struct.itemsize == unit.frame_header_size
    except PINGVERTER_FAULTS:
        is_known = False
    if not is_known:
        raise DiveError(f"{printable(summary)} or {beam.name} is damaged, or from a model that PINGVerter cannot read")
    return unit


def _half_pings(path: Path, side: Side, unit: pingverter.hum, damage: Damage) -> Iterator[HalfPing]:
    layout = unit.son_struct
    framing = Framing(
        MARKER, layout.itemsize, lambda start: layout.itemsize + int(np.frombuffer(start, layout)["ping_cnt"][0])
    )
    for packet in packets(path, 0, framing, damage):
        header = np.frombuffer(packet, layout, 1)[0]
        latitude_rad = atan(AXES_RATIO_SQUARED * tan(mercator_latitude_rad(int(header["utm_n"]), RADIUS_M)))
        time_ns = stamp_ns(unit.humDat.get("unix_time", 0), int(header["time_s"]))
        fix = LoggedFix(time_ns, degrees(int(header["utm_e"]) / RADIUS_M), degrees(latitude_rad))
        samples = np.frombuffer(packet, np.uint8, offset=layout.itemsize)
        yield HalfPing(side, fix, int(header["inst_dep_m"]) / 10, float(unit.pixM), samples)
