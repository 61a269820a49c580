"""The allocation index, against laws and an exact calculation."""

import numpy as np
import pytest

from robogate_ros.gate.allocation import compute_allocation_index
from robogate_ros.gate.confidence_sequence import SELECTION_MIXTURE
from robogate_ros.gate.criteria import Criterion, Grade, grade_success
from robogate_ros.gate.rate_test import RateTest


def build_test(good_count=0, bad_count=0, alpha=0.01, required_rate=0.92):
    criterion = Criterion("rate", "rate", grade_success, required_rate, mixture=SELECTION_MIXTURE)
    test = RateTest(criterion, alpha, 0.05)
    for grade in [Grade.BAD] * bad_count + [Grade.GOOD] * good_count:
        test.add_grade(grade)
    return test


def compute_index(test, predicted_log_odds=None):
    return compute_allocation_index(test, predicted_log_odds, 0)[0]


def compute_exact_index(good_count, bad_count, horizon=250):
    """The lowest price of giving up at which one more trial is worth it, by backward induction."""
    test, prices = build_test(good_count, bad_count), np.geomspace(20, 1e5, 200)
    log_odds = np.linspace(-4, 4, 81)
    rates = 1 / (1 + 0.08 / 0.92 * np.exp(-log_odds))
    costs = np.tile(prices, (27, 1))
    for depth in range(horizon, -1, -1):
        failures = np.arange(26)
        successes = np.maximum(depth - failures, 0)
        weights = np.exp(-0.5 * (log_odds / 1.3) ** 2) * rates ** (good_count + successes[:, None])
        weights *= (1 - rates) ** (bad_count + failures[:, None])
        chances = (weights @ rates / weights.sum(axis=1))[:, None]
        continued = 1 + chances * costs[:-1] + (1 - chances) * costs[1:]
        continued[list(map(test.would_pass, successes, failures))] = 0
        costs[:-1] = np.minimum(continued, prices)
    return prices[np.argmax(continued[0] < prices)]


@pytest.mark.parametrize(("good_count", "bad_count"), [(0, 0), (30, 0), (10, 1), (60, 2)])
def test_index_is_near_the_exact_gittins_index(good_count, bad_count):
    actual = compute_index(build_test(good_count, bad_count))
    assert actual == pytest.approx(compute_exact_index(good_count, bad_count), rel=0.3)


@pytest.mark.parametrize("required_rate", [0.3, 0.92, 0.999])
def test_good_trials_lower_the_index_and_bad_ones_raise_it(required_rate):
    for good_count, bad_count in [(0, 0), (1, 1), (2, 6)]:
        better, current, worse = (
            compute_index(build_test(good_count + good, bad_count + bad, 0.01, required_rate))
            for good, bad in [(1, 0), (0, 0), (0, 1)]
        )
        assert 0 < better < current < worse


def test_prior_error_fraction_and_switch_cost_order_the_index():
    assert compute_index(build_test(), 1.4) < compute_index(build_test(), -1.4)
    assert compute_index(build_test(alpha=0.03)) < compute_index(build_test(alpha=0.003))
    index, switch_index = compute_allocation_index(build_test(), None, 10)
    assert switch_index > index + 10
