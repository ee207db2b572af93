"""Calibration files as OpenCV and ROS save them, and which of several is whose."""

import cv2
import numpy as np
import pytest
import yaml
from folders import pictures, read

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import Calibration, Mount

ONE = pictures("a.jpg")
PAIR = pictures("left/1.jpg", "right/1.jpg")
DISTORTION = np.array([[-0.1, 0.02, 0, 0, 0]])
SIZE = {"image_width": 64, "image_height": 48}


def matrix(focal_px):
    return np.array([[focal_px, 0, 31.5], [0, focal_px, 23.5], [0, 0, 1]])


def opencv(suffix, **entries):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in entries.items():
        storage.write(name, value)
    return storage.releaseAndGetString()


def ros(focal_px, baseline_m=0.0):
    arrays = {
        "camera_matrix": matrix(focal_px),
        "distortion_coefficients": DISTORTION,
        "rectification_matrix": np.eye(3),
        "projection_matrix": np.column_stack([matrix(focal_px), [-focal_px * baseline_m, 0, 0]]),
    }
    return yaml.safe_dump(SIZE | {name: {"data": array.ravel().tolist()} for name, array in arrays.items()})


def focal_lengths_px(found):
    return {lens.side: round(lens.matrix[0, 0] * 64) for lens in found.of(Calibration)}


def baseline_m(found):
    (mount,) = found.of(Mount)
    return mount.parent_from_child[0, 3]


@pytest.mark.parametrize("suffix", [".yml", ".xml"])
@pytest.mark.parametrize(
    "entries",
    [
        SIZE | {"camera_matrix": matrix(80), "distortion_coefficients": DISTORTION},
        {"cameraMatrix": matrix(80), "distCoeffs": DISTORTION.T},
        {"K": matrix(80).T.copy(), "D": DISTORTION},
    ],
    ids=["sample", "no size", "transposed"],
)
def test_as_opencv_saves_it(tmp_path, suffix, entries):
    (lens,) = read(tmp_path, ONE | {f"camera{suffix}": opencv(suffix, **entries)}).of(Calibration)
    assert lens.matrix == pytest.approx(np.array([[80 / 64, 0, 0.5], [0, 80 / 48, 0.5], [0, 0, 1]]))
    assert lens.distortion[:5] == pytest.approx(DISTORTION[0])


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_any_line_ending(tmp_path, ending):
    text = "\ufeff" + opencv(".yml", K=matrix(80), D=DISTORTION).replace("\n", ending)
    assert focal_lengths_px(read(tmp_path, ONE | {"a.yml": text})) == {"left": 80}


@pytest.mark.parametrize("first_line", ["%YAML:1.0", "%YAML 1.2", ""])
def test_the_first_line_of_any_opencv_release(tmp_path, first_line):
    rest = opencv(".yml", K=matrix(80), D=DISTORTION).partition("\n")[2]
    assert focal_lengths_px(read(tmp_path, ONE | {"a.yml": f"{first_line}\n{rest}"})) == {"left": 80}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            opencv(".yml", K=matrix(80) * [[10], [10], [1]], D=DISTORTION),
            "states no size, and does not fit the images'",
        ),
        (opencv(".yml", K=matrix(80)), "has no distortion_coefficients"),
        (opencv(".yml", K=matrix(80), D=DISTORTION)[:-9], "is not a readable calibration"),
        (opencv(".xml", K=matrix(80), D=DISTORTION)[:-9], "OpenCV cannot parse it"),
        (ros(-80), "impossible size, focal length or rotation"),
    ],
    ids=["resized", "incomplete", "YAML cut short", "XML cut short", "negative"],
)
def test_a_calibration_that_cannot_be_trusted_is_named(tmp_path, text, message):
    with pytest.raises(DiveError, match=message):
        read(tmp_path, ONE | {"a.yml": text})


@pytest.mark.parametrize("name", ["upright.yaml", "wright_reef.yaml", "right.yaml", "calibration/ost.yaml"])
def test_the_only_calibration_is_used_whatever_its_name(tmp_path, name):
    assert focal_lengths_px(read(tmp_path, ONE | {name: ros(80)})) == {"left": 80}


def test_copies_of_one_calibration_are_one_but_two_that_differ_need_a_choice(tmp_path):
    legs = pictures("a/1.jpg", "b/2.jpg") | {"a/ost.yaml": ros(80), "b/ost.yaml": ros(80)}
    assert focal_lengths_px(read(tmp_path, legs)) == {"left": 80}
    with pytest.raises(DiveError, match=r"a/ost\.yaml, b/ost\.yaml; choose with --set camera\.calibration"):
        read(tmp_path, {"b/ost.yaml": ros(90)})


@pytest.mark.parametrize(
    ("left", "right", "chosen"),
    [
        ("left.yaml", "right.yaml", ""),
        ("left/ost.yaml", "right/ost.yaml", ""),
        ("camLeft.yaml", "camRight.yaml", "camLeft.yaml"),
    ],
)
def test_a_file_for_each_camera(tmp_path, left, right, chosen):
    found = read(tmp_path, PAIR | {left: ros(80), right: ros(90, 0.07)}, camera__calibration=chosen)
    assert focal_lengths_px(found) == {"left": 80, "right": 90}
    assert baseline_m(found) == pytest.approx(0.07)


def test_the_right_cameras_pictures_alone_get_its_lens(tmp_path):
    files = pictures("right/1.jpg") | {"left.yaml": ros(80), "right.yaml": ros(90, 0.07)}
    assert focal_lengths_px(read(tmp_path, files)) == {"left": 90}


def opencv_stereo(baseline):
    return {
        "intrinsics.yml": opencv(".yml", M1=matrix(80), D1=DISTORTION, M2=matrix(90), D2=DISTORTION),
        "extrinsics.yml": opencv(".yml", R=np.eye(3), T=np.array([[-baseline], [0.0], [0.0]])),
    }


def test_opencvs_stereo_files(tmp_path):
    found = read(tmp_path, PAIR | opencv_stereo(0.07))
    assert focal_lengths_px(found) == {"left": 80, "right": 90}
    assert baseline_m(found) == pytest.approx(0.07)


def test_a_baseline_in_millimetres_is_not_taken_for_metres(tmp_path):
    found = read(tmp_path, PAIR | opencv_stereo(70))
    assert found.of(Mount) == []
    assert "with the baseline in metres" in found.remarks
