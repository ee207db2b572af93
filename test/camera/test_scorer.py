"""The detector takes any scorer, and does the rest of the method for it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, records, search, settings, showing, stereo_frames

from seafind_ros.camera.density import Density, Gaussian
from seafind_ros.camera.detector import Detector
from seafind_ros.camera.scorer import Scores
from seafind_ros.camera.visibility import Visibility

FIRST = stereo_frames(records(replace(SHORT, targets=(), habitats=("sand",), line_length_m=0.3)))[0]
SQUARE_PX = (200, 160, 300, 260)


@dataclass(frozen=True)
class Colours:
    patches: np.ndarray
    grid = (48, 64)

    @property
    def latent(self):
        return self.patches.mean(axis=(0, 1))


class Redness:
    """Takes what is far more red than green as made."""

    provider = "cpu"
    batch = 1
    trouble = ""

    def prior_density(self):
        return Density({"fine": Gaussian.empty("redness", 3)})

    def encode(self, pictures):
        size = Colours.grid[::-1]
        return [Colours(cv2.resize(picture / np.float32(255), size)) for picture in pictures]

    def score(self, code, _density, _valid=None):
        made = 20 * (code.patches[..., 2] - code.patches[..., 1]).clip(0) - 10
        scores = Scores(made, np.zeros_like(made), made, np.zeros(code.grid, bool), Visibility(1, 0))
        return scores, {"fine": code.patches}


def with_red_square():
    pixels = FIRST.left.decode().pixels.copy()
    cv2.rectangle(pixels, SQUARE_PX[:2], SQUARE_PX[2:], (0, 0, 255), cv2.FILLED)
    return replace(showing(FIRST, pixels), rig=None)


def test_what_another_scorer_finds_is_boxed():
    (frame,) = search([with_red_square()], Detector(Redness(), settings()))
    assert [detection.box_px for detection in frame.observations] == [pytest.approx(SQUARE_PX, abs=10)]


def test_the_density_learns_another_scorers_seabed_and_not_its_objects():
    detector = Detector(Redness(), settings())
    search([with_red_square()], detector)
    seabed = FIRST.left.decode().pixels.mean(axis=(0, 1)) / 255
    assert detector.density.gaussians["fine"].mean == pytest.approx(seabed, abs=0.01)


def test_a_frozen_copy_learns_nothing_and_leaves_the_original_free_to_learn():
    detector = Detector(Redness(), settings())
    trial = detector.frozen_copy()
    search([FIRST], trial)
    search([FIRST], detector)
    assert trial.density.frames == 0
    assert detector.density.frames == 1
