"""The benchmark data's faulty inputs, each of which stands for a kind."""

import pytest
from helpers import NAVIGATION_CASES, assert_right_positions, contacts, place, rows, survey_hits

from seafind_ros.core.errors import DiveError
from seafind_ros.replay import replay


@pytest.mark.parametrize("name", NAVIGATION_CASES)
def test_faulty_navigation(data, tmp_path, name):
    case = data / "cases/navigation" / name
    replay(case / "bag", tmp_path)
    assert_right_positions(case, contacts(tmp_path))


@pytest.mark.parametrize("name", ["antenna_and_layback", "false_bottom"])
def test_faulty_sonar_logs(data, survey_baseline, tmp_path, name):
    replay(data / f"cases/sonar/{name}.xtf", tmp_path, baseline=survey_baseline)
    hits = survey_hits(data, contacts(tmp_path))
    assert hits >= 5
    assert len(contacts(tmp_path)) - hits <= 1


@pytest.mark.parametrize(
    ("name", "count"), [("five_in_a_row", 5), ("two_stations", 1), ("unrelated_table", 1), ("opencv_calibration", 1)]
)
def test_each_object_in_a_folder_is_one_contact(data, tmp_path, name, count):
    replay(data / "cases/folders" / name, tmp_path)
    assert len(contacts(tmp_path)) == count


def test_hemispheres_in_columns_of_their_own(data, tmp_path):
    replay(data / "cases/folders/hemisphere_columns", tmp_path)
    (contact,) = contacts(tmp_path)
    assert place(contact) == pytest.approx((-35.07, -70.73), abs=0.005)


def test_frames_in_a_subfolder(data, tmp_path):
    replay(data / "cases/folders/some_in_subfolder", tmp_path)
    assert [frame["status"] for frame in rows(tmp_path / "frames.csv")] == ["searched"] * 3


@pytest.mark.parametrize(("name", "cause"), [("same_name_twice", "two rows fit"), ("local_time", "10 hours")])
def test_an_ambiguous_folder_is_refused_with_its_cause(data, tmp_path, name, cause):
    with pytest.raises(DiveError, match=cause):
        replay(data / "cases/folders" / name, tmp_path)
