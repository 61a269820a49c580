"""Criteria that allow for an excluded region, or for a baseline's sampling error."""

from dataclasses import replace

import pytest

from robogate_ros import BadInput, Spec
from robogate_ros.campaign.exclusion import ExcludedRegion
from robogate_ros.domain.requirement import BaselineRequirement
from robogate_ros.domain.trial import Trial
from robogate_ros.gate.criteria import Criterion, Grade, grade_success
from robogate_ros.gate.forecast import compute_forecasts
from robogate_ros.gate.rate_test import RateTest
from robogate_ros.gate.regression import (
    BaselineBounds,
    build_regression_criteria,
    check_baseline_timing,
)

SUCCESS_CRITERION = Criterion("success_rate", "success rate", grade_success, 0.92)
BASELINE_BOUNDS = BaselineBounds(
    "old", success=(0.9, 0.98), no_miss=(0.95, 1), median_cycle_time=(4, 5)
)


def compute_decision_probabilities(criterion, rate):
    (forecast,) = compute_forecasts(RateTest(criterion, 0.05, 0.05), 1000, [rate])
    return forecast.go, forecast.no_go


@pytest.mark.parametrize("predicted", [0.96, 0.997, 1])
def test_exclusion_keeps_both_error_rates_for_any_rate_inside_it(predicted):
    criterion = ExcludedRegion(({"a": [0, 1]},), 0.03, predicted, ()).adjust_criterion(
        SUCCESS_CRITERION
    )
    # The rates outside the region at which the whole is at 92%, if all inside fails or succeeds.
    assert 0.01 < compute_decision_probabilities(criterion, 0.92 / 0.97)[0] <= 0.05
    assert 0.01 < compute_decision_probabilities(criterion, 0.89 / 0.97)[1] <= 0.05


def test_regression_passes_on_the_upper_bound_and_fails_on_the_lower():
    success, _, _ = build_regression_criteria(BASELINE_BOUNDS, BaselineRequirement(campaign="old"))
    # The remaining fifth of the error rate went to the baseline's bounds.
    assert 0.01 < compute_decision_probabilities(success, 0.98 - 0.05)[0] <= 0.04
    assert 0.01 < compute_decision_probabilities(success, 0.90 - 0.05)[1] <= 0.04


def test_cycle_time_between_the_baseline_bounds_is_unknown():
    *_, cycle_time = build_regression_criteria(BASELINE_BOUNDS, BaselineRequirement(campaign="old"))
    trial = Trial(1, "certify", {}, 0, outcome="success")
    grades = [
        cycle_time.grade_trial(replace(trial, measures={"cycle_time": s})) for s in (4.3, 5, 5.6)
    ]
    assert grades == [Grade.GOOD, Grade.UNKNOWN, Grade.BAD]


def test_untimed_baseline_is_refused_only_if_the_spec_sets_a_cycle_time_ratio():
    def parse_requirement(**keys):
        gate = {"baseline": {"campaign": "old", **keys}}
        spec = Spec.from_dict({"conditions": {"mass": {"range": [0, 1]}}, "gate": gate})
        return spec.replace(evidence="hardware").gate.baseline

    untimed, timed = (BaselineBounds("old", (0.9, 1), (0.9, 1), s) for s in (None, (4, 5)))
    check_baseline_timing(untimed, parse_requirement())
    check_baseline_timing(timed, parse_requirement(cycle_time_ratio=1.1))
    with pytest.raises(BadInput, match=r"cycle_time_ratio is 1\.1, but the baseline"):
        check_baseline_timing(untimed, parse_requirement(cycle_time_ratio=1.1))
