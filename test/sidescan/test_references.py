"""Which earlier pass a swath is compared with, and how far a turn or a weak fit is trusted."""

import cv2
import numpy as np
import pytest
from scipy.special import expit

from seafind_ros.sidescan.change.confidence import if_aligned
from seafind_ros.sidescan.change.sharpness import is_sharp
from seafind_ros.sidescan.change.symbolic import SAME_M, Pass, match
from seafind_ros.sidescan.objects import SeabedObject
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.registration.heading import distortion_m
from seafind_ros.sidescan.registration.references import Reference, best_fit_first
from seafind_ros.sidescan.tiles import Grid, Tile


def tile(*seeds):
    """The sum of some textures."""
    noise = sum(np.random.default_rng(seed).normal(0, 30, (180, 300)) for seed in seeds)
    raster = (128 + cv2.GaussianBlur(noise, (0, 0), 1.5)).astype(np.uint8)
    return Tile(Grid(np.zeros(2), 0, 0.1, raster.shape), raster, 0)


def test_the_pass_that_fits_best_comes_first():
    similar, same = Reference([tile(1, 2)], alike=True), Reference([tile(1)], alike=True)
    assert best_fit_first(tile(1), [similar, same], np.zeros(2), 4.0)[0] is same


@pytest.mark.parametrize(("turn_deg", "changes"), [(0, 1), (45, 0)])
def test_a_turn_excuses_an_object_that_is_3_m_from_a_trace_of_it(turn_deg, changes):
    swath = Swath(tile(1), np.zeros(0), "left", 0, 0, 0, 0, 0, None, turn_rad=np.radians(turn_deg))
    ours = Pass([tile(1)], [SeabedObject(np.array([15.0, -9]), 3.0, 1.0)])
    theirs = Pass([tile(1)], [SeabedObject(np.array([15.0, -6]), -2.0, 1.0)])
    assert len(match(ours, theirs, np.zeros(2), SAME_M, distortion_m(swath)).only_ours) == changes


def test_smeared_ground_is_not_sharp():
    speckle = np.random.default_rng(1).normal(128, 20, (180, 300)).astype(np.uint8)
    smeared = cv2.resize(speckle[:12], (300, 180), interpolation=cv2.INTER_LINEAR)  # a ping every 1.5 m
    assert is_sharp(speckle).all()
    assert is_sharp(smeared).mean() < 0.1


def test_a_change_is_no_surer_than_its_alignment():
    assert expit(if_aligned(5.0, 0.55)) < 0.55
    assert if_aligned(2.0, 1.0) == pytest.approx(2.0)
