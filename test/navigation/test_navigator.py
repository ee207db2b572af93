import numpy as np
import pymap3d
import pytest
from helpers import metres_between, odometry, settings
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from seafind_ros.core.records import SECOND_NS, Altitude, Fix, Mount
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.geometry.coverage import Cells, Cover, Coverage
from seafind_ros.navigation import frames
from seafind_ros.navigation.navigator import Navigator

ORIGIN = (-35.07, 150.73)


def square(east, north, side=0.2):
    return SeabedBox.square((east, north, -20), side, 0.03)


def fix(time_s, east, north, origin=ORIGIN, sigma=0.5):
    return Fix(round(time_s * SECOND_NS), "base_link", *pymap3d.enu2geodetic(east, north, 0, *origin, 0)[:2], sigma)


def error_and_sigma(navigator, time_s, reckoned, truth, origin=ORIGIN):
    earth = navigator.tie.anchor(navigator.track.run_m(time_s * SECOND_NS)).locate(square(*reckoned))
    true = fix(0, *truth, origin)
    return metres_between(earth.centre, (true.latitude, true.longitude)), earth.sigma_m


@given(st.floats(-180, 180), st.floats(-60, 60), st.floats(0, 1))
def test_pose_is_interpolated_the_short_way_round(yaw, turn, share):
    navigator = Navigator(settings())
    for time_s in (1, 0):  # late and out of order
        quaternion = Rotation.from_euler("z", yaw + turn * time_s, degrees=True).as_quat() * (-1) ** time_s
        navigator.add(odometry(time_s / 5, (2 * time_s, 0, -5), quaternion))
    expected = frames.rigid(Rotation.from_euler("z", yaw + turn * share, degrees=True).as_matrix(), [2 * share, 0, -5])
    assert navigator.map_from_body(round(share * SECOND_NS / 5)) == pytest.approx(expected, abs=1e-6)


def test_no_pose_is_guessed():
    navigator = Navigator(settings())
    for time_s in (10, 11, 20):
        navigator.add(odometry(time_s, (0, 0, 0)))
    assert [navigator.map_from_body(round(t * SECOND_NS)) is None for t in (9.9, 10.5, 15, 20.1)] == [
        True,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(("frame", "body", "axes"), [("odom_ned", "base_fsd", "auto"), ("world", "body", "ned")])
def test_ned_heading_east_nose_up(frame, body, axes):
    navigator = Navigator(settings(navigation__axes=axes))
    navigator.add(odometry(0, (3, 4, 20), Rotation.from_euler("ZYX", [90, 30, 0], degrees=True).as_quat(), frame, body))
    navigator.add(Mount(body, "camera", frames.rigid(np.eye(3), [2, 1, 0])))  # forward and to starboard
    camera = navigator.map_from_body(0) @ navigator.body_from_camera("camera")
    assert camera[:3, 3] == pytest.approx([4 + 3**0.5, 3 - 1, -20 + 1])


def test_mounts_come_from_settings_or_are_said_to_be_assumed():
    navigator = Navigator(settings(mounts__camera=[0.4, 0, 0, 0, 0, 90]))
    navigator.add(Altitude(0, "unknown", 2.0))
    assert navigator.body_from_camera("camera") @ [0, -1, 0, 1] == pytest.approx([0.4, 1, 0, 1])  # image top is to port
    assert navigator.seabed_in_body(0) == pytest.approx([0, 0, -2])
    assert navigator.assumed_mounts == {"altimeter"}


def test_a_loop_of_mounts_ends():
    tree = frames.MountTree()
    tree.add(Mount("a", "b", np.eye(4)))
    tree.add(Mount("b", "a", np.eye(4)))
    assert tree.lookup("base_link", "a") is None


@given(st.floats(-80, 80), st.sampled_from([-179.9999, -0.0001, 6.0, 150.7, 179.9999]))
def test_anywhere_on_earth(latitude, longitude):
    navigator, origin = Navigator(settings()), (latitude, longitude)
    navigator.add(fix(0, 0, 0, origin))  # before its pose
    navigator.add(odometry(0, (500_000, 6_000_000, 0)))
    assert error_and_sigma(navigator, 0, (500_040, 5_999_970), (40, -30), origin)[0] < 0.001


def test_drift_is_within_the_uncertainty_and_a_surfacing_fix_corrects_the_past():
    navigator = Navigator(settings())
    for time_s in range(1001):
        navigator.add(odometry(time_s, (time_s, 0.01 * time_s, 0)))
        navigator.add(fix(time_s, 0, 0))  # the driver repeats its last fix
    error_m, sigma_m = error_and_sigma(navigator, 600, (600, 6), (600, 0))
    assert error_m == pytest.approx(6, abs=0.01)
    assert error_m < sigma_m < 8
    navigator.add(fix(1000, 1000, 0))
    error_m, sigma_m = error_and_sigma(navigator, 600, (600, 6), (600, 0))
    assert error_m < 0.1
    assert sigma_m < 5


@pytest.mark.parametrize("wild_s", [0, 1, 20])
@pytest.mark.parametrize("step_m", [0.01, 1.0])
def test_one_wild_fix_moves_nothing(wild_s, step_m):
    navigator = Navigator(settings())
    for time_s in range(40):
        navigator.add(odometry(time_s, (step_m * time_s, 0, 0)))
        navigator.add(fix(time_s, step_m * time_s, 300 * (time_s == wild_s)))
    assert max(error_and_sigma(navigator, t, (step_m * t, 0), (step_m * t, 0))[0] for t in (0, 20, 39)) < 0.01


def test_fixes_that_keep_disagreeing_are_believed():
    navigator = Navigator(settings())
    for time_s in range(40):
        navigator.add(odometry(time_s, (time_s, 0, 0)))
        navigator.add(fix(time_s, time_s, 30 * (time_s >= 20)))
    assert error_and_sigma(navigator, 39, (39, 0), (39, 30))[0] < 0.01
    assert error_and_sigma(navigator, 10, (10, 0), (10, 0))[0] < 0.01


def test_datum_ties_a_dive_without_fixes():
    navigator = Navigator(settings(navigation__datum=ORIGIN))
    assert error_and_sigma(navigator, 0, (10, 20), (10, 20))[0] < 0.001


@given(st.floats(-3, 3), st.floats(-3, 3), st.sampled_from([0, 6e6]))
def test_gap_between_boxes(east, north, far):
    gap_m = square(far, far, 1).gap_m(square(far + east, far, 1), np.array([0, north]))
    assert gap_m == pytest.approx(np.hypot(max(abs(east) - 1, 0), max(abs(north) - 1, 0)), abs=1e-4)


@given(st.integers(-600, 600), st.integers(-600, 600))
def test_coverage_spans_blocks_and_the_best_pass_counts(west, south):
    coverage = Coverage()
    coverage.add(Cells(west + 100, south + 8, np.full((20, 40), Cover.COMPARED, np.uint8)), 0)
    coverage.add(Cells(west, south, np.full((40, 300), Cover.NADIR, np.uint8)), 0)
    areas_m2 = coverage.areas_m2()
    assert (areas_m2[Cover.COMPARED], areas_m2[Cover.NADIR]) == pytest.approx((50, 700), abs=1)
