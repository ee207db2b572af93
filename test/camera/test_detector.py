from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, records, search, settings, showing, stereo_frames

from seafind_ros.camera.density import Density
from seafind_ros.camera.detector import Detector
from seafind_ros.core.errors import ModelError
from seafind_ros.core.records import Calibration, Odometry
from seafind_ros.simulation.seabed import HABITATS
from seafind_ros.simulation.survey import Target


@pytest.fixture(scope="module")
def dive():
    return stereo_frames(records(SHORT))


@pytest.mark.parametrize("step_m", [0.15, 0.0])
def test_an_object_in_the_first_frame_outlasts_hovering(dive, step_m):
    frames = search([dive[0]] * 16, density__step_m=step_m, density__memory_frames=5)
    assert all(len(frame.observations) == 1 for frame in frames)
    assert frames[-1].score > frames[0].score - 0.5


@pytest.mark.parametrize("has_pose", [True, False])
def test_hovering_teaches_nothing_more(dive, has_pose):
    detector = Detector(None, settings())
    still = replace(dive[3], has_pose=has_pose)
    before = detector.density.frames
    search([still] * 5, detector)
    assert detector.density.frames == before + 1


def test_a_new_habitat_is_no_alarm_and_is_learned():
    inputs = stereo_frames(records(replace(SHORT, targets=(), habitats=("mud", "weed"), line_length_m=10)))[::2]
    detector = Detector(None, settings(density__memory_frames=10))
    (weed,) = detector.model.encode([inputs[-1].left.decode().pixels])
    vectors = detector.model.score(weed, detector.density)[1]["deep"]

    def distance():
        gaussian = detector.density.gaussians["deep"]
        return np.square((vectors - gaussian.mean) @ gaussian.whitening).mean()

    frames = search(inputs[:5], detector)
    over_mud = distance()
    frames += search(inputs[5:-3], detector)  # stopping short of the ground that is asked about
    assert distance() < 0.8 * over_mud
    assert detector.density.frames == 10
    assert sum(len(frame.observations) for frame in frames) <= 1


def test_the_density_is_saved_restored_frozen_and_reset(dive, tmp_path):
    detector = Detector(None, settings())
    fresh = search(dive[:3], detector)
    detector.density.save(tmp_path / "density.npz")
    detector.frozen = True
    first, second = search([dive[0]] * 2, detector)
    assert first.score == second.score
    assert first.score != fresh[0].score
    assert search(dive[:1], density__restore=str(tmp_path / "density.npz"))[0].score == first.score
    detector.restore(None)
    assert search(dive[:1], detector)[0].score == fresh[0].score

    other = {name: replace(own, digest="another") for name, own in detector.density.gaussians.items()}
    Density(other).save(tmp_path / "other.npz")
    with pytest.raises(ModelError, match="belongs to another model"):
        detector.restore(tmp_path / "other.npz")


def test_size_limits_are_in_metres_and_a_cut_region_is_never_too_small(dive):
    def kinds(**values):
        return {
            (round(d.size_m[0], 1) if not d.cut else "cut")
            for frame in search(dive[::2], **values)
            for d in frame.observations
        }

    assert kinds() == {0.3, 0.4, "cut"}
    assert kinds(camera__min_size_m=1) == {"cut"}
    assert kinds(camera__max_size_m=0.34) - {"cut"} == {0.3}


@pytest.mark.parametrize("shape", ["bag", "tangle", "net"])
def test_soft_and_tangled_things_are_found(shape):
    survey = replace(SHORT, targets=(Target(shape, 0.4, 0, 0.6),), habitats=("mud",), line_length_m=0.3)
    (detection,) = search(stereo_frames(records(survey))[:1])[0].observations
    assert detection.box.centre_m[:2] == pytest.approx((0.4, 0), abs=0.15)


def test_a_detection_says_why_it_is_reported(dive):
    (detection,) = search(dive[:1])[0].observations
    assert detection.reason in ("made", "both")


def test_what_is_unlike_this_dives_seabed_is_reported_as_that():
    """A slab of gravel lies on a dive over bare mud."""
    *mud, last = stereo_frames(records(replace(SHORT, targets=(), habitats=("mud",))))
    detector = Detector(None, settings())
    pixels = last.left.decode().pixels.copy()
    search(mud, detector)
    gravel = cv2.convertScaleAbs(HABITATS["gravel"](np.random.default_rng(0), pixels.shape[:2]), alpha=400)
    slab = cv2.circle(np.zeros(pixels.shape[:2], np.uint8), (300, 250), 90, (1,), cv2.FILLED) > 0
    pixels[slab] = gravel[slab]
    (detection,) = search([replace(showing(last, pixels), rig=None, has_pose=False)], detector)[0].observations
    assert detection.reason in ("novel", "both")


def test_a_higher_false_alarm_rate_lowers_the_threshold():
    strict, loose = (Detector(None, settings(camera__false_alarms_per_1000_frames=rate)).threshold for rate in (1, 100))
    assert strict > loose + 2


@pytest.mark.parametrize("shape", ["box", "cylinder", "disc"])
def test_an_object_that_fills_the_view_is_still_boxed(shape):
    survey = replace(SHORT, targets=(Target(shape, 2, 0, 3.0),), habitats=("sand",), altitude_m=1.2, line_length_m=2.2)
    for frame in search(stereo_frames(records(survey)))[-4:]:
        assert frame.observations
        assert frame.observations[0].cut


def test_black_frames_and_open_water_give_nothing_and_teach_nothing(dive):
    rng = np.random.default_rng(0)
    detector = Detector(None, settings())
    before = detector.density
    glow = cv2.getGaussianKernel(512, 400) @ cv2.getGaussianKernel(612, 400).T
    views = [
        level * glow[..., None] / glow.max() * [1, 0.9, 0.4] + rng.normal(0, 2, (512, 612, 3)) for level in (2, 130)
    ]
    inputs = [showing(dive[0], view.clip(0).astype(np.uint8)) for view in views]
    inputs.append(replace(dive[0], seabed_m=dive[0].seabed_m - [0, 0, 30]))
    frames = search(inputs, detector)
    assert [frame.status for frame in frames] == ["blank", "blank", "too_far"]
    assert [frame.observations for frame in frames] == [(), (), ()]
    assert detector.density is before


@pytest.mark.parametrize(("lines", "level"), [(np.s_[:, -1:], 255), (np.s_[:5], 0), (np.s_[-60:], 0)])
def test_lines_and_bars_at_the_frames_edge_are_not_objects(dive, lines, level):
    pixels = dive[0].left.decode().pixels.copy()
    pixels[lines] = level
    clean, marked = (search([stereo_frame])[0].observations for stereo_frame in (dive[0], showing(dive[0], pixels)))
    assert [found.box_px for found in marked] == [pytest.approx(clean[0].box_px, abs=6)]


def test_an_upright_frame_gives_the_same_box(dive):
    bare = replace(dive[0], lens=None)
    (wide,) = search([bare])
    (upright,) = search([showing(bare, cv2.transpose(bare.left.decode().pixels))])
    x0, y0, x1, y1 = wide.observations[0].box_px
    assert upright.observations[0].box_px == pytest.approx((y0, x0, y1, x1), abs=1)


@pytest.mark.parametrize(("missing", "sized"), [(Odometry, True), (Calibration, False)])
def test_a_detection_goes_out_without_a_guessed_position(missing, sized):
    inputs = stereo_frames(record for record in records(SHORT) if not isinstance(record, missing))
    (detection,) = search(inputs[:1])[0].observations
    assert detection.box is None
    assert detection.earth is None
    assert (detection.size_m is not None) == sized
