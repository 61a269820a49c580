"""The confidence sequence, the rate test and the forecast, against independent formulas."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import beta

from robogate_ros.gate.confidence_sequence import (
    PAIR_MIXTURE,
    RATE_MIXTURE,
    LowerConfidenceSequence,
    build_guided_mixture,
)
from robogate_ros.gate.criteria import Criterion, Grade, grade_success
from robogate_ros.gate.forecast import compute_forecasts
from robogate_ros.gate.rate_test import RateTest


def compute_wealth(outcomes, rate, mixture=RATE_MIXTURE):
    """The mixture of likelihood ratios, in its textbook form."""
    total = 0.0
    for ratio, weight in mixture.items():
        alternative_rate = ratio * rate / (1 - rate + ratio * rate)
        total += weight * math.prod(
            alternative_rate / rate if good else (1 - alternative_rate) / (1 - rate)
            for good in outcomes
        )
    return total


def build_sequence(outcomes, alpha=0.05):
    sequence = LowerConfidenceSequence(alpha)
    for outcome in outcomes:
        sequence.add_score(outcome)
    return sequence


def create_rate_test(required=0.92, alpha=0.05):
    return RateTest(Criterion("rate", "rate", grade_success, required), alpha, alpha)


@pytest.mark.parametrize("mixture", [RATE_MIXTURE, PAIR_MIXTURE, build_guided_mixture(0.997, 0.95)])
def test_mixture_weights_sum_to_1(mixture):
    assert sum(mixture.values()) == pytest.approx(1)
    assert min(mixture) > 1


@given(st.lists(st.sampled_from([True, True, True, False]), min_size=1, max_size=60))
def test_lower_bound_is_the_largest_rate_ever_rejected(outcomes):
    roots = [
        brentq(lambda rate, n=n: compute_wealth(outcomes[:n], rate) - 20, 1e-12, 1 - 1e-12)
        for n in range(1, len(outcomes) + 1)
        if compute_wealth(outcomes[:n], 1e-12) > 20
    ]
    bound = build_sequence(outcomes).lower_bound
    assert bound == pytest.approx(max(roots, default=0), abs=1e-8)


@given(st.lists(st.booleans(), min_size=1, max_size=40), st.data())
def test_lower_bound_is_monotone_in_the_outcomes(outcomes, data):
    worse_outcomes = list(outcomes)
    worse_outcomes[data.draw(st.integers(0, len(outcomes) - 1))] = False
    assert build_sequence(worse_outcomes).lower_bound <= build_sequence(outcomes).lower_bound + 1e-9


@pytest.mark.parametrize(("good", "bad"), [(10, 0), (44, 0), (95, 5), (500, 500), (9990, 10)])
def test_lower_bound_is_below_the_clopper_pearson_bound(good, bad):
    outcomes = [False] * bad + [True] * good
    assert 0 < build_sequence(outcomes).lower_bound < beta.ppf(0.05, good, bad + 1)


@pytest.mark.parametrize("required", [0.5, 0.8, 0.92, 0.99])
@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.2])
def test_both_error_rates_stay_within_alpha(required, alpha):
    (forecast,) = compute_forecasts(create_rate_test(required, alpha), 1500, [required])
    assert alpha / 4 < forecast.go <= alpha
    assert alpha / 4 < forecast.no_go <= alpha
    assert forecast.go + forecast.no_go + forecast.undecided == pytest.approx(1)


def test_forecast_equals_a_sum_over_all_sequences():
    rate, budget = 0.7, 9
    go = no_go = trials = 0.0
    for outcomes in itertools.product([True, False], repeat=budget):
        probability = math.prod(rate if good else 1 - rate for good in outcomes)
        test = create_rate_test(0.5, 0.2)
        for good in outcomes:
            if test.status == "undecided":
                test.add_grade(Grade.GOOD if good else Grade.BAD)
                trials += probability
        go += probability * (test.status == "pass")
        no_go += probability * (test.status == "fail")
    (forecast,) = compute_forecasts(create_rate_test(0.5, 0.2), budget, [rate])
    assert min(go, no_go) > 0
    assert (forecast.go, forecast.no_go, forecast.mean_trials) == pytest.approx((go, no_go, trials))


def test_mean_trials_stay_near_walds_limit():
    max_trials_by_rate = {0.5: 8, 0.7: 20, 0.8: 54, 0.97: 145, 0.98: 95, 0.99: 64, 1.0: 44}
    forecasts = {
        forecast.true_rate: forecast
        for forecast in compute_forecasts(create_rate_test(), 300, list(max_trials_by_rate))
    }
    assert all(
        forecasts[rate].mean_trials <= max_trials for rate, max_trials in max_trials_by_rate.items()
    )
    assert forecasts[0.97].go >= 0.88
    assert create_rate_test().compute_min_trials_to_pass() >= math.log(0.05) / math.log(0.92)


def test_bounds_cover_the_true_rate_at_every_trial():
    rng, miss_counts = np.random.default_rng(0), np.zeros(2)
    for _ in range(200):
        test = create_rate_test(alpha=0.1)
        for good in rng.random(150) < 0.8:
            test.add_grade(Grade.GOOD if good else Grade.BAD)
        lower, upper = test.bounds
        miss_counts += [lower > 0.8, upper < 0.8]
        assert upper - lower < 0.25
    assert (miss_counts <= 20).all()


def test_unknown_grade_helps_neither_decision():
    unknown, bad, good = create_rate_test(), create_rate_test(), create_rate_test()
    for index in range(60):
        for test, grade in ((unknown, Grade.UNKNOWN), (bad, Grade.BAD), (good, Grade.GOOD)):
            test.add_grade(grade if index % 4 == 0 else Grade.GOOD)
    assert unknown.bounds == (bad.bounds[0], good.bounds[1])
    assert (bad.status, good.status, unknown.status) == ("fail", "pass", "undecided")


@pytest.mark.parametrize(("period", "status"), [(1000, "pass"), (40, "pass"), (4, "fail")])
def test_predicted_trial_count_is_within_a_factor_of_2(period, status):
    test, count = create_rate_test(), 0
    while test.status == "undecided":
        count += 1
        test.add_grade(Grade.BAD if count % period == 0 else Grade.GOOD)
        if count == 24:
            predicted_status, remaining_count = test.predict_final_status()
    assert predicted_status == test.status == status
    assert 0.5 * count <= 24 + remaining_count <= 2 * count


@pytest.mark.parametrize("mean", [0.3, 0.92, 0.999])
@pytest.mark.parametrize("scores", [(), (1, 1, 0), (0,) * 6 + (1,) * 40])
def test_count_to_reject_is_the_first_that_rejects(mean, scores):
    sequence = LowerConfidenceSequence(0.01)
    for score in scores:
        sequence.add_score(score)
    count = sequence.count_ones_to_reject(mean, 10**6)
    assert sequence.would_reject_mean(mean, count, 0)
    assert count == 1 or not sequence.would_reject_mean(mean, count - 1, 0)
    assert count == 1 or sequence.count_ones_to_reject(mean, count - 1) is None
