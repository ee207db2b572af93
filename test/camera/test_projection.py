"""Geometry, from a known place on the seabed to the image and back, with no network in between."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, metres_between, records, stereo_frames
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.camera import lens
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.projection import Projection
from seafind_ros.core.records import SECOND_NS, Altitude, Calibration, Frame, Odometry
from seafind_ros.core.settings import Settings
from seafind_ros.simulation.recording import START_NS, true_position

SURVEY = replace(SHORT, targets=(), habitats=("reef",), line_length_m=1.5)


@pytest.fixture(scope="module")
def stream():
    return list(records(SURVEY))


def sighted(survey, stereo_frame):
    """The error of a 30 cm square's centre as it comes out of Projection, and its footprint."""
    map_from_camera = survey.map_from_body(
        (stereo_frame.left.stamp_ns - START_NS) / SECOND_NS
    ) @ survey.body_from_camera(0)
    centre = map_from_camera[:2, 3] + [0.3, -0.35]
    corners = np.column_stack([centre + 0.15 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), [-survey.depth_m] * 4])
    seen = (corners - map_from_camera[:3, 3]) @ map_from_camera[:3, :3]
    pixels = cv2.projectPoints(seen, np.zeros(3), np.zeros(3), survey.camera_matrix, np.array(survey.distortion))[0]
    footprint = Projection(DecodedFrame.of(stereo_frame, Settings().camera), Settings()).footprint(
        (pixels[:, 0] + 0.5) / survey.size_px
    )
    return metres_between(stereo_frame.earth.locate(footprint.box).centre, true_position(survey, *centre)), footprint


@pytest.mark.parametrize(
    "change", [{}, {"ned": True}, {"bayer": True, "size_px": (1224, 1024)}, {"altitude_m": 3.5, "baseline_m": 0.15}]
)
def test_stereo_places_a_square_to_a_centimetre(change):
    survey = replace(SURVEY, **change)
    for stereo_frame in stereo_frames(record for record in records(survey) if not isinstance(record, Altitude)):
        error_m, footprint = sighted(survey, stereo_frame)
        assert footprint.range_source == "stereo"
        assert error_m < 0.01
        assert footprint.box.size_m == pytest.approx((0.3, 0.3), abs=0.008)
        assert footprint.box.centre_m[2] == pytest.approx(-survey.depth_m, abs=0.06)


def test_the_baseline_can_come_from_the_mounts(stream):
    apart = [replace(r, rig_from_camera=np.eye(4)) if isinstance(r, Calibration) else r for r in stream]
    error_m, footprint = sighted(SURVEY, stereo_frames(apart)[2])
    assert footprint.range_source == "stereo"
    assert error_m < 0.01


@pytest.mark.parametrize(("offset_ms", "source"), [(4, "stereo"), (-4, "stereo"), (100, "altimeter")])
def test_the_altimeter_stands_in_for_a_missing_partner(stream, offset_ms, source):
    shifted = [
        replace(r, stamp_ns=r.stamp_ns + offset_ms * 10**6) if isinstance(r, Frame) and r.side == "right" else r
        for r in stream
    ]
    error_m, footprint = sighted(SURVEY, stereo_frames(shifted)[2])
    assert footprint.range_source == source
    assert error_m < 0.01


def test_frames_wait_for_a_late_pose_but_not_for_a_lost_one(stream):
    def arrival_ns(record):
        delay_ns = 0.6 * SECOND_NS if isinstance(record, Odometry) else 0
        return getattr(record, "stamp_ns", 0) + delay_ns

    assert all(stereo_frame.has_pose for stereo_frame in stereo_frames(sorted(stream, key=arrival_ns)))
    lost = [r for r in stream if not (isinstance(r, Odometry) and r.stamp_ns > START_NS + 0.75 * SECOND_NS)]
    assert [stereo_frame.has_pose for stereo_frame in stereo_frames(lost)] == [True, True, False, False, False]


@given(st.floats(-0.25, 0.2), st.floats(-0.6, 0.6), st.floats(-0.5, 0.5), st.booleans())
def test_rays_undo_the_lens(k1, x, y, fisheye):
    matrix, distortion = np.array([[0.8, 0, 0.52], [0, 1, 0.47], [0, 0, 1]]), np.array([k1, 0.05, 0.002, -0.001])
    point = (cv2.fisheye if fisheye else cv2).projectPoints(
        np.array([[[x, y, 1]]]), np.zeros(3), np.zeros(3), matrix, distortion
    )[0]
    assert lens.rays(Calibration("left", 0, "", matrix, distortion, fisheye, None, 1), point)[0] == pytest.approx(
        [x, y, 1], abs=1e-5
    )


@given(st.floats(0.05, 0.95), st.floats(0.05, 0.95))
def test_a_flat_port_bends_rays_by_snells_law_and_projection_undoes_it(x, y):
    in_air = Calibration(
        "left", 0, "", np.array([[0.8, 0, 0.52], [0, 1, 0.47], [0, 0, 1]]), np.array([-0.1, 0, 0, 0]), False, None, 1
    )
    in_water = replace(in_air, port_index=1.33)
    point = np.array([[x, y]])
    air, water = (np.sin(np.arctan(np.hypot(*lens.rays(own, point)[0, :2]))) for own in (in_air, in_water))
    assert air == pytest.approx(1.33 * water)
    assert lens.project(in_water, lens.rays(in_water, point)) == pytest.approx(point, abs=1e-6)
