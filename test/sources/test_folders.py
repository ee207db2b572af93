"""One dive as an ACFR folder, as images with a navigation table, and as GeoTIFFs."""

import os
import shutil
import sys
from dataclasses import replace
from datetime import datetime, timezone

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.warp
from helpers import SHORT, contacts, errors_m, metres_between, place, rows, settings
from scipy.spatial.transform import Rotation

from seafind_ros.core.errors import DiveError
from seafind_ros.geometry import transforms
from seafind_ros.navigation import axes, mounts
from seafind_ros.replay import replay
from seafind_ros.simulation.recording import mosaic, true_position
from seafind_ros.simulation.survey import Scenery
from seafind_ros.sources.acfr import read_stereo_poses
from seafind_ros.sources.calibration import read_calibration
from seafind_ros.sources.logged import LoggedTrack

TIMES = np.arange(0.2, 3.7, 0.4)
MOUNT = {"mounts__camera": [0.4, 0.05, -0.15, 0, 0, 0]}
LENS = f"""image_width: 612
image_height: 512
camera_matrix: {{rows: 3, cols: 3, data: {SHORT.camera_matrix.ravel().tolist()}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: {list(SHORT.distortion)}}}
"""


def name(time_s, side):
    moment = datetime.fromtimestamp(1_619_745_600 + time_s, timezone.utc)
    return f"PR_{moment:%Y%m%d_%H%M%S}_{moment.microsecond // 1000:03}_{side}16"


def assert_found(folder, output, **values):
    summary = replay(folder, output, settings=settings(**values))
    found = contacts(output)
    assert summary.fault == ""
    assert len(found) == 2
    assert max(errors_m(SHORT, found)) < 0.05
    assert [contact["depth_m"] for contact in found] == pytest.approx([20, 20], abs=0.15)


def acfr_line(time_s, map_from_camera, right):
    ned_from_camera = axes.ENU_FROM_NED @ map_from_camera
    place = true_position(SHORT, *map_from_camera[:2, 3])
    angles_rad = Rotation.from_matrix(ned_from_camera[:3, :3]).as_euler("xyz")
    names = f"{name(time_s, 'LC')}.png", f"{name(time_s, right)}.png"
    altitude_m = 20 - ned_from_camera[2, 3]
    fields = (0, 1_619_745_600 + time_s, *place, *ned_from_camera[:3, 3], *angles_rad, *names, altitude_m, 1.2, 0)
    return " \t".join(map(str, fields))


def acfr_calibration():
    lens = (612, 512, *SHORT.camera_matrix.ravel(), *SHORT.distortion[:4], *np.eye(3).ravel())
    return "2\n\n" + "\n".join(" ".join(map(str, (*lens, x_m, 0, 0))) for x_m in (0, -0.07))


@pytest.mark.parametrize(("right", "raw"), [("RM", True), ("RC", False)])
def test_an_acfr_dive(tmp_path, right, raw):
    images, renav = tmp_path / "r/i20210430_012000_cv", tmp_path / "r/renav20210501"
    images.mkdir(parents=True)
    renav.mkdir()
    scenery = Scenery(SHORT)
    lines = ["% STEREO_POSE_FILE VERSION 2", "ORIGIN_LATITUDE -35", "ORIGIN_LONGITUDE 150"]
    for time_s in TIMES:
        poses = [SHORT.map_from_body(time_s) @ SHORT.body_from_camera(side) for side in (0, 1)]
        left_pixels, right_pixels = map(scenery.photograph, poses)
        if raw:
            left_pixels = mosaic(cv2.resize(left_pixels, None, fx=2, fy=2), "rggb")
            right_pixels = cv2.cvtColor(right_pixels, cv2.COLOR_BGR2GRAY).astype(np.uint16) * 16
        for side, pixels in (("LC", left_pixels), (right, right_pixels)):
            cv2.imwrite(str(images / f"{name(time_s, side)}.{'tif' if raw else 'png'}"), pixels)
        lines.append(acfr_line(time_s, poses[0], right))
    (renav / "stereo_pose_est.data").write_text("\n".join(lines))
    (renav / "rig.calib").write_text(acfr_calibration())
    assert_found(tmp_path / "r" if raw else images, tmp_path / "out")
    assert {row["range_source"] for row in rows(tmp_path / "out/detections.csv")} == {"stereo"}
    assert len(rows(tmp_path / "out/frames.csv")) == len(TIMES)


def test_real_acfr_poses(data):
    poses = [own.pose for own in read_stereo_poses(data / "formats/stereo_pose_est.data", 2)]
    track = LoggedTrack("")
    steps_m = np.diff([track.metres(pose.latitude, pose.longitude) for pose in poses], axis=0)
    axes = np.array([pose.enu_from_body.as_matrix() for pose in poses[1:]])
    # The vehicle goes the way that the top of its picture points, and it is trimmed alike on every heading.
    assert np.median((axes[:, :2, 0] * steps_m).sum(axis=1) / np.linalg.norm(steps_m, axis=1)) > 0.97
    trims = [np.median(axes[axes[:, 0, 0] * sign > 0.9, 2, 0]) for sign in (1, -1)]
    assert trims[0] * trims[1] > 0.002


def test_a_real_acfr_calibration(data):
    left, right = (lens.intrinsics for lens in read_calibration(data / "formats/ng2_20070520_subset1.calib"))
    assert left.size_px == (1360, 1024)
    assert left.matrix[0, 0] == 1711.824088
    assert right.rig_from_camera[0, 3] == pytest.approx(0.0695, abs=1e-4)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder, scenery = tmp_path_factory.mktemp("pictures"), Scenery(SHORT)
    for time_s in TIMES:
        cv2.imwrite(
            str(folder / f"{name(time_s, 'é ')}.JPG"),
            scenery.photograph(SHORT.map_from_body(time_s) @ SHORT.body_from_camera(0)),
        )
    (folder / "ost.yaml").write_text(LENS)
    return folder


def navigation(time_s):
    pose = SHORT.map_from_body(time_s)
    yaw, pitch, roll = Rotation.from_matrix(pose[:3, :3]).as_euler("ZYX", degrees=True)
    return [*true_position(SHORT, *pose[:2, 3]), -pose[2, 3], pose[2, 3] + 20, 90 - yaw, -pitch, roll]


def by_name(delimiter=",", decimal="."):
    return [
        delimiter.join([f"{name(t, 'é ')}.jpg", *(f"{v:.9f}".replace(".", decimal) for v in navigation(t))])
        for t in TIMES
    ]


def by_time():
    stamps = [
        (datetime.fromtimestamp(1_619_745_600 + t, timezone.utc).isoformat(timespec="milliseconds"), t)
        for t in np.arange(0, 4, 0.13)
    ]
    return [",".join([stamp, *map(str, navigation(t))]) for stamp, t in stamps]


@pytest.mark.parametrize(
    "lines",
    [
        ["image,latitude,longitude,depth,altitude,heading,pitch,roll", *by_name()],
        [
            "\ufeffsep=;",
            "Dive 12",
            "",
            "File name;Lat;Lon;Depth (m);Altitude [m];Heading (deg);Pitch;Roll;",
            *by_name(";", ","),
            ";;;",
        ],
        ["time,lat,lon,depth_m,alt,yaw,pitch,roll", *by_time()],
    ],
    ids=["plain", "spreadsheet", "by time"],
)
def test_a_navigation_table_beside_the_images(pictures, tmp_path, lines):
    folder = shutil.copytree(pictures, tmp_path / "dive")
    (folder / "nav.csv").write_text("\r\n".join(lines), encoding="utf-8")
    assert_found(folder, tmp_path / "out", **MOUNT)


def test_a_picture_that_the_table_leaves_out_gets_no_position(pictures, tmp_path):
    folder, lines = shutil.copytree(pictures, tmp_path / "dive"), by_name()
    (folder / "nav.csv").write_text(
        "\n".join(["image,lat,lon,depth,altitude,heading,pitch,roll", lines[0], *lines[2:]]), encoding="utf-8"
    )
    replay(folder, tmp_path / "out", settings=settings(**MOUNT))
    assert [row["frame"] for row in rows(tmp_path / "out/detections.csv") if not row["latitude"]] == [
        f"{name(TIMES[1], 'é ')}.JPG"
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_reaches_every_result(pictures, tmp_path):
    folder = tmp_path / os.fsdecode(b"plong\xe9e")
    folder.mkdir()
    shutil.copy(pictures / f"{name(TIMES[0], 'é ')}.JPG", folder / os.fsdecode(b"r\xe9cif.jpg"))
    (folder / os.fsdecode(b"temp\xe9rature.csv")).write_text("time,celsius")
    summary = replay(folder, tmp_path / "out", settings=settings())
    assert [row["frame"] for row in rows(tmp_path / "out/frames.csv")] == ["r%E9cif.jpg"]
    assert "r%E9cif.jpg" in (tmp_path / "out/report.html").read_text()
    assert "temp%E9rature.csv" in " ".join(summary.remarks)


@pytest.mark.parametrize("turn_deg", [0, 115])
def test_georeferenced_frames(tmp_path, turn_deg):
    flat = replace(SHORT, distortion=(0.0,) * 5)
    picture = Scenery(flat).photograph(transforms.rigid(np.eye(3), np.array([0.4, 0, -18])) @ mounts.CAMERA_DOWN)
    # The box lies 0.1 m ahead of and to the left of the optical axis, at 2 m from a focal length of 765 pixels.
    column, row = flat.camera_matrix[:2, 2] - 0.1 * 765 / 2 + 0.5
    transform = (
        rasterio.Affine.translation(522871, 5178926)
        @ rasterio.Affine.rotation(turn_deg)
        @ rasterio.Affine.scale(2 / 765, -2 / 765)
    )
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 612, 512, 3, "EPSG:32755", transform, "uint8") as file:
        file.write(picture[..., ::-1].transpose(2, 0, 1))
    replay(tmp_path, tmp_path / "out")
    (longitude,), (latitude,) = rasterio.warp.transform(
        "EPSG:32755", "EPSG:4326", *zip(transform @ (column, row), strict=True)
    )
    (contact,) = contacts(tmp_path / "out")
    assert metres_between(place(contact), (latitude, longitude)) < 0.03
    assert contact["length_m"] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(("name", "message"), [("stereo_pose_est.data", "holds no pose"), ("a.calib", "is empty")])
def test_what_a_failed_export_leaves_is_refused(tmp_path, name, message):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((64, 64), np.uint8))
    (tmp_path / name).touch()
    with pytest.raises(DiveError, match=message):
        replay(tmp_path, tmp_path / "out")
