"""Agreement between two views of a drawn scene, with no network in between."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, records, settings, showing, stereo_frames

from seafind_ros.camera.agreement import SecondViews, contradicts
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.projection import Footprint
from seafind_ros.core.records import SECOND_NS
from seafind_ros.geometry.boxes import SeabedBox

WIDTH_PX, HEIGHT_PX = 306, 256
FOCAL_PX = 300
ALTITUDE_M = 2.0
TALLEST_M = 0.5
CAMERA = settings().camera
TEMPLATE = stereo_frames(records(replace(SHORT, line_length_m=0.3)))[0]
LENS = replace(
    TEMPLATE.lens,
    matrix=np.array([[FOCAL_PX / WIDTH_PX, 0, 0.5], [0, FOCAL_PX / HEIGHT_PX, 0.5], [0, 0, 1]]),
    distortion=np.zeros(5),
)


@dataclass(frozen=True)
class Plate:
    """A level, mottled square."""

    east_m: float = 0.0
    north_m: float = 0.0
    above_m: float = 0.0
    side_m: float = 0.3


def mottle(seed, east_m, north_m):
    """Grey levels of a pattern that is fixed to these coordinates, in cells of 3 cm."""
    cells = np.random.default_rng(seed).uniform(30, 220, (200, 200)).astype(np.float32)
    columns, rows = ((100 + metres / 0.03).astype(np.float32) for metres in (east_m, north_m))
    return cv2.remap(cells, columns, rows, cv2.INTER_LINEAR)


def view(plate, east_m=0.0, *, seabed=0, navigation_error_m=0.0, time_s=0.0):
    """What a camera that looks straight down from `east_m` sees. `seabed` seeds the ground's pattern."""
    rows, columns = np.mgrid[:HEIGHT_PX, :WIDTH_PX] + 0.5
    east_slope = (columns - WIDTH_PX / 2) / FOCAL_PX
    north_slope = (HEIGHT_PX / 2 - rows) / FOCAL_PX
    grey = mottle(seabed, east_m + east_slope * ALTITUDE_M, north_slope * ALTITUDE_M)
    if plate:
        across_m = east_m + east_slope * (ALTITUDE_M - plate.above_m) - plate.east_m
        along_m = north_slope * (ALTITUDE_M - plate.above_m) - plate.north_m
        on_plate = np.maximum(np.abs(across_m), np.abs(along_m)) < plate.side_m / 2
        grey[on_plate] = mottle(99, across_m, along_m)[on_plate]
    pose = np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = east_m + navigation_error_m, 0, ALTITUDE_M
    left = replace(TEMPLATE.left, stamp_ns=round(time_s * SECOND_NS))
    stereo_frame = replace(TEMPLATE, left=left, right=None, rig=None, lens=LENS, local_from_camera=pose, seabed_m=None)
    return DecodedFrame.of(showing(stereo_frame, cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2BGR)), CAMERA)


def corners_m(plate):
    return [plate.east_m, plate.north_m] + plate.side_m / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def outline(plate):
    """In the view from above the origin."""
    return 0.5 + corners_m(plate) * [1, -1] * FOCAL_PX / (ALTITUDE_M - plate.above_m) / [WIDTH_PX, HEIGHT_PX]


def footprint(plate):
    box = SeabedBox.around(np.column_stack([corners_m(plate), np.zeros(4)]), 0)
    return Footprint(box, ALTITUDE_M, "altimeter")


def is_contradicted(plate, other):
    return contradicts(other, view(plate), outline(plate), ALTITUDE_M, TALLEST_M)


@pytest.mark.parametrize("above_m", [0, 0.2, 0.45])
def test_what_rests_on_the_seabed_agrees(above_m):
    plate = Plate(above_m=above_m)
    assert not is_contradicted(plate, view(plate, 0.3))


def test_what_has_gone_is_contradicted():
    assert is_contradicted(Plate(), view(None, 0.3))


@pytest.mark.parametrize("moved", [Plate(north_m=0.06), Plate(east_m=0.06)], ids=["sideways", "against parallax"])
def test_what_has_moved_is_contradicted(moved):
    assert is_contradicted(Plate(), view(moved, 0.3))


def test_what_hangs_in_the_water_is_contradicted():
    plate = Plate(above_m=1.0, side_m=0.15)
    assert is_contradicted(plate, view(plate, 0.2))


@pytest.mark.parametrize(("later", "contradicted"), [(Plate(), False), (None, True)], ids=["still there", "gone"])
def test_an_error_of_navigation_changes_no_verdict(later, contradicted):
    assert is_contradicted(Plate(), view(later, 0.3, navigation_error_m=0.06)) == contradicted


def test_a_view_of_other_ground_contradicts_nothing():
    assert not is_contradicted(Plate(), view(None, 0.3, seabed=1))


def test_what_lies_beyond_the_other_views_edge_is_not_contradicted():
    assert not is_contradicted(Plate(east_m=-0.6), view(None, 0.5))


def test_a_region_over_a_quarter_of_the_frame_is_not_judged():
    assert not is_contradicted(Plate(side_m=1.0), view(None, 0.1))


def test_a_view_without_a_calibration_contradicts_nothing():
    other = view(None, 0.3)
    assert not is_contradicted(Plate(), replace(other, stereo_frame=replace(other.stereo_frame, lens=None)))


@pytest.mark.parametrize(("age_s", "contradicted"), [(0.5, True), (3, False)])
def test_the_last_searched_frame_counts_only_while_it_is_recent(age_s, contradicted):
    second_views = SecondViews(view(Plate(), time_s=age_s), view(None, -0.3), ALTITUDE_M, CAMERA)
    assert second_views.contradict(outline(Plate()), footprint(Plate())) == contradicted


def test_a_skipped_frame_is_decoded_once_for_all_regions():
    skipped = view(None, -0.3).stereo_frame
    decodings = []

    def decode():
        decodings.append(skipped.left.name)
        return skipped.left.decode()

    decoded = replace(view(Plate()), skipped_before=replace(skipped, left=replace(skipped.left, decode=decode)))
    second_views = SecondViews(decoded, None, ALTITUDE_M, CAMERA)
    assert all(second_views.contradict(outline(Plate()), footprint(Plate())) for _ in range(3))
    assert len(decodings) == 1
