from cmath import rect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.geometry.coverage import Cells, Cover, Coverage
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.geometry.transforms import PlanarTransform

PLACES = st.complex_numbers(max_magnitude=1000)
TRANSFORMS = st.builds(PlanarTransform, st.floats(-4, 4).map(lambda angle: rect(1, angle)), PLACES, st.booleans())


@given(TRANSFORMS, TRANSFORMS, PLACES)
def test_planar_transforms_compose_and_invert(first, second, place):
    assert second.after(first)(place) == pytest.approx(second(first(place)), abs=1e-6)
    assert first.inverse()(first(place)) == pytest.approx(place, abs=1e-6)
    assert complex(*first.points(np.array([place.real, place.imag]))) == pytest.approx(first(place), abs=1e-6)


@given(TRANSFORMS)
def test_a_boxs_corners_stay_anticlockwise(transform):
    first, second, third, _ = np.array(SeabedBox.square((0, 0, 0), 1, 0).transformed(transform).corners_m) @ [1, 1j, 0]
    assert ((third - second) / (second - first)).imag > 0


@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_the_plane_is_undone_exactly_at_any_distance(latitude, longitude, east_m, north_m):
    plane = LocalPlane(latitude, longitude)
    assert plane.metres(plane.geodetic(np.array([east_m, north_m]))) == pytest.approx([east_m, north_m], abs=0.3)


@given(st.floats(-3, 3), st.floats(-3, 3), st.sampled_from([0, 6e6]))
def test_gap_between_boxes(east, north, far):
    gap_m = SeabedBox.square((far, far, 0), 1, 0).gap_m(SeabedBox.square((far + east, far + north, 0), 1, 0))
    assert gap_m == pytest.approx(np.hypot(max(abs(east) - 1, 0), max(abs(north) - 1, 0)), abs=1e-4)


@given(st.integers(-600, 600), st.integers(-600, 600))
def test_coverage_spans_blocks_and_the_best_pass_counts(west, south):
    coverage = Coverage()
    coverage.add(Cells(west + 100, south + 8, np.full((20, 40), Cover.COMPARED, np.uint8)), 0)
    coverage.add(Cells(west, south, np.full((40, 300), Cover.NADIR, np.uint8)), 0)
    assert coverage.areas_m2()[Cover.COMPARED] == pytest.approx(50, abs=1)
    assert coverage.areas_m2()[Cover.NADIR] == pytest.approx(700, abs=1)


@given(TRANSFORMS)
def test_cells_keep_their_ground_in_another_frame(transform):
    cover = np.zeros((60, 90), np.uint8)
    cover[10:30, 50:80] = Cover.COMPARED
    moved = Cells(-7, 12, cover).transformed(transform)
    rows, columns = np.nonzero(moved.cover)
    middle_m = 0.25 * complex(moved.west + columns.mean() + 0.5, moved.south + rows.mean() + 0.5)
    assert middle_m == pytest.approx(transform(0.25 * complex(-7 + 65, 12 + 20)), abs=0.2)
    assert len(rows) == pytest.approx(600, rel=0.06)
