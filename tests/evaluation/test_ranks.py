import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rather.features.evaluation.alignment import match
from rather.features.evaluation.reports import stratified_mean


def test_units_rank_by_signed_score():
    found = match(np.array([-5.0, 1.0, 3.0, 1.0]), np.array([True, False, False, False]))
    assert found == (1 / 4, 3, -0.5)


def test_scores_that_are_all_zero_count_as_random():
    found = match(np.zeros(3), np.array([False, True, False]))
    assert found == pytest.approx(((1 + 1 / 2 + 1 / 3) / 3, 1, 0))


@given(st.lists(st.tuples(st.integers(-1, 1), st.booleans()), max_size=5), st.integers(-1, 1))
def test_ties_count_as_the_mean_over_every_way_of_breaking_them(units, own):
    scores, evidence = map(np.array, zip(*units, (own, True), strict=True))
    ranks = np.array(
        [
            1 + [evidence[n] for n in sorted(order, key=lambda n: -scores[n])].index(True)
            for order in itertools.permutations(range(len(scores)))
        ]
    )
    found = match(scores.astype(float), evidence)
    assert found[:2] == pytest.approx(((1 / ranks).mean(), ranks.mean() - 1))


def test_groups_count_equally_and_the_interval_covers_the_truth():
    random, strata = np.random.default_rng(0), np.repeat([0, 1], [200, 40])
    means = [stratified_mean(random.normal(strata * 4, 1 + strata), strata) for _ in range(1000)]
    assert 0.92 < np.mean([each.low < 2 < each.high for each in means]) < 0.97
    assert stratified_mean(np.ones(5), np.zeros(5, int)).low is None
