"""What a dive holds, what will be used of it, what is missing, and what the checks of its navigation find."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.records import SECOND_NS, Altitude, Calibration, Fix, Frame, Mount, Odometry, Ping, Record
from seafind_ros.core.settings import MountSettings, Settings
from seafind_ros.navigation import axes
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sources.channels import ALTITUDE, CAMERA_INFO, CORRECTIONS, FIX, ODOMETRY, Channel, Dive
from seafind_ros.sources.dive import open_dive, with_progress

GAP_PERIODS = 3
_MISSING = {
    Calibration: "there is no calibration, so boxes will be in pixels only",
    Odometry: "there is no odometry, so nothing will have a position",
    Fix: "there is no fix: set navigation.datum, or contacts will have no latitude or longitude",
    Altitude: "there is no altitude, so range will come from stereo, or from the sonar's own bottom",
}

Kind = tuple[type, str]  # of a record, with its side


@dataclass(frozen=True)
class Inspection:
    rows: list[tuple[object, ...]]  # for each input: its source, messages, rate, gaps and the longest gap
    facts: list[str]
    unused: list[str]
    missing: list[str]  # and whatever else would cost a position, or had to be repaired
    config: str


class _Reading:
    """One pass through a dive, with the same navigator that a search would use."""

    def __init__(self, dive: Dive, settings: Settings, progress: Progress) -> None:
        self.navigator = Navigator(settings)
        self.stamps_ns = defaultdict[Kind, "array[int]"](lambda: array("q"))
        self.firsts: dict[Kind, Record] = {}
        self.faults: list[str] = []
        bad: list[str] = []
        try:
            for record in with_progress(dive, bad.append, progress, "Reading"):
                self._add(record)
        except DiveError as error:
            self.faults.append(str(error))
        self.navigator.flush()
        if bad:
            self.faults.append(f"{len(bad)} messages are bad, such as this on {bad[0]}")

    def has(self, kind: type) -> bool:
        return any(held is kind for held, _ in self.firsts)

    def _add(self, record: Record) -> None:
        kind = (type(record), getattr(record, "side", ""))
        self.stamps_ns[kind].append(getattr(record, "stamp_ns", 0))
        self.firsts.setdefault(kind, record)
        self.navigator.add(record)


def inspect_dive(path: Path, settings: Settings, progress: Progress = silent) -> Inspection:
    dive = open_dive(path, settings)
    reading = _Reading(dive, settings, progress)
    navigator = reading.navigator
    facts = [fact for record in reading.firsts.values() if (fact := _fact(record, navigator))]
    if reading.has(Odometry):
        facts.append(f"the vehicle ran {navigator.track.at().run_m:.0f} m")
    hints = _hints(reading, settings)
    missing = _missing(reading, dive, settings)
    if "sidescan.range_m" in hints:
        missing.append("the pings state no range: set sidescan.range_m")
    lenses = [record.remark for record in reading.firsts.values() if isinstance(record, Calibration) and record.remark]
    checks = [*navigator.remarks(), *navigator.clocks.remarks(), *navigator.mount_remarks(), *lenses]
    return Inspection(
        [
            (channel.topic, source, *_rhythm(reading.stamps_ns[_kind(channel)]))
            for channel, source in dive.sources.items()
        ],
        facts,
        dive.unused,
        list(dict.fromkeys([*missing, *checks, *dive.remarks, *reading.faults])),
        _config(dive, settings, hints, ned=navigator.is_unnamed_ned),
    )


def _missing(reading: _Reading, dive: Dive, settings: Settings) -> list[str]:
    wanted = dict(_MISSING)
    if not dive.frame_count:
        del wanted[Calibration]
    if settings.navigation.datum:
        del wanted[Fix]
    return [text for kind, text in wanted.items() if not reading.has(kind)]


def _hints(reading: _Reading, settings: Settings) -> dict[str, object]:
    """Settings that only the user can know, each with an example."""
    hints: dict[str, object] = {}
    for sensor in reading.navigator.doubted_mounts:
        hints[f"mounts.{sensor}"] = (MountSettings.model_fields[sensor].examples or [None])[0]
    for sensor, offset_s in reading.navigator.clocks.suggested_s.items():
        hints[f"clocks.{sensor}_s"] = round(offset_s, 2)
    if not (reading.has(Fix) or settings.navigation.datum):
        hints["navigation.datum"] = [0.0, 0.0]
    has_no_range = any(isinstance(record, Ping) and not record.step_m for record in reading.firsts.values())
    if has_no_range and not settings.sidescan.range_m:
        hints["sidescan.range_m"] = 50.0
    return hints


def _kind(channel: Channel) -> Kind:
    if channel.sensor == "navigation":
        return {ODOMETRY.topic: Odometry, FIX.topic: Fix, ALTITUDE.topic: Altitude}.get(channel.topic, Mount), ""
    if channel.sensor == "sidescan":
        return Ping, channel.side or "left"
    return Calibration if channel.type == CAMERA_INFO else Frame, channel.side or "left"


def _rhythm(stamps_ns: "array[int]") -> tuple[object, ...]:
    steps_s = np.diff(np.unique(stamps_ns)) / SECOND_NS
    if not len(steps_s):
        return len(stamps_ns), "", "", ""
    gaps_s = steps_s[steps_s > GAP_PERIODS * np.median(steps_s)]
    return len(stamps_ns), f"{1 / np.median(steps_s):.3g}", len(gaps_s), f"{gaps_s.max():.1f}" if len(gaps_s) else ""


def _fact(record: Record, navigator: Navigator) -> str:
    """Asking for a sensor's mount also checks it."""
    if isinstance(record, Frame):
        if record.side == "left" and navigator.frame_id:
            navigator.camera_mount(record.frame_id)
        return _frame_fact(record)
    if isinstance(record, Ping):
        navigator.sonar_mount(record.frame_id)
        reach = f", to {record.step_m * (record.first + len(record.samples)):.0f} m" if record.step_m else ""
        return f"the sonar gives {len(record.samples)} samples to the {record.side}{reach}"
    if isinstance(record, Odometry):
        is_ned = navigator.is_unnamed_ned or navigator.enu_from_map is axes.ENU_FROM_NED
        body = "FRD" if navigator.flu_from_body is axes.FLU_FROM_FRD else "FLU"
        own = f"the vehicle's {record.body_frame_id!r} as {body}"
        return f"odometry's frame {record.frame_id!r} is read as {'NED' if is_ned else 'ENU'}, and {own}"
    if isinstance(record, Fix):
        return f"the first fix is at {record.latitude:.6f}, {record.longitude:.6f}"
    return ""


def _frame_fact(frame: Frame) -> str:
    try:
        width, height = frame.decode().size_px
    except MessageError as error:
        return f"the {frame.side} camera's first frame cannot be read: {error}"
    return f"the {frame.side} camera gives {width} x {height} pixels, in frame {frame.frame_id!r}"


def _config(dive: Dive, settings: Settings, hints: dict[str, object], *, ned: bool) -> str:
    """The choices that were made, and commented lines for what only the user can know."""
    chosen = settings.model_dump(mode="json", exclude_defaults=True)
    chosen.setdefault("navigation", {}).setdefault("axes", "ned" if ned else "auto")
    for channel, source in dive.sources.items():
        name = channel.side if channel.sensor == "camera" else channel.topic.partition("/")[0]
        if source.startswith("/") and name and channel.type not in (CAMERA_INFO, CORRECTIONS.type):
            topics = chosen.setdefault("topics", {})
            topics[name] = ",".join(dict.fromkeys(filter(None, [*topics.get(name, "").split(","), source])))
    text = "".join(f"    {line}\n" for line in yaml.safe_dump(chosen, allow_unicode=True).splitlines())
    lacking = "".join(f"    # {name}: {example}\n" for name, example in hints.items())
    title = "# A starting point: pass it as --config, or as params_file:=. Fill in and uncomment what is commented.\n"
    return f"{title}/**:\n  ros__parameters:\n{text}{lacking}"
