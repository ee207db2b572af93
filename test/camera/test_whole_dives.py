"""What several views tell that one cannot."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, contacts, errors_m, records, rewritten, search, settings, stereo_frames

from seafind_ros.camera.detector import Detector
from seafind_ros.camera.threshold import AdaptiveThreshold
from seafind_ros.replay import replay
from seafind_ros.simulation.recording import write_bag, write_messages
from seafind_ros.simulation.water import Swimmer
from seafind_ros.sources.channels import CAMERA_INFO, COMPRESSED

LONGER = replace(SHORT, line_length_m=7, habitats=("gravel",))


def test_swimmers_and_backscatter_make_no_contact_and_objects_still_do(tmp_path):
    swimmers = (Swimmer("jellyfish", 4.0, 0, 4.5, 0.3, 0.15), Swimmer("jellyfish", 6.2, 0.1, 7.2, 0.15, 1.2, 0.05))
    survey = replace(LONGER, swimmers=swimmers, backscatter=0.7)
    write_bag(survey, tmp_path / "bag")
    boxes = {}
    for drop in (True, False):
        boxes[drop] = replay(
            tmp_path / "bag", tmp_path / str(drop), settings=settings(camera__drop_transients=drop)
        ).tally["boxes"]
    kept, every = (contacts(tmp_path / str(drop)) for drop in (True, False))
    assert len(kept) == 2
    assert max(errors_m(survey, kept)) < 0.05
    assert len(every) > 2
    assert boxes[False] > boxes[True]


def test_a_tall_object_that_stands_still_is_kept():
    survey = replace(LONGER, targets=(), swimmers=(Swimmer("jellyfish", 2.0, 0, 2.0, 0.4, 0.8, 0.0),), line_length_m=3)
    views = stereo_frames(records(survey))
    counts = [
        [len(frame.observations) for frame in search(views, camera__drop_transients=drop)] for drop in (True, False)
    ]
    assert counts[0] == counts[1]
    assert sum(counts[0]) >= 3


def strut(picture):
    cv2.rectangle(picture, (250, 440), (370, 512), (190, 200, 205), cv2.FILLED)
    cv2.circle(picture, (310, 470), 12, (40, 40, 40), cv2.FILLED)


def round_port(picture):
    picture[cv2.circle(np.zeros(picture.shape[:2], np.uint8), (306, 256), 325, (1,), cv2.FILLED) == 0] = 0


@pytest.mark.parametrize("cover", [strut, round_port])
def test_a_part_of_the_vehicle_in_view_makes_no_contact(tmp_path, cover):
    def covered(time_s, channel, body):
        if channel.type == COMPRESSED:
            cover(picture := cv2.imdecode(body.data, cv2.IMREAD_COLOR))
            body = replace(body, data=cv2.imencode(".jpg", picture)[1].ravel())
        yield time_s, channel, body

    write_messages(rewritten(LONGER, covered), tmp_path / "bag")
    replay(tmp_path / "bag", tmp_path)
    found = contacts(tmp_path)
    assert len(found) == 2
    assert max(errors_m(LONGER, found)) < 0.05


def test_an_in_air_calibration_is_reported_and_a_setting_corrects_it(tmp_path):
    def in_air(time_s, channel, body):
        """The same pictures, from a lens whose focal length is shorter in air by the water's index."""
        if channel.type == CAMERA_INFO:
            k, p = body.k.reshape(3, 3).copy(), body.p.reshape(3, 4).copy()
            k[[0, 1], [0, 1]] /= 1.33
            p[[0, 1, 0], [0, 1, 3]] /= 1.33
            # Near the axis, the port adds this much distortion, which the lens in air then lacks.
            body = replace(body, k=k.ravel(), p=p.ravel(), d=np.array([-0.218, 0.1, 0, 0, 0]))
        yield time_s, channel, body

    survey = replace(LONGER, distortion=(0.0,) * 5)
    write_messages(rewritten(survey, in_air), tmp_path / "bag")
    assert any(
        remark.startswith(("stereo range is 0.7", "stereo range is 0.8"))
        for remark in replay(tmp_path / "bag", tmp_path / "off").remarks
    )
    assert replay(tmp_path / "bag", tmp_path, settings=settings(camera__port_index=1.33)).remarks == []
    found = contacts(tmp_path)
    assert max(errors_m(survey, found)) < 0.05
    assert [contact["depth_m"] for contact in found] == pytest.approx([20, 20], abs=0.12)


@pytest.mark.parametrize("asked", [0.003, 0.01, 0.05])
def test_the_threshold_follows_a_change_of_habitat(asked):
    rng = np.random.default_rng(0)
    prior = Detector(None, settings()).density.threshold
    threshold = prior
    alarms = 0
    scores = np.concatenate([rng.gumbel(-1.5, 0.5, 6000), rng.gumbel(0.3, 0.75, 6000), rng.gumbel(-0.5, 0.6, 6000)])
    for score in scores:
        alarms += score > threshold.level(asked)
        threshold = threshold.learned(score, prior, suspect=False)
    assert 0.5 < alarms / len(scores) / asked < 2


def test_a_field_of_debris_cannot_hide_itself():
    rng = np.random.default_rng(0)
    prior = AdaptiveThreshold(0, 0.7)
    threshold = prior
    for score in rng.uniform(3, 9, 3000):
        threshold = threshold.learned(score, prior, suspect=True)
    assert threshold.level(0.01) < prior.level(0.01) + 1


def test_the_faint_objects_of_a_debris_field_do_not_lengthen_the_tail():
    rng = np.random.default_rng(0)
    prior = AdaptiveThreshold(0, 0.7)
    threshold = prior
    for score in rng.uniform(0, 12, 3000):
        threshold = threshold.learned(score, prior, suspect=True)
    assert threshold.scale < 1.1 * prior.scale


@pytest.mark.parametrize("habitats", [("sand", "reef"), ("gravel", "mud")])
def test_the_edge_of_a_habitat_is_no_object(tmp_path, habitats):
    write_bag(replace(SHORT, targets=(), habitats=habitats), tmp_path / "bag")
    replay(tmp_path / "bag", tmp_path)
    assert contacts(tmp_path) == []
