"""Random dives with random mixes of navigation's faults, over objects three of their own lengths apart."""

import numpy as np
from flights import FAULTS, FIX_SIGMA_M, fly
from hypothesis import Phase, given, settings
from hypothesis import strategies as st


def flown(faults, dives):
    """The outcomes of each dive. The bounds are on all of them together, so there is no one example to shrink."""
    outcomes = []

    @settings(max_examples=dives, phases=[Phase.generate])
    @given(st.integers(0, 2**32 - 1), faults)
    def fly_one(seed, mix):
        outcomes.append(fly(seed, mix))

    fly_one()
    return outcomes


def test_whatever_the_faults_contacts_lie_within_3_sigma_and_no_two_objects_share_one():
    dives = flown(st.sets(st.sampled_from(FAULTS), min_size=1, max_size=5), 40)
    outcomes = [outcome for dive in dives for outcome in dive]
    assert all(dives)
    assert np.mean([outcome.error_m <= 3 * outcome.sigma_m for outcome in outcomes]) >= 0.99
    assert max(len(outcome.objects) for outcome in outcomes) == 1


def test_one_row_of_objects_is_not_taken_for_the_row_beside_it():
    """The camera's mount is in doubt, and each line sees one row whole and the other cut by the frame's edge."""
    assert max(len(outcome.objects) for outcome in fly(2114, {"compass", "link", "ned", "yawed"})) == 1


def test_a_clock_that_shifts_a_pass_past_max_drift_does_not_hand_objects_to_their_neighbours():
    assert max(len(outcome.objects) for outcome in fly(52, {"clock", "reset", "wild", "yawed"})) == 1


def test_on_clean_dives_each_object_has_one_contact_and_sigma_is_no_wider_than_it_need_be():
    dives = flown(st.just(set()), 10)
    errors_m, sigmas_m = np.array([(outcome.error_m, outcome.sigma_m) for dive in dives for outcome in dive]).T
    spread_m = np.sqrt(np.mean(errors_m**2) / 2)
    for dive in dives:
        numbers = [number for outcome in dive for number in outcome.objects]
        assert len(numbers) == len(set(numbers)) == len(dive)
    assert sigmas_m.max() <= 2 * spread_m + FIX_SIGMA_M
