import json
import struct

import numpy as np
import pytest
from helpers import contacts, metres_between, place, rows, seafind
from pyogrio import raw, read_info

from seafind_ros.simulation.demo import truths

NOTE = '=HYPERLINK("x") <b>é</b>\n\x01&'


def review(results, **fields):
    judged = {"dive": contacts(results)[0]["dive"], "id": 1, "verdict": "accepted", "note": NOTE} | fields
    (results / "review.json").write_text(json.dumps({"format_version": 1, "contacts": [judged]}))
    return results / "review.json"


def centre(wkb):
    """Latitude and longitude of a point, or of the middle of a box."""
    polygon = struct.unpack_from("<I", wkb, 1)[0] & 0xFF == 3
    return np.frombuffer(wkb, "<f8", 8 if polygon else 2, 13 if polygon else 5).reshape(-1, 2).mean(axis=0)[::-1]


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "kml", "csv"])
def test_exports_open_in_gdal_at_the_right_place(results, suffix):
    options = {"X_POSSIBLE_NAMES": "longitude", "Y_POSSIBLE_NAMES": "latitude"} if suffix == "csv" else {}
    places = [centre(wkb) for wkb in raw.read(results / f"contacts.{suffix}", force_2d=True, **options)[2]]
    assert len(places) == len(truths())
    assert max(min(metres_between(truth[2:], found) for found in places) for truth in truths()) < 0.6
    if suffix != "csv":
        assert read_info(results / f"contacts.{suffix}")["crs"] == "EPSG:4326"


def test_a_review_is_stored_and_its_notes_stay_text(results):
    assert seafind("report", results, "--review", review(results)).returncode == 0
    assert seafind("report", results).returncode == 0
    (contact,) = (found for found in contacts(results) if found["id"] == 1)
    assert contact["state"] == "confirmed"
    assert contact["note"] == NOTE
    (row,) = (row for row in rows(results / "contacts.csv") if row["note"])
    assert row["note"].replace("\r", "") == f"'{NOTE}"
    assert place(row) == place(contact)
    assert NOTE in raw.read(results / "contacts.gpkg", columns=["note"])[3][0]
    assert len(raw.read(results / "contacts.kml")[2]) == len(truths())
    assert "&amp;lt;b" in (results / "contacts.kml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": 99}, "there is no contact 99"),
        ({"dive": "other"}, "is not of dive"),
        ({"verdict": "maybe"}, "is damaged"),
    ],
)
def test_a_wrong_review_changes_nothing(results, fields, message):
    path = review(results, **fields)
    before = {file: file.read_bytes() for file in results.iterdir()}
    done = seafind("report", results, "--review", path)
    assert done.returncode == 1
    assert message in done.stderr
    assert {file: file.read_bytes() for file in results.iterdir()} == before
