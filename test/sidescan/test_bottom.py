"""The altitude that is used, given the one that was stated and the echoes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.core.records import SECOND_NS, SIDES, Ping
from seafind_ros.sidescan.preprocessing.bottom import BottomTracker, Rise
from seafind_ros.simulation.sonar import Echoer, Sonar, SonarSimulator

STEP_M = 0.05
RANGE_M = STEP_M * np.arange(600)


def echoes(first_return_m):
    return np.where(first_return_m > RANGE_M, 5.0, 1000 / (1 + RANGE_M))


def tracked(stated_m, port, starboard=None, first=0):
    """The altitudes used for port pings at 10 Hz, after the first second."""
    rng, tracker, used = np.random.default_rng(0), BottomTracker(), []
    for index, altitude_m in enumerate(stated_m):
        for side, mean in zip(SIDES, (port, port if starboard is None else starboard), strict=True):
            samples = (mean * rng.rayleigh(size=len(mean)))[first:]
            ping = Ping(side, index * SECOND_NS // 10, "", samples, first, STEP_M, altitude_m)
            used.append(tracker.altitude_m(ping, STEP_M, altitude_m))
    return np.array(used[20::2])


@given(st.floats(2, 15), st.booleans())
def test_the_bottom_is_tracked_past_the_near_field(altitude_m, logarithmic):
    samples = SonarSimulator(Sonar((Echoer("box", 0, 12, 3, 1.5),), extent_m=30), 0).ping(np.eye(4), altitude_m)[0]
    if logarithmic:
        samples = 20 * np.log10(samples + 1)
    assert Rise.of(samples, 0, STEP_M).first_return_m == pytest.approx(altitude_m, abs=0.15)


@pytest.mark.parametrize("false_m", [0.5, 2.5, 5.2, 9, 12, 80])
def test_a_second_of_false_altitude_gives_way_to_the_last_good_one(false_m):
    assert set(tracked([6.1] * 15 + [false_m] * 10 + [6.1] * 5, echoes(6))) == {6.1}


@pytest.mark.parametrize("stated_m", [None, 5.1, 12])
def test_an_altitude_that_is_never_right_is_picked_from_the_echoes(stated_m):
    assert tracked([stated_m] * 20, echoes(6)) == pytest.approx(6, abs=0.15)


def test_a_fish_that_echoes_is_not_the_seabed():
    with_fish = echoes(8) + 300 * (np.abs(RANGE_M - 4.1) < 0.1)
    assert tracked([4] * 20, with_fish) == pytest.approx(8, abs=0.15)


def test_a_reef_on_one_side_leaves_the_altitude_alone():
    assert set(tracked([6] * 20, echoes(2), echoes(6))) == {6}


def test_pings_without_a_water_column_leave_the_altitude_alone():
    assert set(tracked([6] * 20, np.ones(600))) == {6}
    assert set(tracked([6] * 20, echoes(6), first=200)) == {6}


def test_a_jump_to_the_height_of_a_reef_on_one_side_is_not_believed():
    assert set(tracked([6] * 15 + [2] * 10, echoes(2), echoes(6))) == {6}
