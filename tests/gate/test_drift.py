"""The CUSUM drift detectors, against closed forms and simulation."""

import numpy as np
import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.gate.drift import (
    CusumDesign,
    MarginDetector,
    create_degradation_detector,
    create_requirement_detectors,
    design_cusum,
    estimate_baseline_rate,
)


def simulate_run_length(detector, bad_rate, rng):
    cycles = 1
    while not detector.update_level(rng.random() < bad_rate):
        cycles += 1
    return cycles


@pytest.mark.parametrize("rate", [0.1, 0.5])
@pytest.mark.parametrize("streak", [1, 2, 4])
def test_mean_run_length_equals_the_closed_form_for_a_streak(rate, streak):
    streak_design = CusumDesign(increment=1, decrement=9, threshold=streak)
    expected = (rate**-streak - 1) / (1 - rate)
    assert streak_design.compute_mean_run_length(rate) == pytest.approx(expected)


def test_mean_run_length_equals_the_closed_form_for_a_symmetric_walk():
    assert CusumDesign(1, 1, 10).compute_mean_run_length(0.5) == pytest.approx(10 * 11)


@pytest.mark.parametrize("rate", [0.0005, 0.02, 0.08, 0.4, 0.9])
@pytest.mark.parametrize("odds_ratio", [1.3, 3, 8])
def test_threshold_is_the_lowest_that_keeps_the_mean_run_length(rate, odds_ratio):
    design = design_cusum(rate, odds_ratio, 5000)
    assert design.compute_mean_run_length(rate) >= 5000
    assert (
        CusumDesign(
            design.increment, design.decrement, design.threshold - 1
        ).compute_mean_run_length(rate)
        < 5000
    )


def test_simulated_mean_run_length_matches_the_exact_one():
    rng = np.random.default_rng(0)
    run_lengths = [
        simulate_run_length(create_degradation_detector(0.92, 200), 0.08, rng) for _ in range(2000)
    ]
    exact = create_degradation_detector(0.92, 200).design.compute_mean_run_length(0.08)
    assert exact >= 200
    assert np.mean(run_lengths) == pytest.approx(exact, rel=0.07)


@pytest.mark.parametrize("rate", [0.01, 0.08, 0.5])
def test_requirement_detectors_share_one_false_alarm_rate(rate):
    assert (
        sum(
            1 / detector.design.compute_mean_run_length(rate)
            for detector in create_requirement_detectors(rate)
        )
        <= 1 / 5000
    )


def test_degradation_from_98_to_80_percent_alarms_within_25_cycles():
    rng = np.random.default_rng(1)
    assert (
        np.mean(
            [simulate_run_length(create_degradation_detector(0.98), 0.2, rng) for _ in range(2000)]
        )
        < 25
    )


def test_degradation_within_the_requirement_warns_long_before_a_withdrawal():
    assert create_degradation_detector(0.99).design.compute_mean_run_length(0.05) < 200
    assert all(
        detector.design.compute_mean_run_length(0.05) > 100_000
        for detector in create_requirement_detectors(0.08)
    )


def test_alarm_stays_active_until_the_level_is_zero():
    detector = create_degradation_detector(0.98)
    assert [detector.update_level(True) for _ in range(3)] == [False, False, True]
    assert detector.update_level(False)
    while detector.level:
        detector.update_level(False)
    assert not detector.is_alarmed


def test_zero_allowed_rate_alarms_on_the_first_bad_cycle():
    detector, *_ = create_requirement_detectors(0.0)
    assert not detector.update_level(False)
    assert detector.update_level(True)


def test_baseline_rate_of_a_perfect_record_tolerates_one_failure():
    assert not create_degradation_detector(estimate_baseline_rate(44, 44)).update_level(True)


@pytest.mark.parametrize("distribution", ["normal", "exponential", "standard_cauchy"])
def test_margin_detector_keeps_its_mean_run_length_for_95_percent_of_references(distribution):
    rng = np.random.default_rng(2)
    population = np.sort(getattr(rng, distribution)(size=100_000))
    meets_target = []
    for _ in range(400):
        detector = MarginDetector(rng.choice(population, 44), higher_is_better=True)
        fraction_below = np.searchsorted(population, detector.quartile) / len(population)
        meets_target.append(detector.design.compute_mean_run_length(fraction_below) >= 5000)
    assert np.mean(meets_target) >= 0.93


@pytest.mark.parametrize(
    ("higher_is_better", "worse", "better"), [(True, -1, 50), (False, 50, -1), (True, np.nan, 50)]
)
def test_margin_detector_alarms_only_in_the_worse_direction(higher_is_better, worse, better):
    detector = MarginDetector(range(44), higher_is_better=higher_is_better)
    assert not any(detector.update_level(detector.is_beyond_quartile(better)) for _ in range(100))
    assert any(detector.update_level(detector.is_beyond_quartile(worse)) for _ in range(15))


def test_invalid_settings_are_refused():
    with pytest.raises(BadInput, match="mean run"):
        create_degradation_detector(0.98, mean_run=0)
    with pytest.raises(BadInput, match="12 reference values"):
        MarginDetector([1.0, 2.0], higher_is_better=True)


@pytest.mark.parametrize(("bad_count", "period"), [(1, 12), (81, 1000), (2, 25)])
def test_periodic_failures_alarm_exactly_if_their_rate_exceeds_the_limit(bad_count, period):
    detector = create_requirement_detectors(0.08)[-1]
    cycles = (index * bad_count % period < bad_count for index in range(100_000))
    assert any(map(detector.update_level, cycles)) == (bad_count / period > 0.08)
