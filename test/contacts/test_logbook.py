import sqlite3
from contextlib import closing

import numpy as np
import pytest
from helpers import odometry, settings

from seafind_ros.contacts.contact import MOST_VIEWS
from seafind_ros.contacts.logbook import Logbook
from seafind_ros.contacts.store import Store
from seafind_ros.errors import OutputError
from seafind_ros.findings import Detection, FrameResult
from seafind_ros.navigation.boxes import SeabedBox
from seafind_ros.records import SECOND_NS, Fix


@pytest.fixture
def logbook(tmp_path):
    book = Logbook(Store(tmp_path / "dive.sqlite", "first"), settings())
    yield book
    book.store.close()


def seen(east, north=0.0, side=0.3, cut=False, margin=3.0):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * side / 2 + [east, north, -20]
    return Detection(
        (0, 0, 9, 9), 8.0, margin, cut, b"jpeg", "stereo", 2.0, (side, side), SeabedBox.around(corners, 0.03)
    )


def fly(logbook, sightings, seconds=range(130)):
    """Run at 1 m/s, with these detections at these seconds."""
    for second in seconds:
        logbook.navigator.add(odometry(second, (second, 0, -18)))
        logbook.add(
            FrameResult(second * SECOND_NS, str(second), "searched", 8.0, 4.0, tuple(sightings.get(second, ())))
        )
    return sorted((found.contact for found in logbook.reported()), key=lambda contact: contact.id)


def test_cut_views_do_not_pull_the_centre(logbook):
    (contact,) = fly(logbook, {1: [seen(-0.1, side=0.1, cut=True)], 2: [seen(0.01)], 3: [seen(-0.01)]})
    assert (contact.id, contact.sightings, contact.estimate.cut) == (1, 3, False)
    assert contact.estimate.box.centre_m[0] == pytest.approx(0, abs=1e-6)


def test_pieces_of_a_large_object_merge_under_the_older_id(logbook):
    ends = [seen(0, side=1, cut=True), seen(2, side=1, cut=True)]
    (contact,) = fly(logbook, {1: ends, 2: [seen(1, side=1.2, cut=True)], 3: [seen(2, side=0.2)]})
    assert (contact.id, contact.merged_ids, contact.estimate.cut) == (1, (2,), True)
    assert contact.estimate.box.size_m[0] == pytest.approx(3, abs=0.05)


def test_a_second_line_is_joined_across_drift(logbook):
    (contact,) = fly(logbook, {1: [seen(0)], 2: [seen(0)], 100: [seen(0.9, side=0.1, cut=True)], 101: [seen(1.0)]})
    assert (contact.id, contact.merged_ids, contact.sightings) == (1, (2,), 4)


@pytest.mark.parametrize(
    "sightings",
    [
        {1: [seen(0), seen(0.5)], 2: [seen(0), seen(0.5)]},  # side by side
        {1: [seen(0)], 100: [seen(1)], 102: [seen(0)]},  # the second pass sees both
        {1: [seen(0)], 100: [seen(1.2, side=0.8)]},  # of another size
        {1: [seen(0)], 10: [seen(1)]},  # further than drift could take it
    ],
)
def test_neighbours_stay_apart(logbook, sightings):
    assert [contact.id for contact in fly(logbook, sightings)] == [1, 2]


def test_one_faint_sighting_is_not_reported_but_three_are(logbook):
    faint = seen(0, margin=0.1)
    assert not fly(logbook, {1: [faint]}, range(2))
    assert fly(logbook, {2: [faint], 3: [faint]}, range(2, 4))


def test_hovering_does_not_grow_a_contact(logbook):
    jitter = np.random.default_rng(0).normal(0, 0.02, (300, 2))
    (contact,) = fly(logbook, {second: [seen(*at)] for second, at in enumerate(jitter)}, range(300))
    assert (contact.sightings, len(contact.views) <= MOST_VIEWS) == (300, True)


def test_a_restart_resumes_ids_track_and_tie(logbook, tmp_path):
    logbook.navigator.add(Fix(0, "", -35.07, 150.73, 1.0))
    fly(logbook, {1: [seen(0)], 50: [seen(50)]}, range(60))
    logbook.commit()
    with closing(Store(tmp_path / "dive.sqlite", "second")) as store:
        resumed = Logbook(store, settings())
        assert (store.dive, resumed.reported(), resumed.tally) == ("first", logbook.reported(), logbook.tally)
        assert [contact.id for contact in fly(resumed, {70: [seen(70)]}, range(65, 75))] == [1, 2, 3]
        assert resumed.navigator.run_m(70 * SECOND_NS) == 70


def test_a_newer_store_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "new.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(OutputError, match="store format 99"):
        Store(tmp_path / "new.sqlite", "dive")
