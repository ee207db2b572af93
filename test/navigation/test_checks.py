"""The checks of clocks, axes, heading and calibration."""

from cmath import phase, rect

import numpy as np
import pytest
from helpers import fix, odometry, settings
from scipy.spatial.transform import Rotation

from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import SECOND_NS, Altitude, Frame
from seafind_ros.navigation.clocks import Clocks
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sources.lenses import Intrinsics


def timed(stamp_of, arrival_of=float, recorder=float, odometry_late_s=0.0, **values):
    """Frames taken each half second among odometry at 10 Hz. Returns their errors and sigmas, and the remarks."""
    clocks, records = Clocks(settings(**values)), []
    for tenth in range(400):
        arrival_ns = round(recorder(100 + tenth / 10 + odometry_late_s) * SECOND_NS)
        records.append(odometry(100 + tenth / 10, (0, 0, 0), arrival_ns=arrival_ns))
    for taken_s in np.arange(105.03, 125, 0.5).tolist():
        arrival_ns = round(recorder(arrival_of(taken_s) + 0.02) * SECOND_NS)
        records.append(
            Frame("left", round(stamp_of(taken_s) * SECOND_NS), "", str(taken_s), None, arrival_ns=arrival_ns)
        )
    readings = [one for record in sorted(records, key=lambda record: record.arrival_ns) for one in clocks.add(record)]
    frames = [one for one in readings + clocks.flush() if isinstance(one, Frame)]
    assert len(frames) == 40
    errors_s = np.array([abs(frame.stamp_ns / SECOND_NS - float(frame.name)) for frame in frames])
    return errors_s, np.array([frame.stamp_sigma_s for frame in frames]), " ".join(clocks.remarks())


@pytest.mark.parametrize("offset_s", [-37, -6, 0.5, 18, 3600])
def test_a_clock_that_is_set_apart_is_taken_out_from_the_first_frame(offset_s):
    errors_s, _, remarks = timed(lambda taken_s: taken_s + offset_s)
    assert errors_s.max() < 0.05
    assert "clocks.camera_s" in remarks


@pytest.mark.parametrize("rate", [0.3, 10])
def test_likewise_in_a_replay_at_another_speed_on_another_day(rate):
    errors_s, _, _ = timed(lambda taken_s: taken_s - 37, recorder=lambda time_s: 1e6 + time_s / rate)
    assert errors_s.max() < 0.05


def test_a_clock_that_steps_in_mid_dive():
    errors_s, _, _ = timed(lambda taken_s: taken_s - 37 * (taken_s < 115))
    assert errors_s.max() < 0.05


def test_a_lag_that_may_be_latency_widens_sigma_and_points_to_the_setting():
    errors_s, sigmas_s, remarks = timed(lambda taken_s: taken_s - 2)
    assert (errors_s < 3 * sigmas_s).all()
    assert "set clocks.camera_s to 2.0" in remarks


@pytest.mark.parametrize(
    "fault",
    [
        {"recorder": lambda time_s: time_s + 3600},
        {"odometry_late_s": 1.0},
        {"arrival_of": lambda taken_s: 118 + taken_s / 1000 if 108 < taken_s < 118 else taken_s},
        {"arrival_of": lambda taken_s: taken_s + 8, "clocks__camera_s": 0},
    ],
    ids=["the recorder's clock", "late poses", "a backlog", "latency that the setting vouches for"],
)
def test_right_stamps_are_left_alone(fault):
    errors_s, _, remarks = timed(float, **fault)
    assert errors_s.max() < 1e-6
    assert remarks == ""


def mown(stated_yaw, current=0j, **fields):
    """The error of the heading, in degrees, after lines out and back. `stated_yaw` is from the true one, in radians."""
    navigator, place = Navigator(settings()), 0j
    for second in range(160):
        yaw = 0.5 + np.pi * (second // 40)
        place += rect(1, yaw) + current
        quaternion = Rotation.from_euler("z", stated_yaw(yaw)).as_quat()
        navigator.add(odometry(second, (place.real, place.imag, -10), quaternion, **fields))
    return abs(np.degrees(phase(navigator.forward(159 * SECOND_NS) / rect(1, yaw)))), " ".join(navigator.remarks())


@pytest.mark.parametrize(
    ("stated_yaw", "cause"), [(lambda yaw: np.pi / 2 - yaw, "compass"), (lambda yaw: yaw + 0.2, "declination")]
)
def test_the_course_repairs_the_heading(stated_yaw, cause):
    error_deg, remarks = mown(stated_yaw, current=0.1j)
    assert error_deg < 1
    assert cause in remarks


def test_a_current_is_no_error_of_heading():
    assert mown(float, current=0.3j)[0] < 1e-6


def test_a_vehicle_that_goes_sideways_keeps_its_heading():
    assert mown(lambda yaw: yaw - 1, velocity_m_s=np.array([np.cos(1), np.sin(1), 0]))[1] == ""


@pytest.mark.parametrize(
    ("is_ned", "z_sign", "cause"), [(True, 1, "is NED"), (False, 1, "z is depth"), (False, -1, "")]
)
def test_depth_and_fixes_show_the_axes_where_no_mount_does(is_ned, z_sign, cause):
    navigator, rng, course = Navigator(settings()), np.random.default_rng(0), rect(1, 0.3)
    for second in range(100):
        place, depth_m = second * course, np.clip(second - 60, 0, 18)
        x, y, yaw = (place.imag, place.real, np.pi / 2 - 0.3) if is_ned else (place.real, place.imag, 0.3)
        navigator.add(Altitude(second * SECOND_NS, "", 20 - depth_m))
        navigator.add(odometry(second, (x, y, z_sign * depth_m), Rotation.from_euler("z", yaw).as_quat()))
        if not depth_m:
            navigator.add(fix(second, *rng.normal((place.real, place.imag), 0.3)))
    pose, (plane_from_local, _) = navigator.local_from_body(99 * SECOND_NS), navigator.georeference.correction(99)
    to_port = complex(*(plane_from_local.matrix @ pose)[:2, 1])
    assert to_port == pytest.approx(1j * course, abs=0.03)
    assert pose[2, 2:] == pytest.approx([1, -18])
    assert cause in " ".join(navigator.remarks())


def intrinsics(scale, centre=(319.5, 239.5), **fields):
    matrix = np.array([[800, 0, centre[0]], [0, 800, centre[1]], [0, 0, 1]])
    return Intrinsics((round(640 * scale), round(480 * scale)), matrix, np.zeros(5), **fields).record("left", 0, "")


@pytest.mark.parametrize("scale", [0.25, 0.5, 2, 4])
def test_a_calibration_for_another_size_is_scaled(scale):
    assert intrinsics(scale).matrix == pytest.approx(intrinsics(1).matrix)
    assert "640 x 480" in intrinsics(scale).remark


def test_a_rectified_pairs_shifted_principal_point_is_no_fault():
    assert intrinsics(1, (200, 250)).remark == ""


def test_a_principal_point_that_no_scale_explains_is_refused():
    with pytest.raises(MessageError, match="far from the middle"):
        intrinsics(1, (30, 150))
