"""Other vehicles' messages and habits give the clean dive's result."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import vendors
from helpers import (
    NEW,
    SHORT,
    STAYS,
    assert_changes,
    contacts,
    errors_m,
    rewritten,
    rows,
    seafind,
    settings,
    sonar_survey,
)
from scipy.spatial.transform import Rotation

from seafind_ros.preflight.inspection import inspect_dive
from seafind_ros.replay import replay
from seafind_ros.simulation.recording import header_at, messages, true_position, write_messages
from seafind_ros.sources.channels import (
    ALTITUDE,
    CAMERA_INFO,
    COMPRESSED,
    MOUNTS,
    ODOMETRY,
    PINGS,
    POSE,
    POSE_WITH_COVARIANCE,
)

NED = replace(SHORT, ned=True)


def mono(change):
    return lambda time_s, channel, body: [] if channel.side == "right" else change(time_s, channel, body)


def late_poses(time_s, channel, body):
    """By 0.6 s, on a recorder whose clock is an hour ahead."""
    return [(time_s + 3600 + 0.6 * (channel == ODOMETRY), channel, body)]


def mono_right_a_little_later(time_s, channel, body):
    if channel.side == "right" and channel.type == COMPRESSED:
        grey = cv2.imencode(".png", cv2.imdecode(body.data, cv2.IMREAD_GRAYSCALE))[1].ravel()
        body = replace(
            body, header=header_at(time_s + 0.004, body.header.frame_id), format="mono8; png compressed", data=grey
        )
    return [(time_s, channel, body)] * (channel != ALTITUDE)


def calibration_once_and_binned(time_s, channel, body):
    if channel.type != CAMERA_INFO:
        return [(time_s, channel, body)]
    full = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
    k, p = (full @ body.k.reshape(3, 3)).ravel(), (full @ body.p.reshape(3, 4)).ravel()
    return [(time_s, channel, replace(body, width=1224, height=1024, binning_x=2, binning_y=2, k=k, p=p))] * (
        time_s < 0.3
    )


@pytest.mark.parametrize(
    ("survey", "change", "source"),
    [
        (SHORT, mono(vendors.as_dvl), "altimeter"),
        (NED, mono(vendors.as_nav_sts(NED)), "altimeter"),
        (SHORT, vendors.as_pose(POSE), "stereo"),
        (SHORT, vendors.as_pose(POSE_WITH_COVARIANCE), "stereo"),
        (SHORT, mono_right_a_little_later, "stereo"),
        (SHORT, calibration_once_and_binned, "stereo"),
        (replace(SHORT, origin=(0.0, 5.99999)), lambda *entry: [entry], "stereo"),  # the equator, at a UTM zone's edge
    ],
    ids=["Dvl", "NavSts", "PoseStamped", "PoseWithCovarianceStamped", "mono right", "binned", "zone edge"],
)
def test_camera_dives(tmp_path, survey, change, source):
    write_messages(sorted(rewritten(survey, change), key=lambda entry: entry[0]), tmp_path / "bag")
    assert replay(tmp_path / "bag", tmp_path).remarks == []
    found = contacts(tmp_path)
    assert len(found) == 2
    assert max(errors_m(survey, found)) < 0.05
    assert {row["range_source"] for row in rows(tmp_path / "detections.csv")} == {source}


def test_late_poses_that_might_be_a_clock_are_named_and_not_moved(tmp_path):
    write_messages(sorted(rewritten(SHORT, late_poses), key=lambda entry: entry[0]), tmp_path / "bag")
    assert "set clocks.camera_s to -0.6" in " ".join(replay(tmp_path / "bag", tmp_path).remarks)
    assert max(errors_m(SHORT, contacts(tmp_path))) < 0.05


def test_the_datum_is_the_origin_of_the_map_on_tf(tmp_path):
    write_messages(rewritten(SHORT, vendors.with_map_frame(30.0, -40.0)), tmp_path / "bag")
    datum = true_position(SHORT, -30, 40)
    replay(tmp_path / "bag", tmp_path, settings=settings(navigation__datum=datum))
    assert max(errors_m(SHORT, contacts(tmp_path))) < 0.05


def late_camera(time_s, channel, body):
    if channel.sensor == "camera":
        body = replace(body, header=header_at(time_s - 37, body.header.frame_id))
    return [(time_s, channel, body)]


def test_inspect_and_doctor_name_a_clock_that_is_set_apart(tmp_path):
    write_messages(rewritten(SHORT, late_camera), tmp_path / "bag")
    inspection = inspect_dive(tmp_path / "bag", settings())
    assert "the camera's clock is 37.0 s behind" in " ".join(inspection.missing)
    done = seafind("doctor", "--recording", tmp_path / "bag", "-o", tmp_path)
    assert "the camera's clock is 37.0 s behind" in done.stdout


def yawed_and_reset(time_s, channel, body):
    """Odometry's axes are 25 degrees from north, and it starts again from zero after 12 s."""
    if channel == ODOMETRY:
        turn = Rotation.from_euler("z", 25, degrees=True)
        position, attitude = body.pose.pose.position, body.pose.pose.orientation
        position.x -= 18 if time_s >= 12 else 0
        position.x, position.y, _ = turn.apply([position.x, position.y, 0])
        turned = turn * Rotation.from_quat([attitude.x, attitude.y, attitude.z, attitude.w])
        attitude.x, attitude.y, attitude.z, attitude.w = turned.as_quat()
    return [(time_s, channel, body)]


def test_sidescan_changes_survive_yawed_odometry_and_a_reset(tmp_path, baseline):
    survey = sonar_survey((*STAYS, NEW))
    write_messages(rewritten(survey, yawed_and_reset), tmp_path / "bag")
    replay(tmp_path / "bag", tmp_path, baseline=baseline)
    assert_changes(survey, contacts(tmp_path))


def retuned(time_s, channel, body):
    """Halfway, the range drops to 24 m and the gain triples."""
    if channel == PINGS and time_s > 9:
        body = replace(body, range_m=24.0, port=3 * body.port[:480], starboard=3 * body.starboard[:480])
    return [(time_s, channel, body)]


@pytest.mark.parametrize("change", [vendors.as_smarc, vendors.as_rows, retuned])
def test_sidescan_dives(baseline, tmp_path, change):
    survey = sonar_survey((*STAYS, NEW), bias_m=(2, 1))
    write_messages(rewritten(survey, change), tmp_path / "bag")
    replay(
        tmp_path / "bag",
        tmp_path,
        baseline=baseline,
        settings=settings(sidescan__range_m=30 * (change == vendors.as_rows)),
    )
    assert_changes(survey, contacts(tmp_path))


def test_inspect_says_what_is_there_and_its_config_runs(tmp_path):
    def unlabelled(time_s, channel, body):
        if channel == ODOMETRY:
            body = replace(body, header=replace(body.header, frame_id="odom"), child_frame_id="base_link")
        return [(time_s, channel, body)] * (channel != MOUNTS and not (channel == ALTITUDE and 1 < time_s < 2))

    write_messages((entry for original in messages(NED) for entry in unlabelled(*original)), tmp_path / "bag")
    done = seafind("inspect", tmp_path / "bag", "-o", tmp_path / "config.yaml")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "altitude /altitude 31 10 1 1.0" in lines
    assert "stereo/left/image_raw/compressed /stereo/left/image_raw/compressed 11 3 0" in lines
    assert all(text in done.stdout for text in ("612 x 512 pixels", "is NED", "the camera is assumed"))
    config = (tmp_path / "config.yaml").read_text()
    (tmp_path / "filled.yaml").write_text(config.replace("# mounts.camera", "mounts.camera"))
    assert (
        seafind("run", tmp_path / "bag", "--config", tmp_path / "filled.yaml", "-o", tmp_path / "out").returncode == 0
    )
    assert max(errors_m(NED, contacts(tmp_path / "out"))) < 0.05
    assert "exists already" in seafind("inspect", tmp_path / "bag", "-o", tmp_path / "config.yaml").stderr
