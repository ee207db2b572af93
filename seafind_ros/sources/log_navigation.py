"""Where the sonar was at each ping of a log, and which way it pointed.

Positions are rows of metres east and north, headings are radians clockwise from north, and NaN is no value.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import atan2, cos, pi, sin, sqrt

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from seafind_ros.core.arrays import Array

MAX_GAP_S = 3.0  # without a new value; or three of its usual intervals, if those are longer
STRAY_S, STRAY_M = 60.0, 50.0  # from the neighbouring entries' median
STUCK_RAD = np.radians(45)  # between the course and a heading that never changes
STUCK_SHARE = 0.25  # of the time that it stands
NEAR_NORTH_RAD = np.radians(2)
COURSE_NOISE_RAD = np.radians(1)  # that smoothing aims for
SMOOTHING_S = (0.5, 10.0)  # the least and the most
MIN_SPEED_M_S = 0.05  # for a course
MIN_JUMP_M = 1.0
MIN_TRAILING_M = 5.0  # on a shorter tow, the sonar points along the ship's course
MAX_LAYBACK_M = 1e4


@dataclass(frozen=True)
class Series:
    """Positions and headings as they were logged."""

    time_s: Array
    position_m: Array
    heading_rad: Array


@dataclass(frozen=True)
class Towing:
    """For each ping, how the sonar lies from the logged position."""

    astern_m: Array
    starboard_m: Array
    ship_heading_rad: Array


@dataclass(frozen=True)
class SonarTrack:
    position_m: Array  # NaN for a ping that cannot be placed
    heading_rad: Array
    has_position: Array  # which pings; one may still lack a heading
    from_course: Array  # which pings had no heading of their own


def sonar_track(pings: Series, packets: Series, towing: Towing, smoothing_s: float = 0.0) -> SonarTrack:
    """`packets` is the navigation that was logged apart from the pings."""
    antenna_m = _positions(pings, packets)
    course_rad = np.full(len(antenna_m), np.nan)
    trailing_rad = course_rad.copy()
    for stretch in _stretches(pings.time_s, antenna_m):
        course_rad[stretch] = _course(pings.time_s[stretch], antenna_m[stretch])
        if smoothing_s:
            antenna_m[stretch] = _smoothed(pings.time_s[stretch], antenna_m[stretch], smoothing_s)
        trailing_rad[stretch] = _trailing(antenna_m[stretch], course_rad[stretch], towing.astern_m[stretch])

    logged_rad = _believable(pings.time_s, pings.heading_rad, course_rad)
    from_packets_rad = _headings_at(pings.time_s, packets.time_s, packets.heading_rad)
    logged_rad = _first_known(logged_rad, _believable(pings.time_s, from_packets_rad, course_rad))
    heading_rad = _first_known(logged_rad, towing.ship_heading_rad, trailing_rad)

    tow_rad = _first_known(towing.ship_heading_rad, heading_rad)
    ahead = np.column_stack([np.sin(tow_rad), np.cos(tow_rad)])
    starboard = np.column_stack([np.cos(tow_rad), -np.sin(tow_rad)])
    position_m = antenna_m - towing.astern_m[:, None] * ahead + towing.starboard_m[:, None] * starboard
    from_course = np.isnan(logged_rad) & np.isfinite(position_m[:, 0])
    return SonarTrack(position_m, heading_rad, np.isfinite(antenna_m[:, 0]), from_course)


def strays(values: Array, limit: float) -> Array:
    """Which values lie far from their neighbours, as damage leaves them. A lasting step is no stray."""
    found = np.zeros(len(values), bool)
    known = np.isfinite(values)
    if known.sum() >= 5:  # noqa: PLR2004 (the median's window)
        usual = median_filter(values[known], 5, mode="mirror")
        usual_step = np.median(np.abs(np.diff(values[known])))
        found[known] = np.abs(values[known] - usual) > limit + 3 * usual_step
    return found


def _positions(pings: Series, packets: Series) -> Array:
    """Each ping's own position, else the navigation packets', else one between those of the pings around it."""
    own_m = _spread(pings.time_s, pings.position_m)
    spread_m = _spread(packets.time_s, packets.position_m)
    from_packets_m = np.column_stack([_interpolated(pings.time_s, packets.time_s, axis) for axis in spread_m.T])
    return np.where(np.isfinite(pings.position_m), own_m, _first_known(from_packets_m, own_m))


def _spread(time_s: Array, position_m: Array) -> Array:
    """A log repeats its last fix, or gives none, until the next. The entries between are spread along the way.

    They are spread by their order, since a log's clock is too coarse to tell pings apart.
    """
    spread_m = position_m.copy()
    known = np.flatnonzero(np.isfinite(position_m[:, 0]))
    moved = np.diff(position_m[known], axis=0, prepend=np.nan).any(axis=1)
    fresh = known[moved]
    max_gap_s = _max_gap_s(time_s[fresh])
    for start, end in pairwise(fresh):
        # A position that stands for longer is the vehicle standing.
        if end > start + 1 and abs(time_s[end - 1] - time_s[start]) <= max_gap_s:
            spread_m[start:end] = np.linspace(position_m[start], position_m[end], end - start, endpoint=False)
    return spread_m


def _max_gap_s(time_s: Array) -> float:
    intervals_s = np.diff(time_s)
    if len(intervals_s) < 3:  # noqa: PLR2004 (too few to have a usual one)
        return MAX_GAP_S
    return max(MAX_GAP_S, 3 * float(np.median(intervals_s)))


def _interpolated(wanted_s: Array, time_s: Array, values: Array) -> Array:
    """NaN in long gaps, and beyond the ends."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return np.full(len(wanted_s), np.nan)
    known = known[np.argsort(time_s[known], kind="stable")]
    time_s = time_s[known]
    before = (np.searchsorted(time_s, wanted_s, "right") - 1).clip(min=0)
    after = np.searchsorted(time_s, wanted_s, "left").clip(max=len(time_s) - 1)
    found = np.interp(wanted_s, time_s, values[known], np.nan, np.nan)
    return np.where(time_s[after] - time_s[before] <= _max_gap_s(time_s), found, np.nan)


def _headings_at(wanted_s: Array, time_s: Array, heading_rad: Array) -> Array:
    """Packets that carry no heading leave the field at 0."""
    heading_rad = np.where(heading_rad == 0, np.nan, heading_rad)
    east, north = (_interpolated(wanted_s, time_s, part(heading_rad)) for part in (np.sin, np.cos))
    return np.arctan2(east, north)


def _believable(time_s: Array, heading_rad: Array, course_rad: Array) -> Array:
    """Without the values of a compass that is absent or stuck, and with its short dropouts bridged."""
    believed_rad = heading_rad.copy()
    changes = np.flatnonzero(np.diff(heading_rad) != 0) + 1
    for start, end in pairwise([0, *changes, len(heading_rad)]):
        from_course_rad = _apart_rad(course_rad[start:end], heading_rad[start])
        if heading_rad[start] == 0:
            # No compass is logged as 0. A real one comes to north by way of the headings beside it, or sails north.
            beside_rad = heading_rad[max(start - 1, 0) : end + 1]
            came_north = (_apart_rad(beside_rad[beside_rad != 0], 0) < NEAR_NORTH_RAD).any()
            if not came_north and not (from_course_rad < NEAR_NORTH_RAD).all():
                believed_rad[start:end] = np.nan
        if time_s[end - 1] - time_s[start] > MAX_GAP_S and (from_course_rad > STUCK_RAD).mean() > STUCK_SHARE:
            believed_rad[start:end] = np.nan
    return _first_known(believed_rad, _headings_at(time_s, time_s, believed_rad))


def _stretches(time_s: Array, position_m: Array) -> list[Array]:
    """The indices of the placed pings, split where the log pauses."""
    placed = np.flatnonzero(np.isfinite(position_m[:, 0]) & np.isfinite(time_s))
    pauses = np.flatnonzero(np.abs(np.diff(time_s[placed])) > _max_gap_s(time_s[placed])) + 1
    return [stretch for stretch in np.split(placed, pauses) if len(stretch) > 1]


def _course(time_s: Array, position_m: Array) -> Array:
    """Over the ground. While the vehicle stands, it turns from the course before to the course after."""
    interval_s = max(float(np.ptp(time_s)) / (len(time_s) - 1), 0.01)
    steps_m = np.diff(position_m, axis=0)
    lengths_m = np.linalg.norm(steps_m, axis=1)
    steps_m[lengths_m > MIN_JUMP_M + 3 * np.percentile(lengths_m, 90)] = 0  # a jump of navigation is not motion
    smooth_m = gaussian_filter1d(steps_m, _smoothing_s(steps_m, interval_s) / interval_s, axis=0)
    moving = np.flatnonzero(np.linalg.norm(smooth_m, axis=1) > MIN_SPEED_M_S * interval_s)
    if not len(moving):
        return np.full(len(time_s), np.nan)
    return np.interp(np.arange(len(time_s)), moving + 0.5, np.unwrap(np.arctan2(*smooth_m[moving].T)))


def _smoothed(time_s: Array, position_m: Array, sigma_s: float) -> Array:
    """The track is carried on past its ends, so that they are not drawn in."""
    sigma = sigma_s / max(float(np.ptp(time_s)) / (len(time_s) - 1), 0.01)
    ends = int(4 * sigma) + 1
    extended_m = np.pad(position_m, ((ends, ends), (0, 0)), "reflect", reflect_type="odd")
    return gaussian_filter1d(extended_m, sigma, axis=0)[ends:-ends]


def _smoothing_s(steps_m: Array, interval_s: float) -> float:
    """As little as the fixes' noise allows, since smoothing rounds off the turns."""
    least_s, most_s = SMOOTHING_S
    each_second_m = np.cumsum(steps_m, axis=0)[:: max(round(1 / interval_s), 1)]
    if len(each_second_m) < 10:  # noqa: PLR2004
        return least_s
    speed_m_s = float(np.linalg.norm(np.diff(each_second_m, axis=0), axis=1).mean())
    # A steady turn has no third difference to speak of, while noise has 20 times its own variance.
    noise_m = 1.4826 * float(np.median(np.abs(np.diff(each_second_m, 3, axis=0)))) / sqrt(20)
    # A Gaussian of t seconds leaves a variance in velocity of noise ** 2 / (4 sqrt(pi) t ** 3).
    allowed_m_s = max(speed_m_s, MIN_SPEED_M_S) * COURSE_NOISE_RAD
    return float(np.clip(np.cbrt((noise_m / allowed_m_s) ** 2 / (4 * sqrt(pi))), least_s, most_s))


def _trailing(antenna_m: Array, course_rad: Array, astern_m: Array) -> Array:
    """The heading of a towed body, which points at the ship and so cuts the inside of its turns."""
    heading_rad = course_rad.copy()
    steps_m = np.diff(antenna_m, axis=0)
    for index in np.flatnonzero(astern_m[1:] > MIN_TRAILING_M):
        length_m = astern_m[index + 1]
        east_m = length_m * sin(heading_rad[index]) + steps_m[index, 0]
        north_m = length_m * cos(heading_rad[index]) + steps_m[index, 1]
        heading_rad[index + 1] = atan2(east_m, north_m)
    return heading_rad


def _first_known(*choices: Array) -> Array:
    found = choices[0]
    for choice in choices[1:]:
        found = np.where(np.isfinite(found), found, choice)
    return found


def _apart_rad(one: Array, other: float) -> Array:
    return np.abs((one - other + pi) % (2 * pi) - pi)
