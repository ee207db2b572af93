"""Simulated repeat surveys, from bags to contacts."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from helpers import GONE, NEW, STAYS, assert_changes, contacts, metres_between, rows, sonar_survey

from seafind_ros.core.errors import BaselineError
from seafind_ros.replay import build_baseline, replay
from seafind_ros.simulation import recording
from seafind_ros.simulation.recording import true_position, write_bag
from seafind_ros.simulation.sonar import Sonar
from seafind_ros.sources.channels import ALTITUDE


def repeat(survey, baseline, folder):
    write_bag(survey, folder / "repeat")
    replay(folder / "repeat", folder / "out", baseline=baseline)
    return contacts(folder / "out")


def baseline_of(survey, folder):
    write_bag(survey, folder / "earlier")
    build_baseline([folder / "earlier"], folder / "baseline")
    return folder / "baseline"


def areas_m2(folder):
    areas = {}
    for feature in json.loads((folder / "out/coverage.geojson").read_bytes())["features"]:
        about = feature["properties"]
        areas[about["cover"]] = areas.get(about["cover"], 0) + about["area_m2"]
    return areas


REPEATS = {
    "10 m of navigation error": {"bias_m": (6, -8), "drift": 0.01, "fixes": False},
    "the opposite heading": {"start_m": (50, 0), "turn_rad": np.pi, "bias_m": (2, 1)},
    "an offset line": {"start_m": (0, 5), "bias_m": (-2, 1)},
    "another altitude": {"altitude_m": 8, "bias_m": (1, 3), "ned": True},
    "another sonar": {"sonar": Sonar((*STAYS, NEW), range_m=40, samples=1000, rate_hz=10, raw=True)},
    "overlapping lines and a turn": {"lines": 2, "line_spacing_m": 6, "bias_m": (1, 1)},
}


@pytest.mark.parametrize("name", REPEATS)
def test_repeats(name, baseline, tmp_path):
    survey = sonar_survey((*STAYS, NEW), **REPEATS[name])
    found = repeat(survey, baseline, tmp_path)
    assert_changes(survey, found)
    for contact in found:
        thing = NEW if contact["kind"] == "appeared" else GONE
        steered = true_position(survey, thing.east_m + survey.bias_m[0], thing.north_m + survey.bias_m[1])
        assert metres_between((contact["present_latitude"], contact["present_longitude"]), steered) < 0.7
    offsets = [
        (float(r["offset_east_m"]), float(r["offset_north_m"]))
        for r in rows(tmp_path / "out/swaths.csv")
        if r["offset_east_m"]
    ]
    assert -np.median(offsets, axis=0) == pytest.approx(survey.bias_m, abs=0.4)


def test_a_pass_on_the_objects_other_side(baseline, tmp_path):
    north, south = (
        sonar_survey((*STAYS, NEW), start_m=(0, north_m), bias_m=(3, -2), seed=seed)
        for seed, north_m in ((2, 31), (3, -29))
    )
    found = []
    for name, survey in (("north", north), ("south", south)):
        (tmp_path / name).mkdir()
        found += repeat(survey, baseline, tmp_path / name)
    assert_changes(north, found, within_m=1.5)


@pytest.mark.parametrize("landmarks", [STAYS, ()])
def test_featureless_sand(tmp_path, landmarks):
    earlier = baseline_of(sonar_survey((*landmarks, GONE), texture=0, seed=1), tmp_path)
    survey = sonar_survey((*landmarks, NEW), texture=0, bias_m=(3, -2))
    found = repeat(survey, earlier, tmp_path)
    # With nothing to align on, the offset stays unknown, and the stated uncertainty has to say so.
    assert_changes(survey, found, within_m=1 if landmarks else 4.5)
    if not landmarks:
        assert {row["offset_east_m"] for row in rows(tmp_path / "out/swaths.csv")} == {""}
    (new,) = (contact for contact in found if contact["kind"] == "appeared")
    assert (
        metres_between((new["latitude"], new["longitude"]), true_position(survey, NEW.east_m, NEW.north_m))
        < 2 * new["sigma_m"]
    )


@pytest.mark.parametrize(
    "change", [{"lines": 3, "line_length_m": 10, "line_spacing_m": 4}, {"speed_m_s": 0.02, "line_length_m": 1}]
)
def test_tight_turns_and_hovering_make_no_change(baseline, tmp_path, change):
    assert repeat(sonar_survey((*STAYS, GONE), start_m=(20, -3), **change), baseline, tmp_path) == []


def test_a_dive_without_an_altimeter_tracks_the_bottom(baseline, tmp_path, monkeypatch):
    everything = recording.messages
    monkeypatch.setattr(
        recording, "messages", lambda survey: (entry for entry in everything(survey) if entry[1] != ALTITUDE)
    )
    survey = sonar_survey((*STAYS, NEW), altitude_m=6.5)
    assert_changes(survey, repeat(survey, baseline, tmp_path))


def test_ground_beyond_the_baseline_is_not_compared(baseline, tmp_path):
    beyond = replace(NEW, east_m=66)
    assert repeat(sonar_survey((*STAYS, GONE, beyond), start_m=(25, 0)), baseline, tmp_path) == []
    areas, swath_m = areas_m2(tmp_path), 2 * (30**2 - 5**2) ** 0.5
    assert sum(areas.values()) == pytest.approx(50 * swath_m, rel=0.05)
    assert areas["nadir"] == pytest.approx(50 * 4, rel=0.25)
    assert areas["no_baseline"] == pytest.approx(25 * (swath_m - 4), rel=0.15)
    assert areas["compared"] == pytest.approx(25 * (swath_m - 4), rel=0.2)
    ground = [part["properties"] for part in json.loads((tmp_path / "out/coverage.geojson").read_bytes())["features"]]
    assert {part["smallest_m"] for part in ground if part["cover"] == "compared"} == {1.0}
    assert "seen in one dive only" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_wrong_baselines_are_named(baseline, tmp_path):
    write_bag(sonar_survey((), origin=(-35.17, 150.73), line_length_m=8), tmp_path / "repeat")
    fault = replay(tmp_path / "repeat", tmp_path / "out", baseline=baseline).fault
    assert fault == "the baseline is of another place: this dive came no nearer than 11.1 km"
    assert "compared" not in areas_m2(tmp_path)
    newer = shutil.copytree(baseline, tmp_path / "newer")
    with closing(sqlite3.connect(newer / "baseline.sqlite")) as db:
        db.execute("PRAGMA user_version = 7")
    with pytest.raises(BaselineError, match="baseline format 7"):
        replay(tmp_path / "repeat", tmp_path / "out", baseline=newer)
