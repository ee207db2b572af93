from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import metres_between, observation, odometry, settings
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.store import Store
from seafind_ros.core.errors import ContactError
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.mission import acoustic
from seafind_ros.simulation.noise import blotches

GREY = (128 + 40 * blotches(np.random.default_rng(0), (120, 160), 40)).clip(0, 255).astype(np.uint8)
PICTURE = cv2.imencode(".jpg", GREY)[1].tobytes()


def manager_with(sightings, datum=(-35.07, 150.73)):
    manager = ContactManager(Store(None, "dive"), settings(navigation__datum=datum))
    manager.navigate(odometry(0, (0, 0, -18)))
    detections = []
    for east, north, rarity in sightings:
        box = SeabedBox.square((east, north, -20.3), 0.4, 0.05)
        detections.append(observation(box, rarity, thumbnail=PICTURE))
    manager.add(FrameResult(0, "", "searched", observations=tuple(detections)))
    return manager


@given(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4), st.floats(-85, 85), st.floats(-180, 180))
def test_a_report_round_trips_anywhere_within_10_km_of_any_datum(east, north, latitude, longitude):
    _, frame = acoustic.next_report(manager_with([(east, north, 11)], (latitude, longitude)))
    found = acoustic.decode(frame)
    truth = LocalPlane(latitude, longitude).geodetic(np.array([east, north]))
    assert len(frame) == acoustic.REPORT_BYTES <= 32
    assert metres_between(truth, (found["latitude"], found["longitude"])) < 0.02
    assert found["id"] == 1
    assert found["kind"] == "anomaly"
    assert found["state"] == "tentative"
    assert found["camera_sightings"] == 1
    assert found["length_m"] == pytest.approx(0.4, rel=0.03)
    assert found["depth_m"] == pytest.approx(20.3, abs=0.11)


def test_the_best_unsent_goes_first_and_a_change_of_state_goes_again():
    manager = manager_with([(0, 0, 7), (5, 0, 9), (9, 0, 1)])
    assert acoustic.next_report(manager)[0] == 2
    manager.judge(2, "dismissed")
    sent = [acoustic.decode(frame) for _, frame in iter(lambda: acoustic.next_report(manager), None)]
    assert [(report["id"], report["state"]) for report in sent] == [(1, "tentative"), (2, "dismissed")]


@given(st.data())
def test_a_damaged_frame_is_refused(data):
    frame = bytearray(acoustic.next_report(manager_with([(0, 0, 11)]))[1])
    frame[data.draw(st.integers(0, len(frame) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(ContactError, match="damaged"):
        acoustic.decode(bytes(frame[: data.draw(st.integers(0, len(frame)))]))


@pytest.mark.parametrize("budget", [200, 600, 4000])
def test_a_thumbnail_fits_its_budget(budget):
    frame = acoustic.thumbnail(manager_with([(0, 0, 11)]), 1, budget)
    picture = cv2.imdecode(np.frombuffer(acoustic.decode(frame)["webp"], np.uint8), cv2.IMREAD_GRAYSCALE)
    original = cv2.resize(GREY, picture.shape[::-1], interpolation=cv2.INTER_AREA)
    assert budget / 4 < len(frame) <= budget
    assert np.corrcoef(picture.ravel(), original.ravel())[0, 1] > 0.9


def test_what_cannot_be_sent_is_named():
    manager = manager_with([(0, 0, 11)])
    with pytest.raises(ContactError, match="the smallest thumbnail of contact 1 takes"):
        acoustic.thumbnail(manager, 1, 20)
    with pytest.raises(ContactError, match="no latitude"):
        acoustic.encode(replace(manager.placed(manager.association.find(1)), earth=None), "dive")
