"""Whole simulated dives, from a bag to the result files."""

import json
from dataclasses import replace

import pytest
from helpers import SHORT, contacts, errors_m, rows, settings

from seafind_ros.replay import replay
from seafind_ros.simulation.recording import write_bag
from seafind_ros.simulation.survey import Survey, Target


def dive(survey, folder, **values):
    write_bag(survey, folder / "bag")
    replay(folder / "bag", folder / "out", settings=settings(**values))
    return contacts(folder / "out")


@pytest.mark.parametrize("length_m", [0.1, 0.3, 1.0, 3.0])
def test_sizes_from_10_cm_to_3_m(tmp_path, length_m):
    lines = 3 if length_m > 1 else 1
    target = Target("disc", 2.4, (lines - 1) / 2, length_m)
    survey = Survey(targets=(target,), habitats=("reef",), lines=lines, line_length_m=4.6, frame_rate_hz=2)
    (contact,) = dive(survey, tmp_path)
    assert errors_m(survey, [contact])[0] < 0.03 + 0.05 * length_m
    assert contact["length_m"] == pytest.approx(length_m, rel=0.15, abs=0.03)


@pytest.mark.parametrize(("habitat", "seed"), [("sand", 6), ("reef", 4)])
def test_the_seabed_past_a_large_object_is_not_taken_for_its_inside(tmp_path, habitat, seed):
    survey = Survey((Target("disc", 2.4, 0, 1.0),), habitats=(habitat,), lines=1, line_length_m=4.6, seed=seed)
    (contact,) = dive(replace(survey, frame_rate_hz=2), tmp_path)
    assert errors_m(survey, [contact])[0] < 0.08
    assert contact["length_m"] == pytest.approx(1, rel=0.15)


def test_a_drifting_ned_vehicle_with_fixes_only_at_the_surface(tmp_path):
    targets = (Target("box", 1.5, 0.5, 0.2), Target("cylinder", 6, 0.5, 0.4))
    survey = Survey(
        targets, lines=2, line_length_m=12, speed_m_s=1.2, drift=0.01, fixes=False, ned=True, origin=(60, 179.99995)
    )
    found = dive(survey, tmp_path)
    assert len(found) == 2
    assert max(errors_m(survey, found)) < 0.05 < min(contact["sigma_m"] for contact in found)
    drift_m = 0.01 * survey.speed_m_s * survey.duration_s  # by which the place to steer to has moved
    box = min(found, key=lambda contact: contact["id"])
    assert box["map_frame"] == "odom_ned"
    assert (box["map_x_m"], box["map_y_m"]) == pytest.approx((0.5 + 0.6 * drift_m, 1.5 + 0.8 * drift_m), abs=0.05)
    assert float(box["last_seen"]) - float(box["first_seen"]) > 15  # on both lines


def test_raw_bayer_gives_the_same_contacts(tmp_path):
    survey = replace(SHORT, bayer=True, size_px=(1224, 1024))
    found = dive(survey, tmp_path)
    assert len(found) == 2
    assert max(errors_m(survey, found)) < 0.03


def test_result_files_and_a_second_run_beside_the_first(short_bag, tmp_path):
    replay(short_bag, tmp_path)
    first = (tmp_path / "contacts.geojson").read_bytes()
    frames, boxes = rows(tmp_path / "frames.csv"), rows(tmp_path / "detections.csv")
    assert frames[0]["frame"] == "1700000000.237000000"
    assert sum(int(frame["boxes"]) for frame in frames) == len(boxes) == sum(c["sightings"] for c in contacts(tmp_path))
    for feature in json.loads(first)["features"]:
        (ring,) = feature["geometry"]["coordinates"]
        (x0, y0), (x1, y1), (x2, y2), *_ = ring
        assert ring[0] == ring[4]
        assert (x1 - x0) * (y2 - y1) > (y1 - y0) * (x2 - x1)  # anticlockwise
        assert (x0 + x2) / 2 == pytest.approx(feature["properties"]["longitude"], abs=1e-8)

    replay(short_bag, tmp_path)
    (earlier,) = (tmp_path / "previous").iterdir()
    assert (earlier / "contacts.geojson").read_bytes() == first
    assert rows(tmp_path / "detections.csv") == boxes
