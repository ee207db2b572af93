"""One dive as an ACFR folder, as images with a navigation table, and as GeoTIFFs."""

import shutil
from dataclasses import replace
from datetime import datetime, timezone

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.warp
from helpers import SHORT, contacts, errors_m, metres_between, place, rows, settings
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from seafind_ros.core.errors import DiveError, SeafindError
from seafind_ros.navigation import frames
from seafind_ros.replay import replay
from seafind_ros.simulation.recording import mosaic, true_position
from seafind_ros.simulation.survey import Scenery
from seafind_ros.sources.calibration import read_calibration
from seafind_ros.sources.logged import LoggedTrack
from seafind_ros.sources.poses import acfr_poses
from seafind_ros.sources.table import read_table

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
    assert (summary.fault, len(found), max(errors_m(SHORT, found)) < 0.05) == ("", 2, True)
    assert [contact["depth_m"] for contact in found] == pytest.approx([20, 20], abs=0.15)


@pytest.mark.parametrize(("right", "raw"), [("RM", True), ("RC", False)])
def test_an_acfr_dive(tmp_path, right, raw):
    images, renav, scenery, lines = tmp_path / "r/i20210430_012000_cv", tmp_path / "r/renav20210501", Scenery(SHORT), []
    images.mkdir(parents=True)
    renav.mkdir()
    for number, time_s in enumerate(TIMES):
        poses = [SHORT.map_from_body(time_s) @ SHORT.body_from_camera(side) for side in (0, 1)]
        left, other = map(scenery.photograph, poses)
        grey = cv2.cvtColor(other, cv2.COLOR_BGR2GRAY)
        forms = (
            (mosaic(cv2.resize(left, None, fx=2, fy=2), "rggb"), grey.astype(np.uint16) * 16) if raw else (left, other)
        )
        for side, pixels in zip(("LC", right), forms, strict=True):
            cv2.imwrite(str(images / f"{name(time_s, side)}.{'tif' if raw else 'png'}"), pixels)
        ned = frames.ENU_FROM_NED @ poses[0]
        numbers = (
            1_619_745_600 + time_s,
            *true_position(SHORT, *poses[0][:2, 3]),
            *ned[:3, 3],
            *Rotation.from_matrix(ned[:3, :3]).as_euler("xyz"),
        )
        lines.append(
            " \t".join(
                map(
                    str,
                    (
                        number,
                        *numbers,
                        f"{name(time_s, 'LC')}.png",
                        f"{name(time_s, right)}.png",
                        20 - ned[2, 3],
                        1.2,
                        0,
                    ),
                )
            )
        )
    (renav / "stereo_pose_est.data").write_text(
        "% STEREO_POSE_FILE VERSION 2\nORIGIN_LATITUDE -35\nORIGIN_LONGITUDE 150\n" + "\n".join(lines)
    )
    cameras = [
        (612, 512, *SHORT.camera_matrix.ravel(), *SHORT.distortion[:4], *np.eye(3).ravel(), x, 0, 0) for x in (0, -0.07)
    ]
    (renav / "rig.calib").write_text("2\n\n" + "\n".join(" ".join(map(str, camera)) for camera in cameras))
    assert_found(tmp_path / "r" if raw else images, tmp_path / "out")
    assert {row["range_source"] for row in rows(tmp_path / "out/detections.csv")} == {"stereo"}
    assert len(rows(tmp_path / "out/frames.csv")) == len(TIMES)


def test_real_acfr_files(data):
    poses = acfr_poses(data / "formats/stereo_pose_est.data", LoggedTrack(""))
    steps_m = np.diff([pose.at_m for pose in poses], axis=0)
    axes = np.array([pose.turn.as_matrix() for pose in poses[1:]])
    # The vehicle goes the way that the top of its picture points, and it is trimmed alike on every heading.
    assert np.median((axes[:, :2, 0] * steps_m).sum(axis=1) / np.linalg.norm(steps_m, axis=1)) > 0.97
    trims = [np.median(axes[axes[:, 0, 0] * sign > 0.9, 2, 0]) for sign in (1, -1)]
    assert trims[0] * trims[1] > 0.002
    left, right = read_calibration(data / "formats/ng2_20070520_subset1.calib")
    assert (left.size_px, left.matrix[0, 0], right.left_from_camera[0, 3]) == (
        (1360, 1024),
        1711.824088,
        pytest.approx(0.0695, abs=1e-4),
    )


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


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"image,lat,lon\na.jpg,1,2", "no heading column"),
        (b"image,lat,lon,heading\na.jpg,1,2,3", "names none of the images"),
        (b"image,lat,lon,heading\na.jpg,north,2,3", "line 2: latitude is 'north'"),
        (b"image,lat,lon,heading\na.jpg,150.7,-35.1,3", "line 2: latitude is 150.7, which is out of range"),
        (b"image,lat,lon,heading\na.jpg,-35,1,150,7,3", "more cells than the header"),
        (b"image,easting,northing,heading\na.jpg,5e5,6e6,3", "set navigation.crs"),
        ("image,lat,lon,heading\né.jpg,1,2,3".encode("utf-16"), "is not UTF-8"),
    ],
    ids=range(7),
)
def test_a_table_that_cannot_be_trusted_is_named(pictures, tmp_path, content, message):
    (shutil.copytree(pictures, tmp_path / "dive") / "nav.csv").write_bytes(content)
    with pytest.raises(SeafindError, match=message):
        replay(tmp_path / "dive", tmp_path / "out")


@given(st.lists(st.floats(-90, 90), min_size=1, max_size=5), st.sampled_from(",;\t"), st.booleans())
def test_numbers_survive_any_delimiter(tmp_path_factory, values, delimiter, comma):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    cells = [f'"{value!r}"'.replace(".", ",") if comma else repr(value) for value in values]
    path.write_text("\n".join([f"x{delimiter}y", *(f"{cell}{delimiter} 1" for cell in cells)]))
    assert [row.number("x") for row in read_table(path, ("x", "y"))[1]] == values
    with pytest.raises(DiveError, match="needs a header with latitude"):
        read_table(path, ("latitude",))


@pytest.mark.parametrize("turn_deg", [0, 115])
def test_georeferenced_frames(tmp_path, turn_deg):
    flat = replace(SHORT, distortion=(0.0,) * 5)
    picture = Scenery(flat).photograph(frames.rigid(np.eye(3), np.array([0.4, 0, -18])) @ frames.CAMERA_DOWN)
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
    assert (metres_between(place(contact), (latitude, longitude)) < 0.03, contact["length_m"]) == (
        True,
        pytest.approx(0.3, abs=0.05),
    )


@pytest.mark.parametrize(("name", "message"), [("stereo_pose_est.data", "holds no pose"), ("a.calib", "is empty")])
def test_what_a_failed_export_leaves_is_refused(tmp_path, name, message):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((64, 64), np.uint8))
    (tmp_path / name).touch()
    with pytest.raises(DiveError, match=message):
        replay(tmp_path, tmp_path / "out")
