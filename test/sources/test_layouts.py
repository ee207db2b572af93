"""Which of a folder's files are searched, and what is said of the rest."""

import os
import sys

import pytest
from folders import encoded, pictures, read, table, write

from seafind_ros.core.errors import DiveError
from seafind_ros.core.settings import Settings
from seafind_ros.sources.dive import open_dive

FRAMES = pictures("1.jpg", "2.jpg", "3.jpg")
LATIN_1 = os.fsdecode(b"r\xe9cif.jpg")
any_bytes_in_names = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")


def test_every_subfolder_is_searched_in_natural_order(tmp_path):
    files = pictures("DCIM/leg10/d.jpg", "DCIM/leg2/c.jpg", "DCIM/leg2/b.jpg", "z.jpg", "__MACOSX/e.jpg", ".git/f.jpg")
    found = read(tmp_path, files)
    assert found.names == ["z.jpg", "b.jpg", "c.jpg", "d.jpg"]
    assert found.remarks == ""


@pytest.mark.parametrize("target", [".", ".."])
def test_a_link_back_up_is_not_followed(tmp_path, target):
    write(tmp_path, pictures("dive/1.jpg", "another dive/2.jpg"))
    (tmp_path / "dive/again").symlink_to(target)
    assert read(tmp_path / "dive").names == ["1.jpg"]


def test_a_sonar_log_is_read_before_its_waterfall_and_a_chart(tmp_path):
    with pytest.raises(DiveError, match=r"line 1\.xtf"):
        read(tmp_path, pictures("line 1 port.png", "chart.png") | {"line 1.xtf": "no log"})


def test_a_sonar_log_is_read_before_frames_where_sidescan_is_needed(tmp_path):
    with pytest.raises(DiveError, match=r"line 1\.xtf"):
        open_dive(write(tmp_path, FRAMES | {"line 1.xtf": "no log"}), Settings(), for_sidescan=True)


@pytest.mark.parametrize(
    ("extra", "remark"),
    [
        (pictures("thumbnails/1.jpg"), "as thumbnails: thumbnails/1.jpg"),
        (pictures("1_thumb.jpg"), "as thumbnails: 1_thumb.jpg"),
        (pictures("mask.png", "calibration/9.jpg"), "as masks or calibration pictures: mask.png, calibration/9.jpg"),
        (pictures("_rejected/4.jpg"), "_rejected/4.jpg"),
        ({"web/2.jpg": (44, 33)}, "as smaller copies: web/2.jpg"),
        ({"site map.png": (90, 90)}, "unlike the frames and without a position: site map.png"),
        ({"out/dive.sqlite": "", "out/crops/7.jpg": (64, 48)}, "as earlier results: out/crops/7.jpg"),
        ({"line 1.xtf": "not even read"}, "not read, as a run takes one recording: line 1.xtf"),
    ],
    ids=["thumbnails", "thumb", "setup", "set aside", "copies", "stray", "results", "sonar log"],
)
def test_what_is_no_survey_frame_is_passed_over_by_name(tmp_path, extra, remark):
    found = read(tmp_path, FRAMES | extra | {"nav.csv": table(*FRAMES)})
    assert list(found.latitudes) == found.names == list(FRAMES)
    assert remark in found.remarks


def test_another_cameras_smaller_pictures_are_no_copies(tmp_path):
    files = {"a/1.jpg": (128, 96), "b/1.jpg": encoded(".jpg", (64, 48), seed=1)}
    assert read(tmp_path, files).names == ["a/1.jpg", "b/1.jpg"]


def test_a_leg_that_holds_its_own_results_is_still_searched(tmp_path):
    results = {"a/dive.sqlite": "", "a/frames.csv": "frame,score\n1.jpg,3", "a/detections.csv": table("1.jpg")}
    found = read(tmp_path, pictures("a/1.jpg", "b/2.jpg") | results | {"nav.csv": table("1.jpg", "2.jpg")})
    assert list(found.latitudes) == ["1.jpg", "2.jpg"]


def test_a_frame_that_the_table_leaves_out_is_searched_and_named(tmp_path):
    found = read(tmp_path, FRAMES | {"nav.csv": table("1.jpg", "3.jpg")})
    assert found.names == list(FRAMES)
    assert found.remarks == "there is no position and heading for 2.jpg in nav.csv"


def test_a_folder_of_nothing_but_recordings_lists_them(tmp_path):
    with pytest.raises(DiveError, match=r"give one of the recordings below it: a/1\.xtf, b/2\.mcap"):
        read(tmp_path, {"a/1.xtf": "", "b/2.mcap": ""})


def test_rows_that_name_folders_tell_namesakes_apart(tmp_path):
    files = pictures("DCIM/100/1.jpg", "DCIM/101/1.jpg", "DCIM/101/2.jpg")
    found = read(tmp_path, files | {"nav.csv": table(r"E:\DCIM\101\1.JPG", "100/1.jpg", "101/2.jpg")})
    assert found.latitudes == {"101/1.jpg": -35, "100/1.jpg": -34.99999, "101/2.jpg": -34.99998}


def test_each_leg_may_have_its_own_table(tmp_path):
    tables = {"a/nav.csv": table("1.jpg"), "b/nav.csv": table("0.jpg", "1.jpg")}
    assert read(tmp_path, pictures("a/1.jpg", "b/1.jpg") | tables).latitudes == {"a/1.jpg": -35, "b/1.jpg": -34.99999}


def test_another_folders_row_places_nothing(tmp_path):
    found = read(
        tmp_path / "100", pictures("1.jpg", "2.jpg") | {"nav.csv": table("100/1.jpg", "101/1.jpg", "101/2.jpg")}
    )
    assert found.latitudes == {"1.jpg": -35}


@pytest.mark.parametrize(
    ("images", "rows", "message"),
    [
        (["1.jpg"], ["100/1.jpg", "101/1.jpg"], r"two rows fit the image 1\.jpg: .*line 2 .* and line 3"),
        (["a/1.jpg", "b/1.jpg"], ["1.jpg"], "line 2 fits two images"),
    ],
)
def test_an_ambiguous_name_is_refused(tmp_path, images, rows, message):
    with pytest.raises(DiveError, match=message):
        read(tmp_path, pictures(*images) | {"nav.csv": table(*rows)})


@any_bytes_in_names
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_name_that_is_not_utf8_finds_its_row(tmp_path, encoding):
    found = read(tmp_path, pictures(LATIN_1) | {"nav.csv": table("récif.jpg").encode(encoding)})
    assert found.latitudes == {"r%E9cif.jpg": -35}


def test_an_accent_matches_however_it_is_composed(tmp_path):
    assert len(read(tmp_path, pictures("re\u0301cif.jpg") | {"nav.csv": table("r\u00e9cif.jpg")}).latitudes) == 1


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("left/1.jpg", "right/1.png"),
        ("leg/cam_left/1.jpg", "leg/cam_right/1.jpg"),
        ("0001_L.jpg", "0001_R.jpg"),
        ("left01.jpg", "right01.jpg"),
        ("Left/1619744523.100.png", "Right/1619744523.104.png"),
        ("PR_20210430_010203_100_LC16.png", "PR_20210430_010203_100_RM16.png"),
    ],
)
def test_stereo_pairs(tmp_path, left, right):
    found = read(tmp_path, pictures(left, right))
    assert [frame.decode.path for frame in found.frames()] == [tmp_path / left]
    assert [frame.decode.path for frame in found.frames("right")] == [tmp_path / right]


def test_a_right_picture_without_a_left_one_is_named(tmp_path):
    found = read(tmp_path, pictures("left/1.jpg", "right/1.jpg", "right/2.jpg"))
    assert "right pictures without a left one: right/2.jpg" in found.remarks


@pytest.mark.parametrize("names", [("transect_left/1.jpg", "transect_right/1.jpg"), ("a.jpg", "reef_right.jpg")])
def test_a_name_that_merely_holds_a_side_is_searched(tmp_path, names):
    assert read(tmp_path, pictures(*names)).names == list(names)
