"""Poses and mounts, and the georeference with one fault at a time."""

from cmath import rect
from dataclasses import replace

import numpy as np
import pytest
from helpers import ORIGIN, fix, odometry, settings
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from seafind_ros.core.records import LOGGED_BODY, SECOND_NS, Altitude, Mount
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.geometry.transforms import rigid
from seafind_ros.navigation.mounts import CAMERA_DOWN, MountTree
from seafind_ros.navigation.navigator import Navigator


def yawed(degrees):
    return Rotation.from_euler("z", degrees, degrees=True).as_quat()


def located(navigator, time_s, origin=ORIGIN):
    """Where the vehicle was, as east + i north, and the sigma of that."""
    point = navigator.track.at(time_s)
    earth = navigator.georeference.transform(time_s)
    geodetic = earth.geodetic(np.array([point.east_m, point.north_m]))
    return complex(*LocalPlane(*origin).metres(geodetic)), earth.sigma_m


def flown(seconds, reckoned, fixed, sigma_m=0.5, noise_m=0.3, depth_m=10, **values):
    """`reckoned` gives odometry's place at each second, and `fixed` a fix's place or None."""
    navigator, rng = Navigator(settings(**values)), np.random.default_rng(0)
    for second in range(seconds):
        place = complex(reckoned(second))
        navigator.add(odometry(second, (place.real, place.imag, -depth_m)))
        if (true := fixed(second)) is not None:
            true += complex(*rng.normal(0, noise_m, 2))
            navigator.add(fix(second, true.real, true.imag, sigma_m))
    return navigator


@given(st.floats(-180, 180), st.floats(-60, 60), st.floats(0, 1))
def test_pose_is_interpolated_the_short_way_round(yaw, turn, fraction):
    navigator = Navigator(settings())
    for time_s in (1, 0):  # late and out of order
        navigator.add(odometry(time_s / 5, (2 * time_s, 0, -5), yawed(yaw + turn * time_s) * (-1) ** time_s))
    expected = rigid(Rotation.from_quat(yawed(yaw + turn * fraction)).as_matrix(), [2 * fraction, 0, -5])
    assert navigator.local_from_body(round(fraction * SECOND_NS / 5)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("time_s", "is_known"), [(9.9, False), (10.5, True), (15, False), (20.1, False)])
def test_no_pose_is_guessed(time_s, is_known):
    navigator = Navigator(settings())
    for stamp_s in (10, 11, 20):
        navigator.add(odometry(stamp_s, (0, 0, 0)))
    assert (navigator.local_from_body(round(time_s * SECOND_NS)) is not None) == is_known


def test_one_late_message_costs_nothing():
    navigator = Navigator(settings())
    for tenth in (*range(20), 21, 22, 23, 20, 24):
        navigator.add(odometry(tenth / 10, (tenth / 5, 0, -5)))
    assert navigator.local_from_body(SECOND_NS)[0, 3] == pytest.approx(2)
    assert navigator.now_s == pytest.approx(2.4)
    assert navigator.remarks() == []


@pytest.mark.parametrize("back_s", [1, 100])
def test_a_clock_that_is_set_back_gives_no_old_pose(back_s):
    navigator = Navigator(settings())
    for tenth in range(60):
        navigator.add(odometry(200 + tenth / 10 - back_s * (tenth >= 40), (tenth / 5, 0, -5)))
    assert navigator.local_from_body(round((204.5 - back_s) * SECOND_NS))[0, 3] == pytest.approx(9)
    assert navigator.now_s == pytest.approx(205.9)


@pytest.mark.parametrize(("frame", "body", "axes"), [("odom_ned", "base_fsd", "auto"), ("world", "body", "ned")])
def test_ned_heading_east_nose_up(frame, body, axes):
    navigator = Navigator(settings(navigation__axes=axes))
    navigator.add(odometry(0, (3, 4, 20), Rotation.from_euler("ZYX", [90, 30, 0], degrees=True).as_quat(), frame, body))
    navigator.add(Mount(body, "camera", rigid(np.eye(3), [2, 1, 0])))  # forward and to starboard
    camera = navigator.local_from_body(0) @ navigator.camera_mount("camera").body_from_sensor
    assert camera[:3, 3] == pytest.approx([4 + 3**0.5, 3 - 1, -20 + 1])


def test_mounts_come_from_settings_or_are_said_to_be_assumed():
    navigator = Navigator(settings(mounts__camera=[0.4, 0, 0, 0, 0, 90]))
    navigator.add(Altitude(0, "unknown", 2.0))
    top_of_the_image = navigator.camera_mount("camera").body_from_sensor @ [0, -1, 0, 1]
    assert top_of_the_image == pytest.approx([0.4, 1, 0, 1])
    assert navigator.seabed_in_body(0) == pytest.approx([0, 0, -2])
    assert navigator.doubted_mounts == ["altimeter"]


@pytest.mark.parametrize(("pitch_deg", "cause"), [(90, "not an optical frame"), (0, "is given no rotation")])
def test_a_camera_frame_with_x_forward_is_read_as_looking_down(pitch_deg, cause):
    navigator = Navigator(settings())
    rotation = Rotation.from_euler("y", pitch_deg, degrees=True).as_matrix()
    navigator.add(Mount("base_link", "camera", rigid(rotation, [0, 0, 0])))
    mount = navigator.camera_mount("camera")
    assert mount.body_from_sensor == pytest.approx(CAMERA_DOWN)
    assert cause in mount.remark


def test_a_loop_of_mounts_ends():
    tree = MountTree()
    tree.add(Mount("a", "b", np.eye(4)))
    tree.add(Mount("b", "a", np.eye(4)))
    assert tree.lookup("base_link", "a") is None


@given(st.floats(-80, 80), st.sampled_from([-179.9999, -0.0001, 6.0, 150.7, 179.9999]))
def test_anywhere_on_earth(latitude, longitude):
    navigator, origin = Navigator(settings()), (latitude, longitude)
    navigator.add(fix(0, 0, 0, origin=origin))  # before its pose
    navigator.add(odometry(0, (500_000, 6_000_000, 0)))
    geodetic = navigator.earth(0).geodetic(np.array([500_040, 5_999_970]))
    assert LocalPlane(*origin).metres(geodetic) == pytest.approx([40, -30], abs=0.001)


def test_drift_is_within_the_uncertainty_and_a_surfacing_fix_corrects_the_past():
    navigator = flown(1001, lambda s: s + 0.01j * s, lambda _: 0j, noise_m=0)  # the driver repeats its last fix
    place, sigma_m = located(navigator, 600)
    assert place == pytest.approx(600 + 6j, abs=0.01)
    assert 6 < sigma_m < 8
    navigator.add(fix(1000, 1000, 0))
    place, sigma_m = located(navigator, 600)
    assert place == pytest.approx(600, abs=0.3)
    assert sigma_m < 5


@pytest.mark.parametrize("wild_s", [0, 5, 20])
@pytest.mark.parametrize("period_s", [1, 5])
@pytest.mark.parametrize("noise_m", [0, 0.3])
def test_one_wild_fix_moves_nothing(wild_s, period_s, noise_m):
    navigator = flown(45, float, lambda s: None if s % period_s else s + 300j * (s == wild_s), noise_m=noise_m)
    for second in (0, 3, 20, 44):
        assert located(navigator, second)[0] == pytest.approx(second, abs=0.5)


def test_a_burst_of_outliers_is_doubted_and_then_forgotten():
    def fixed(second):
        return second + 30j * (100 <= second < 115)

    place, sigma_m = located(flown(114, float, fixed), 110)
    assert abs(place - 110) < 3 * sigma_m
    assert located(flown(200, float, fixed), 110)[0] == pytest.approx(110, abs=0.5)


def test_fixes_that_keep_disagreeing_are_believed():
    navigator = flown(200, float, lambda s: s + 30j * (s >= 100))
    assert located(navigator, 50)[0] == pytest.approx(50, abs=0.5)
    assert located(navigator, 199)[0] == pytest.approx(199 + 30j, abs=0.5)
    assert "parted by 30 m" in navigator.remarks()[0]


def test_fixes_that_scatter_more_than_they_state_get_a_wider_sigma():
    navigator = flown(100, float, complex, sigma_m=0.05, noise_m=2)
    place, sigma_m = located(navigator, 99)
    assert abs(place - 99) < 3 * sigma_m < 12


@given(st.floats(-180, 180), st.booleans())
def test_odometry_may_lie_at_any_angle(degrees, only_at_the_ends):
    turn = rect(1, np.radians(degrees))
    fixed = range(60) if not only_at_the_ends else (0, 296, 297, 298, 299)
    navigator = flown(300, float, lambda s: s * turn if s in fixed else None)
    place, sigma_m = located(navigator, 250)
    assert abs(place - 250 * turn) < 3 * sigma_m
    assert sigma_m < 6


def test_a_vehicle_afloat_follows_its_fixes():
    navigator = flown(200, lambda _: 0, lambda s: 0.2j * s, sigma_m=1.5, depth_m=0)
    place, sigma_m = located(navigator, 199)
    assert abs(place - 39.8j) < 2 * sigma_m
    assert sigma_m < 2.5


@pytest.mark.parametrize("sigma_m", [None, 1.0])
def test_fixes_that_copy_odometry_do_not_stop_sigma_from_growing(sigma_m):
    turn = rect(1, 0.5)
    navigator = flown(1000, float, lambda s: s * turn, sigma_m, noise_m=0)
    place, found_sigma_m = located(navigator, 999)
    assert place == pytest.approx(999 * turn, abs=2)
    assert found_sigma_m == pytest.approx(10.2, abs=0.5)


def test_dead_reckoning_that_states_its_own_error_is_taken_at_its_word():
    navigator = Navigator(settings())
    for second in range(2000):
        navigator.add(odometry(second, (second, 0, -10), variance_m2=0.01 + 0.008 * second))
        navigator.add(fix(second, second, 0, None))
    assert located(navigator, 1999)[1] == pytest.approx(np.hypot(2, 4), abs=0.2)


def test_a_jump_with_no_fix_may_be_a_correction_or_a_fault():
    navigator = flown(500, lambda s: s + 9j * (s >= 400), lambda s: complex(s) if s < 20 else None)
    place, sigma_m = located(navigator, 420)
    assert abs(place - 420) < 3 * sigma_m
    assert abs(place - 420 - 9j) < 3 * sigma_m


def test_a_reset_that_zeroes_heading_and_depth_too():
    navigator = Navigator(settings(navigation__datum=ORIGIN))
    for second in range(200):
        navigator.add(
            odometry(second, (0, second, -20), yawed(90)) if second < 100 else odometry(second, (second - 100, 0, 0))
        )
    assert located(navigator, 199)[0] == pytest.approx(199j, abs=0.1)
    assert navigator.local_from_body(199 * SECOND_NS)[2, 3] == -20


@pytest.mark.parametrize(("heading_deg", "expected"), [((), 10 + 20j), ((90,), 20 - 10j)])
def test_a_datum_may_have_a_heading(heading_deg, expected):
    navigator = flown(1, lambda _: 10 + 20j, lambda _: None, navigation__datum=(*ORIGIN, *heading_deg))
    assert located(navigator, 0)[0] == pytest.approx(expected, abs=0.001)


def test_map_to_odom_places_odometry_and_corrects_it():
    navigator = Navigator(settings(navigation__datum=ORIGIN))
    for second in range(1000):
        navigator.add(odometry(second, (second, 0, -10)))
        drift_m = 0.01 * second
        navigator.add(Mount("map", "odom", rigid(Rotation.from_quat(yawed(90)).as_matrix(), [100 + drift_m, 50, 0])))
    place, sigma_m = located(navigator, 999)
    assert place == pytest.approx(110 + 1049j, abs=1)
    assert sigma_m < 4


def test_a_files_own_track_is_never_moved_and_a_new_station_is_fixed_afresh():
    navigator = Navigator(settings())
    for second, east_m in enumerate([*range(500), *range(504, 600), 200_000]):
        navigator.add(odometry(second, (east_m, 0, -10), body=LOGGED_BODY))
        navigator.add(replace(fix(second, east_m, 0, None), frame_id=LOGGED_BODY))
    assert located(navigator, 595)[0] == pytest.approx(599, abs=0.01)
    assert located(navigator, 595)[1] == pytest.approx(6.4, abs=0.5)
    assert located(navigator, 596)[0] == pytest.approx(200_000, abs=0.01)
    assert located(navigator, 596)[1] == pytest.approx(2, abs=0.1)
