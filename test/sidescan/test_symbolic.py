"""Matching the objects of two passes, with no network and no image."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.sidescan.change.matcher import PATIENCE, Matcher
from seafind_ros.sidescan.change.symbolic import SAME_M, Pass, judgeable, match
from seafind_ros.sidescan.objects import SeabedObject
from seafind_ros.sidescan.tiles import Grid, Tile

NO_SHIFT = np.zeros(2)
LANDMARKS = [(10, 10), (30, 45), (50, 15)]


def ground(west_m=0, east_m=60):
    """Plain seabed, from 0 to 60 m north."""
    grid = Grid(np.array([west_m, 60.0]), 0, 0.25, (240, 4 * (east_m - west_m)))
    return Tile(grid, np.full(grid.shape, 128, np.uint8), west_m)


def objects(points_m, log_odds=3.0):
    return [SeabedObject(np.array(point_m, float), log_odds, 1.0) for point_m in points_m]


def seen(points_m, log_odds=3.0):
    return Pass([ground()], objects(points_m, log_odds))


def changes(unmatched):
    return [tuple(lone.found.position_m) for lone in unmatched if lone.is_change]


def test_an_object_in_one_pass_only_is_a_change():
    matching = match(seen([*LANDMARKS, (30, 20)]), seen([*LANDMARKS, (50, 50)]), NO_SHIFT, SAME_M)
    assert changes(matching.only_ours) == [(30, 20)]
    assert changes(matching.only_theirs) == [(50, 50)]


@given(st.floats(-6, 6), st.floats(-6, 6))
def test_objects_that_agree_fix_the_offset(east_m, north_m):
    matching = match(seen([*LANDMARKS, (30, 20)]), seen(np.add(LANDMARKS, (east_m, north_m))), NO_SHIFT, 12)
    assert matching.shift_m == pytest.approx([east_m, north_m], abs=1e-6)
    assert matching.tolerance_m == SAME_M
    assert matching.only_ours[0].other_m == pytest.approx([30 + east_m, 20 + north_m])


@pytest.mark.parametrize(("tolerance_m", "expected"), [(8, []), (3, [(30, 30)])])
def test_one_object_is_its_partner_within_the_tolerance_and_fixes_nothing(tolerance_m, expected):
    matching = match(seen([(30, 30)]), seen([(35, 30)]), NO_SHIFT, tolerance_m)
    assert changes(matching.only_ours) == expected
    assert matching.tolerance_m == tolerance_m


def test_one_partner_cannot_excuse_two_objects():
    assert changes(match(seen([(30, 30), (38, 30)]), seen([(32, 30)]), NO_SHIFT, 12).only_ours) == [(38, 30)]


@pytest.mark.parametrize(("trace_m", "expected"), [((31, 30), []), ((35, 30), [(30, 30)])])
def test_a_faint_trace_excuses_an_object_only_where_it_should_be(trace_m, expected):
    assert changes(match(seen([(30, 30)]), seen([trace_m], -2), NO_SHIFT, 8).only_ours) == expected


def test_an_unsure_object_is_no_change():
    assert match(seen([(30, 30)], 0.5), seen([]), NO_SHIFT, SAME_M).only_ours == []


def test_ground_that_the_other_pass_missed_gives_no_change():
    (lone,) = match(seen([(45, 30)]), Pass([ground(0, 30)], []), NO_SHIFT, SAME_M).only_ours
    assert not lone.is_change


def test_clutter_gives_no_change_and_is_not_counted_as_judged():
    rocks = [(27.5, 30), (32.5, 30)]
    ours, theirs = seen([*rocks, (30, 30)]), seen(rocks)
    assert match(ours, theirs, NO_SHIFT, SAME_M).only_ours == []
    grid = ground().grid
    _, judged = judgeable(grid, ours, theirs, NO_SHIFT, SAME_M)
    assert grid.lookup(judged, np.array([(30, 30), (15, 15)])).tolist() == [False, True]


def judged_along(swaths, earlier, tolerance_m=SAME_M, by_image=False):
    """The kinds that are reported after each swath."""
    matcher, baseline, kinds = Matcher(), [(ground(), objects(earlier))], []
    for tile, points_m in swaths:
        matcher.add(tile, objects(points_m), baseline, np.full(tile.grid.shape, by_image), NO_SHIFT, tolerance_m)
        kinds.append([candidate.kind for candidate in matcher.judge(last=False)])
    return kinds


def test_a_new_object_is_reported_once_however_many_swaths_show_it():
    assert judged_along([(ground(), [(30, 30)]), (ground(), [(30.5, 30)])], []) == [["appeared"], []]


def test_what_was_compared_as_an_image_is_not_judged_again():
    assert judged_along([(ground(), [(30, 30)])], [(10, 10)], by_image=True) == [[]]


def test_a_missing_object_waits_for_the_swath_that_may_show_it():
    first = (ground(0, 35), [])
    assert judged_along([first, (ground(25, 60), [(36, 30)])], [(30, 30)], 8) == [[], []]
    assert judged_along([first] * (PATIENCE + 1), [(30, 30)], 8)[-1] == ["disappeared"]
