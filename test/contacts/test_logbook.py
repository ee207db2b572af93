import sqlite3
from contextlib import closing

import numpy as np
import pytest
from helpers import odometry, settings

from seafind_ros.contacts.contact import MAX_VIEWS
from seafind_ros.contacts.logbook import Logbook
from seafind_ros.contacts.store import Store
from seafind_ros.core.errors import ContactError, OutputError
from seafind_ros.core.records import SECOND_NS, Fix
from seafind_ros.core.results import Change, Detection, FrameResult, SwathResult
from seafind_ros.geometry.boxes import EarthBox, SeabedBox
from seafind_ros.geometry.coverage import Cells


@pytest.fixture
def logbook(tmp_path):
    book = Logbook(Store(tmp_path / "dive.sqlite", "first"), settings())
    yield book
    book.store.close()


def seen(east, north=0.0, side=0.3, cut=False, rarity=9.0):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * side / 2 + [east, north, -20]
    return Detection(
        (0, 0, 9, 9), 8.0, rarity, cut, b"jpeg", b"heat", "stereo", 2.0, (side, side), SeabedBox.around(corners, 0.03)
    )


def fly(logbook, sightings, seconds=range(130)):
    """Run at 1 m/s, with these detections at these seconds."""
    for second in seconds:
        logbook.navigate(odometry(second, (second, 0, -18)))
        logbook.add(
            FrameResult(second * SECOND_NS, str(second), "searched", 8.0, 4.0, tuple(sightings.get(second, ())))
        )
    return sorted(logbook.ranked(), key=lambda contact: contact.id)


def test_cut_views_do_not_pull_the_centre(logbook):
    (contact,) = fly(logbook, {1: [seen(-0.1, side=0.1, cut=True)], 2: [seen(0.01)], 3: [seen(-0.01)]})
    assert (contact.id, contact.sightings("camera"), contact.estimate.cut) == (1, 3, False)
    assert contact.estimate.box.centre_m[0] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("frame", "state"),
    [({"smallest_m": 0.2}, "dismissed"), ({"smallest_m": 0.4}, "tentative"), ({"obscured": True}, "tentative")],
)
def test_an_empty_frame_counts_against_a_contact_only_if_it_could_have_shown_it(logbook, frame, state):
    fly(logbook, {1: [seen(0, rarity=6)]}, range(20))
    ground = ((-3.0, -3.0, -20.0), (3.0, -3.0, -20.0), (3.0, 3.0, -20.0), (-3.0, 3.0, -20.0))
    logbook.add(FrameResult(20 * SECOND_NS, "", "searched", ground=ground, **frame))
    assert logbook.fusion.find(1).state == state


def test_pieces_of_a_large_object_merge_under_the_older_id(logbook):
    ends = [seen(0, side=1, cut=True), seen(2, side=1, cut=True)]
    (contact,) = fly(logbook, {1: ends, 2: [seen(1, side=1.2, cut=True)], 3: [seen(2, side=0.2)]})
    assert (contact.id, contact.merged_ids, contact.estimate.cut) == (1, (2,), True)
    assert contact.estimate.box.size_m[0] == pytest.approx(3, abs=0.05)


def test_a_second_line_is_joined_across_drift(logbook):
    (contact,) = fly(logbook, {1: [seen(0)], 2: [seen(0)], 100: [seen(0.9, side=0.1, cut=True)], 101: [seen(1.0)]})
    assert (contact.id, contact.merged_ids, contact.sightings("camera")) == (1, (2,), 4)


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
    faint = seen(0, rarity=5.5)
    assert not fly(logbook, {1: [faint]}, range(2))
    assert fly(logbook, {2: [faint], 3: [faint]}, range(2, 4))


def test_hovering_does_not_grow_a_contact(logbook):
    jitter = np.random.default_rng(0).normal(0, 0.02, (300, 2))
    (contact,) = fly(logbook, {second: [seen(*at)] for second, at in enumerate(jitter)}, range(300))
    assert (contact.sightings("camera"), len(contact.best.views) <= MAX_VIEWS) == (300, True)


def test_a_restart_resumes_ids_track_and_tie(logbook, tmp_path):
    logbook.navigate(Fix(0, "", -35.07, 150.73, 1.0))
    fly(logbook, {1: [seen(0)], 50: [seen(50)]}, range(60))
    logbook.commit()
    with closing(Store(tmp_path / "dive.sqlite", "second")) as store:
        resumed = Logbook(store, settings())
        assert (store.dive, resumed.ranked(), resumed.tally) == ("first", logbook.ranked(), logbook.tally)
        assert [contact.id for contact in fly(resumed, {70: [seen(70)]}, range(65, 75))] == [1, 2, 3]
        assert resumed.navigator.track.run_m(70 * SECOND_NS) == 70


def test_a_newer_store_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "new.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(OutputError, match="store format 99"):
        Store(tmp_path / "new.sqlite", "dive")


def change(logbook, east, kind="appeared", second=0):
    box, earlier = SeabedBox.square((east, 0, -20), 1.0, 0.5), EarthBox((1, 2, 20), ((1, 2, 20),) * 4, 0.5)
    found = Change(kind, 3.0, "image", box, None, earlier, b"jpeg")
    logbook.add_swath(
        SwathResult(second * SECOND_NS, "left", Cells(0, 0, np.zeros((0, 0), np.uint8)), changes=(found,))
    )


def look(logbook, west, east, **fields):
    ground = ((west, -9, -20), (east, -9, -20), (east, 9, -20), (west, 9, -20))
    logbook.add(FrameResult(9 * SECOND_NS, "", "searched", ground=ground, **fields))
    return logbook.fusion.find(1)


@pytest.mark.parametrize("camera_first", [False, True])
def test_a_change_and_a_camera_sighting_become_one_confirmed_contact(logbook, camera_first):
    if not camera_first:
        change(logbook, 0)
    fly(logbook, {10: [seen(1.2, side=0.8), seen(-1.9, side=0.1)], 11: [seen(1.2, side=0.8)]}, range(20))
    if camera_first:
        change(logbook, 0, second=20)
    logbook.fusion.settle()
    contact = logbook.fusion.find(1)
    assert (contact.kind, contact.state, contact.baseline.centre) == ("appeared", "confirmed", (1, 2, 20))
    assert (contact.sightings("camera"), contact.sightings("sidescan"), len(logbook.fusion.contacts)) == (2, 1, 2)
    assert contact.estimate.box.centre_m[0] == pytest.approx(1.2, abs=1e-6)
    assert logbook.fusion.find(contact.merged_ids[0]) is contact


def test_seeing_nothing_counts_only_for_the_share_of_the_ellipse_that_was_seen(logbook):
    change(logbook, 0)
    before = logbook.fusion.find(1).confidence
    assert look(logbook, 4, 9).confidence == before
    half = look(logbook, -0.15, 9).confidence
    assert look(logbook, -0.15, 9).confidence == half  # the same ground again says no more
    assert half / (1 - half) == pytest.approx(before / (1 - before) * (1 - 0.97 / 2), rel=0.05)
    assert look(logbook, -9, 9, doubts=((0, 0, 3),)).confidence == half
    assert look(logbook, -9, 9).confidence < 0.5
    assert not logbook.ranked()


def test_seeing_nothing_where_an_object_has_gone_is_no_doubt(logbook):
    change(logbook, 0, "disappeared")
    before = logbook.fusion.find(1).confidence
    assert look(logbook, -9, 9).confidence == before


def test_a_verdict_outlasts_new_sightings_and_an_unknown_id_changes_nothing(logbook):
    fly(logbook, {1: [seen(0)]}, range(2))
    logbook.judge(1, "dismissed", "a sponge")
    assert not fly(logbook, {2: [seen(0)]}, range(2, 9))
    before = dict(logbook.fusion.contacts)
    with pytest.raises(ContactError, match="there is no contact 7"):
        logbook.judge(7, "confirmed")
    assert (logbook.fusion.contacts, before[1].note) == (before, "a sponge")
    assert logbook.judge(1, None).state == "tentative"


def test_past_the_limit_on_contacts_sightings_are_counted_and_said(logbook, monkeypatch):
    monkeypatch.setattr("seafind_ros.contacts.logbook.MAX_CONTACTS", 2)
    assert len(fly(logbook, {second: [seen(5 * second)] for second in range(4)}, range(4))) == 2
    assert any(remark.startswith("2 sightings make no contact") for remark in logbook.remarks())


def test_only_recent_coverage_stays_in_memory_and_none_is_lost(logbook):
    for east in (*range(0, 6400, 64), 0):
        logbook.add(
            FrameResult(east, "", "searched", ground=((east, 0, 0), (east + 2, 0, 0), (east + 2, 2, 0), (east, 2, 0)))
        )
        logbook.commit()
    coverage = logbook.coverage["camera"]
    assert (len(coverage.blocks) < 50, len(list(logbook.ground("camera"))), coverage.areas_m2().total()) == (
        True,
        100,
        400,
    )
