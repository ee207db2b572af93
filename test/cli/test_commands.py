import shutil

import cv2
import pytest
from helpers import SHORT, contacts, metres_between, place, rows, seafind

from seafind_ros.simulation.demo import truths
from seafind_ros.simulation.survey import Scenery


@pytest.fixture(scope="module")
def picture():
    return Scenery(SHORT).photograph(SHORT.map_from_body(0) @ SHORT.body_from_camera(0))


def test_demo_finds_its_objects_without_ros_or_torch(tmp_path):
    done = seafind("demo", "-o", tmp_path, without=["torch", "rclpy", "onnx", "huggingface_hub"])
    assert done.returncode == 0
    assert str(tmp_path / "report.html") in done.stdout
    found = contacts(tmp_path)
    assert len(found) == len(truths())
    for kind, _, *truth in truths():
        error_m = min(metres_between(truth, place(contact)) for contact in found if contact["kind"] == kind)
        assert error_m < (0.1 if kind == "anomaly" else 0.6)


def test_a_folder_gives_boxes_in_original_pixels_and_names_stay_text(tmp_path, picture):
    names = ["=1+1 <b>.png", "large.png"]
    for name, scale in zip(names, (1, 3), strict=True):
        cv2.imwrite(str(tmp_path / name), cv2.resize(picture, None, fx=scale, fy=scale))
    done = seafind("run", tmp_path, "-o", tmp_path / "out")
    assert done.returncode == 0
    assert "pixels only" in done.stderr
    small, large = rows(tmp_path / "out/detections.csv")
    assert small["frame"] == f"./{names[0]}"
    assert small["latitude"] == ""
    assert {contact["latitude"] for contact in contacts(tmp_path / "out")} == {None}
    assert float(large["x1"]) == pytest.approx(3 * float(small["x1"]), rel=0.02)
    assert "<b>.png" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_an_unreadable_frame_fails_the_command_and_loses_no_other(tmp_path, picture):
    (tmp_path / "1.jpg").write_text("not an image")
    cv2.imwrite(str(tmp_path / "2.jpg"), picture)
    done = seafind("run", tmp_path, "-o", tmp_path / "out")
    *notes, fault = done.stderr.splitlines()
    assert done.returncode == 1
    assert "1.jpg: not a readable image" in fault
    assert any("pixels only" in note for note in notes)
    assert [(f["status"], f["boxes"]) for f in rows(tmp_path / "out/frames.csv")] == [
        ("unreadable", "0"),
        ("searched", "1"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run {tmp}/nowhere -o {out}", "nowhere does not exist"),
        ("run {tmp}/notes.txt -o {out}", "is not a rosbag, a sonar log, a video, or a folder of images"),
        ("run {tmp}/junk.mcap -o {out}", "cannot read the bag"),
        ("run {bag} --model {tmp} -o {out}", "is not a model folder"),
        ("run {bag} --set camera.max_size_m=-2 -o {out}", "impossible setting camera.max_size_m"),
        ("run {bag} --config {tmp}/none.yaml -o {out}", "none.yaml"),
        ("run {bag} -o {tmp}/notes.txt", "notes.txt"),
        ("run {bag} --baseline {tmp} -o {out}", "holds no sidescan"),
        ("baseline {bag} -o {out}", "holds no sidescan"),
        ("baseline {tmp}/junk.xtf -o {out}", "is not an XTF file"),
        ("mosaic {tmp} -o {out}", "is not a baseline"),
        ("compare {tmp}/notes.txt {tmp}/notes.txt -o {out}", "is not an image or a GeoTIFF"),
        ("report {tmp}", "dive.sqlite does not exist"),
        ("decode 0123456789abcdef0123456789 -o {out}", "its checksum is wrong"),
        ("decode xyz -o {out}", "neither a file nor hexadecimal"),
        ("inspect {tmp}/junk.mcap -o {out}", "cannot read the bag"),
        ("evaluate {bag} --labels {tmp}/notes.txt -o {out}", "needs a header with"),
        ("run {bag} --set camera.method=joint -o {out}", "needs --model"),
        ("train {bag} --feedback {tmp}/notes.txt -o {out}", "is damaged, or is not a review"),
        ("train {bag} --backbone {tmp} -o {out}", "this command needs"),
        ("train {bag} --labels {tmp}/notes.txt -o {out}", "needs a header with"),
        ("train {bag} --cutouts {tmp} -o {out}", "needs --backbone"),
        ("run {bag} --set camera.mask={tmp}/notes.txt -o {out}", "is not a readable image"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, short_bag, arguments, message):
    (tmp_path / "notes.txt").write_text("words")
    shutil.copy(tmp_path / "notes.txt", tmp_path / "junk.mcap")
    shutil.copy(tmp_path / "notes.txt", tmp_path / "junk.xtf")
    words = [word.format(tmp=tmp_path, bag=short_bag, out=tmp_path / "out") for word in arguments.split()]
    done = seafind(*words, without=["torch"])
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert message in done.stderr
    assert not (tmp_path / "out").exists()
