import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from seafind_ros.core.errors import ContactError
from seafind_ros.core.settings import RevisitSettings
from seafind_ros.mission import dubins
from seafind_ros.mission.revisit import Planner

PLACE, HEADING, RADIUS = st.floats(-30, 30), st.floats(-3.14, 3.14), st.floats(0.5, 12)


def tightest_m(path):
    steps = np.diff(path)
    steps = steps[np.abs(steps) > 1e-4]
    turns = np.abs(np.angle(steps[1:] / steps[:-1]))
    return ((np.abs(steps[1:]) + np.abs(steps[:-1])) / 2 / np.maximum(turns, 1e-9)).min(initial=np.inf)


def seen_fraction(plan, centre, covariance, swath_m):
    """By dropping objects at random, and seeing how near the path comes to each."""
    dense = np.concatenate([np.linspace(a, b, 12) for a, b in zip(plan.places_m[:-1], plan.places_m[1:], strict=True)])
    objects = np.random.default_rng(0).multivariate_normal(centre, covariance, 1500)
    return (KDTree(dense).query(objects)[0] < swath_m / 2).mean()


@given(PLACE, PLACE, HEADING, HEADING, RADIUS)
def test_every_path_joins_its_poses_within_the_turn_radius(east, north, first, last, radius_m):
    end = complex(east, north)
    for path in dubins.paths((0j, first), (end, last), radius_m):
        assert path[0] == pytest.approx(0, abs=1e-6)
        assert path[-1] == pytest.approx(end, abs=1e-6)
        extended = np.array([-0.5 * np.exp(1j * first), *path, end + 0.5 * np.exp(1j * last)])
        assert tightest_m(extended) > 0.97 * radius_m


@given(PLACE, PLACE, HEADING, st.floats(0.5, 6), st.floats(0.05, 1.2), st.floats(0.3, 1))
def test_a_plan_covers_the_ellipse(east, north, heading, radius_m, sigma_m, ratio):
    rotation = np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]])
    centre, covariance = np.array([east, north]), rotation @ np.diag([sigma_m**2, (ratio * sigma_m) ** 2]) @ rotation.T
    plan = Planner(RevisitSettings(turn_radius_m=radius_m), 1.5).plan((0j, 1.0), centre, covariance, 0.3)
    assert plan.coverage > 0.98
    assert plan.coverage <= seen_fraction(plan, centre, covariance, 1.5) + 0.01
    assert tightest_m(plan.places_m @ [1, 1j]) > 0.97 * radius_m
    assert plan.places_m[0] == pytest.approx([0, 0], abs=1e-6)


def test_the_pattern_grows_with_the_uncertainty_and_shrinks_to_the_time():
    def plan(sigma_m, budget_s=2000):
        return Planner(RevisitSettings(time_budget_s=budget_s), 1.5).plan(
            (0j, 0.0), np.array([20, 5]), sigma_m**2 * np.eye(2), 0.3
        )

    assert plan(0.05).duration_s < 30 < plan(0.6).duration_s < plan(2).duration_s
    hurried = plan(2, 150)
    assert hurried.duration_s <= 150
    assert 0.3 < hurried.coverage < 0.9
    with pytest.raises(ContactError, match="cannot be reached in 10 s"):
        plan(2, 10)


def test_the_whole_path_stays_inside_the_geofence():
    fence = np.array([[-20, -20], [22, -20], [22, 20], [-20, 20]], float)
    planner = Planner(RevisitSettings(turn_radius_m=3), 1.5, fence)
    plan = planner.plan((0j, 0.0), np.array([20, 5]), np.eye(2), 0.3)
    assert plan.places_m[:, 0].max() < 22
    assert plan.coverage > 0.6
    with pytest.raises(ContactError, match="geofence"):
        planner.plan((0j, 0.0), np.array([40, 5]), np.eye(2), 0.3)
    with pytest.raises(ContactError, match="vehicle is outside"):
        planner.plan((30 + 0j, 0.0), np.array([20, 5]), np.eye(2), 0.3)
