"""A sonar that crabs, in a log that has only its course."""

import cv2
import numpy as np
import pytest
from helpers import odometry, settings

from seafind_ros.core.records import SECOND_NS, Ping
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sidescan.change.candidates import Candidate, Corroboration
from seafind_ros.sidescan.preprocessing.builder import SwathBuilder
from seafind_ros.sidescan.registration.heading import CrabAngle, distortion_m
from seafind_ros.sidescan.registration.references import Reference

SEABED = np.exp(3 * cv2.GaussianBlur(np.random.default_rng(0).normal(size=(400, 400)), (0, 0), 2))  # 10 cm a pixel
GROUND_M = np.sqrt(np.maximum(((np.arange(400) + 0.5) * 0.05) ** 2 - 25, 0))


def swath(crab_deg, heading_is_course):
    """12 m to the east, with a logged heading of due east."""
    navigator = Navigator(settings())
    builder, look_rad = SwathBuilder(settings(), navigator, live=False), np.radians(90 + crab_deg)
    for index in range(120):
        east_m = 14 + index / 10
        x, y = (10 * (east_m + GROUND_M * np.cos(look_rad))).astype(int), (10 * GROUND_M * np.sin(look_rad)).astype(int)
        navigator.add(odometry(index / 10, (east_m, 0, -10), (0, 0, 0, 1), heading_is_course=heading_is_course))
        samples = SEABED[y, x] * (GROUND_M > 0)
        builder.add(Ping("left", index * SECOND_NS // 10, "base_link", samples, 0, 0.05, 5.0))
    return builder.flush()[0]


def corrected(present):
    return CrabAngle().corrected(present, [Reference([swath(0, False).tile], True)], np.zeros(2), 4)[0]


@pytest.mark.parametrize("crab_deg", [-20, 0, 15])
def test_the_baseline_shows_the_crab_angle(crab_deg):
    found = corrected(swath(crab_deg, True))
    assert np.degrees(found.tile.grid.angle_rad) == pytest.approx(90 + crab_deg, abs=1)
    assert distortion_m(found) > 3


def test_a_logged_heading_is_left_alone():
    present = swath(15, False)
    assert corrected(present) is present
    assert distortion_m(present) == 0


def test_a_change_counts_once_two_swaths_are_sure_of_it():
    def sighting(east_m, log_odds):
        return Candidate("appeared", np.array([east_m, 0]), np.array([east_m, 0]), log_odds, 1, "image")

    corroboration = Corroboration()
    assert corroboration.confirmed([sighting(0, 3), sighting(20, 3), sighting(40, 0.5)]) == []
    (confirmed,) = corroboration.confirmed([sighting(0.5, 2), sighting(40, 3)])
    assert confirmed.log_odds == 3
    assert confirmed.at_m[0] == 0
