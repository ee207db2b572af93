"""What a dive holds, what will be used of it, and what is missing."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import yaml

from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.records import SECOND_NS, Altitude, Calibration, Fix, Frame, Mount, Odometry, Ping, Record
from seafind_ros.core.settings import MountSettings, Settings
from seafind_ros.navigation import frames
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sources.channels import ALTITUDE, CAMERA_INFO, FIX, ODOMETRY, Channel, Dive
from seafind_ros.sources.dive import open_dive, with_progress

GAP_PERIODS = 3
_MISSING = {
    Calibration: "there is no calibration, so boxes will be in pixels only",
    Odometry: "there is no odometry, so nothing will have a position",
    Fix: "there is no fix: set navigation.datum, or contacts will have no latitude or longitude",
    Altitude: "there is no altitude, so range will come from stereo, or from the sonar's own bottom",
}


@dataclass(frozen=True)
class Inspection:
    rows: list[tuple[object, ...]]  # for each input: its source, messages, rate, gaps and the longest gap
    facts: list[str]
    unused: list[str]
    missing: list[str]
    config: str


def inspect_dive(path: Path, settings: Settings, progress: Progress = silent) -> Inspection:
    dive = open_dive(path, settings)
    navigator = Navigator(settings)
    stamps = defaultdict[tuple[type, str], "array[int]"](lambda: array("q"))
    firsts, bad, faults, depths_m = dict[tuple[type, str], Record](), list[str](), list[str](), array("d")
    try:
        for record in with_progress(dive, bad.append, progress, "Reading"):
            key = (type(record), getattr(record, "side", ""))
            stamps[key].append(getattr(record, "stamp_ns", 0))
            navigator.add(record)
            firsts.setdefault(key, record)
            if isinstance(record, Odometry):
                depths_m.append(record.position_m[2])
    except DiveError as error:
        faults.append(str(error))
    if bad:
        faults.append(f"{len(bad)} messages are bad, such as this on {bad[0]}")

    facts = [fact for record in firsts.values() for fact in _facts(record, navigator, settings)]
    held = {kind for kind, _ in firsts}
    needed = [kind for kind in _MISSING if kind not in held and (dive.frame_count or kind is not Calibration)]
    missing = [_MISSING[kind] for kind in needed if not (kind is Fix and settings.navigation.datum)]
    # A vehicle is under water, so a z that is mostly positive points down.
    upside_down = bool(depths_m) and median(depths_m) > 1 and navigator.enu_from_map is not frames.ENU_FROM_NED
    missing += ["odometry is read as ENU, but its z is mostly positive: it is probably NED"] * upside_down
    rangeless = any(isinstance(r, Ping) and not (r.step_m or settings.sidescan.range_m) for r in firsts.values())
    missing += ["the pings state no range: set sidescan.range_m"] * rangeless
    hints = {
        f"mounts.{sensor}": MountSettings.model_fields[sensor].examples for sensor in sorted(navigator.assumed_mounts)
    }
    hints |= {"navigation.datum": [[0.0, 0.0]]} if _MISSING[Fix] in missing else {}
    hints |= {"sidescan.range_m": [50.0]} if rangeless else {}
    return Inspection(
        [(channel.topic, source, *_rhythm(stamps[_kind(channel)])) for channel, source in dive.sources.items()],
        facts + [f"the vehicle ran {navigator.track.run_m():.0f} m"] * bool(depths_m),
        dive.unused,
        [*missing, *navigator.remarks(), *dive.remarks, *filter(None, faults)],
        _config(dive, settings, hints, ned=upside_down),
    )


def _kind(channel: Channel) -> tuple[type, str]:
    """The type and side of the records that an input gives."""
    if channel.sensor == "navigation":
        return {ODOMETRY.topic: Odometry, FIX.topic: Fix, ALTITUDE.topic: Altitude}.get(channel.topic, Mount), ""
    if channel.sensor == "sidescan":
        return Ping, channel.side or "left"
    return Calibration if channel.type == CAMERA_INFO else Frame, channel.side or "left"


def _rhythm(stamps: "array[int]") -> tuple[object, ...]:
    steps_s = np.diff(np.unique(stamps)) / SECOND_NS
    if not len(steps_s):
        return len(stamps), "", "", ""
    gaps_s = steps_s[steps_s > GAP_PERIODS * np.median(steps_s)]
    return len(stamps), f"{1 / np.median(steps_s):.3g}", len(gaps_s), f"{gaps_s.max():.1f}" if len(gaps_s) else ""


def _facts(record: Record, navigator: Navigator, settings: Settings) -> list[str]:
    """Asking for a sensor's mount also shows whether it has to be assumed."""
    if isinstance(record, Frame):
        if record.side == "left" and navigator.frame_id:
            navigator.body_from_camera(record.frame_id)
        try:
            width, height = record.decode().size_px
        except MessageError as error:
            return [f"the {record.side} camera's first frame cannot be read: {error}"]
        return [f"the {record.side} camera gives {width} x {height} pixels, in frame {record.frame_id!r}"]
    if isinstance(record, Ping):
        navigator.body_from_sonar(record.frame_id)
        reach = f", to {record.step_m * (record.first + len(record.samples)):.0f} m" if record.step_m else ""
        return [f"the sonar gives {len(record.samples)} samples to the {record.side}{reach}"]
    if isinstance(record, Odometry):
        axes = "NED" if navigator.enu_from_map is frames.ENU_FROM_NED else "ENU"
        turn = frames.flu_from_body(record.frame_id, record.body_frame_id, settings.navigation)
        body = "FRD" if turn is frames.FLU_FROM_FRD else "FLU"
        own = f"the vehicle's {record.body_frame_id!r} as {body}"
        return [f"odometry's frame {record.frame_id!r} is read as {axes}, and {own}"]
    return [f"the first fix is at {record.latitude:.6f}, {record.longitude:.6f}"] if isinstance(record, Fix) else []


def _config(dive: Dive, settings: Settings, hints: dict[str, list[object] | None], *, ned: bool) -> str:
    """The choices that were made, and commented lines for what only the user can know."""
    chosen = settings.model_dump(mode="json", exclude_defaults=True)
    chosen.setdefault("navigation", {}).setdefault("axes", "ned" if ned else "auto")
    for channel, source in dive.sources.items():
        name = channel.side if channel.sensor == "camera" else channel.topic.partition("/")[0]
        if source.startswith("/") and name and "camera_info" not in channel.topic:
            topics = chosen.setdefault("topics", {})
            topics[name] = ",".join(dict.fromkeys(filter(None, [*topics.get(name, "").split(","), source])))
    text = "".join(f"    {line}\n" for line in yaml.safe_dump(chosen, allow_unicode=True).splitlines())
    lacking = "".join(f"    # {name}: {examples[0]}\n" for name, examples in hints.items() if examples)
    title = "# A starting point: pass it as --config, or as params_file:=. Fill in and uncomment what is commented.\n"
    return f"{title}/**:\n  ros__parameters:\n{text}{lacking}"
